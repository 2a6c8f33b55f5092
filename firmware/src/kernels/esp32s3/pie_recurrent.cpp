// A recurrence on the ESP32-S3: the portable kernel, with its products on the vector unit.
#include "kernels/recurrent.hpp"
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

using Dot = int64_t(const void* weights, const int16_t* h, int count);

extern "C" Dot PIE_SYMBOL(dot_8), PIE_SYMBOL(dot_16);

namespace {

constexpr int grain = vector_bytes, tried_rows = 8;

Trust trust("pie_recurrent");

template <typename Weight>
void vector_dots(const void* weights, int rows, const int16_t* h, int count, int64_t* sums) {
  Dot* const routines[] = {PIE_ROUTINE(dot_8), PIE_ROUTINE(dot_16)};
  for (int row = 0; row < rows; ++row) {
    sums[row] =
        routines[sizeof(Weight) - 1](static_cast<const Weight*>(weights) + row * count, h, count);
  }
}

Dots* dots_for(const View& weights, Engine engine) {
  if (engine == Engine::twins) return portable_dots(weights.type);
  return weights.type == Type::int8 ? vector_dots<int8_t> : vector_dots<int16_t>;
}

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_recurrent(layer, grain));
  const View weights = layer.constant(0);
  const int units = layer.output().shape[2], pitch = (units + grain - 1) / grain * grain;
  const int variant = 2 * (weights.type == Type::int16) + (pitch > grain);
  if (engine_for(trust) == Engine::twins || trust.has_tried(variant)) return nullptr;

  const int16_t* h = static_cast<const int16_t*>(layer.scratch());
  fill_with_noise(static_cast<uint8_t*>(layer.scratch()), pitch * sizeof *h, 0);
  const int rows = smaller(weights.size / pitch, tried_rows);
  int64_t got[tried_rows], wanted[tried_rows];
  dots_for(weights, Engine::vectors)(weights.data, rows, h, pitch, got);
  dots_for(weights, Engine::twins)(weights.data, rows, h, pitch, wanted);
  trust.record(variant, std::memcmp(got, wanted, rows * sizeof *got) == 0);
  return nullptr;
}

const char* run(const Layer& layer) {
  run_recurrent(layer, grain, dots_for(layer.constant(0), engine_for(trust)));
  return nullptr;
}

}  // namespace
}  // namespace pie

extern const Kernel pie_recurrent_kernel = {pie::check, pie::run};

}  // namespace detail
}  // namespace edgedl
