// A recurrence on the ESP32-S3: the portable kernel, with its products on the vector unit.
#include "kernels/recurrent.hpp"
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

extern "C" Dot PIE_SYMBOL(dot_8), PIE_SYMBOL(dot_16);

namespace {

constexpr int grain = vector_bytes, tried_rows = 8;

Trust trust("pie_recurrent");

Dot* dot_for(const View& weights, Engine engine) {
  Dot* const routines[] = {PIE_ROUTINE(dot_8), PIE_ROUTINE(dot_16)};
  return engine == Engine::twins ? portable_dot(weights.type)
                                 : routines[weights.type == Type::int16];
}

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_recurrent(layer, grain));
  const View weights = layer.constant(0);
  const int units = layer.output().shape[2], pitch = (units + grain - 1) / grain * grain;
  const int variant = 2 * (weights.type == Type::int16) + (pitch > grain);
  if (engine_for(trust) == Engine::twins || trust.has_tried(variant)) return nullptr;

  const int16_t* h = static_cast<const int16_t*>(layer.scratch());
  fill_with_noise(static_cast<uint8_t*>(layer.scratch()), pitch * sizeof *h, 0);
  Dot *const dot = dot_for(weights, Engine::vectors), *const twin = dot_for(weights, Engine::twins);
  bool agreed = true;
  for (int row = 0; row < smaller(weights.size / pitch, tried_rows); ++row) {
    const uint8_t* start = bytes_of(weights) + row * pitch * size_of(weights.type);
    agreed = agreed && dot(start, h, pitch) == twin(start, h, pitch);
  }
  trust.record(variant, agreed);
  return nullptr;
}

const char* run(const Layer& layer) {
  run_recurrent(layer, grain, dot_for(layer.constant(0), engine_for(trust)));
  return nullptr;
}

}  // namespace
}  // namespace pie

extern const Kernel pie_recurrent_kernel = {pie::check, pie::run};

}  // namespace detail
}  // namespace edgedl
