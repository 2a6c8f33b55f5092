// The micro front end's bands on the ESP32-S3, with the window and the FFT on the vector unit.
#include "kernels/sound/micro_bands.hpp"
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

extern "C" micro::Pass PIE_SYMBOL(fft_pass);
// These two take whole vectors at aligned addresses.
extern "C" void PIE_SYMBOL(weigh)(const int16_t* samples, const int16_t* window, int16_t* results,
                                  int vectors);
// Writes the lowest value of each lane, and then the highest.
extern "C" void PIE_SYMBOL(extremes)(const void* values, int vectors, int16_t* results);

namespace {

constexpr int lanes = vector_bytes / sizeof(int16_t);

Trust trust("pie_bands");

#if EDGEDL_PIE
int32_t largest_magnitude(const void* values, int vectors) {
  int16_t room[3 * lanes];  // not every build aligns the stack to a vector
  int16_t* extremes = room + (0 - reinterpret_cast<uintptr_t>(room)) % vector_bytes / 2;
  PIE_SYMBOL(extremes)(values, vectors, extremes);
  int32_t largest = 0;
  for (int lane = 0; lane < lanes; ++lane) {
    if (-extremes[lane] > largest) largest = -extremes[lane];
    if (extremes[lanes + lane] > largest) largest = extremes[lanes + lane];
  }
  return largest;
}

int32_t weigh(const int16_t* samples, const int16_t* window, int16_t* results, int count) {
  if (reinterpret_cast<uintptr_t>(samples) % vector_bytes != 0 || count % lanes != 0) {
    return micro::portable_loops.weigh(samples, window, results, count);
  }
  PIE_SYMBOL(weigh)(samples, window, results, count / lanes);
  return largest_magnitude(results, count / lanes);
}

// Vectors saturate where the FFT is to wrap. Real sound comes nowhere near that.
void later_pass(const int16_t* points, const int16_t* turns, int16_t* results, int shift) {
  PIE_SYMBOL(fft_pass)(points, turns, results, shift);
  if (largest_magnitude(results, micro::fft_size / lanes) >= INT16_MAX) {
    micro::portable_loops.later_pass(points, turns, results, shift);
  }
}

const micro::Loops vector_loops = {weigh, PIE_SYMBOL(fft_pass), later_pass};
#else
const micro::Loops vector_loops = {};
#endif

void compute(const Layer& layer, Engine engine, int frames) {
  micro::run_bands(layer, engine == Engine::twins ? micro::portable_loops : vector_loops, frames);
}

const char* check(const Layer& layer) {
  EDGEDL_TRY(micro::check_bands(layer));
  const Corner frame{{layer.constant(0).bytes()}, layer.output().shape[1] * sizeof(int32_t)};
  const int variant = layer.constant(0).size % lanes == 0;
  try_against_twin(layer, trust, variant, frame, [&](Engine engine) { compute(layer, engine, 1); });
  return nullptr;
}

const char* run(const Layer& layer) {
  compute(layer, engine_for(trust), layer.output().shape[0]);
  return nullptr;
}

}  // namespace
}  // namespace pie

extern const Kernel pie_bands_kernel = {pie::check, pie::run};

}  // namespace detail
}  // namespace edgedl
