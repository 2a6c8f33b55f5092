// Tries a vector kernel against its twin while a model loads. edgedl/twins.hpp reports the outcome.
#pragma once

#include "edgedl/detail/crc32.hpp"
#include "pie_copy.hpp"
#include "trust.hpp"

namespace edgedl {
namespace detail {
namespace pie {

inline Engine engine_for(const Trust& trust) {
  return EDGEDL_PIE && !trust.is_lost() ? Engine::vectors : Engine::twins;
}

// The part of a layer that is tried: how many bytes it reads of each input, and how many it writes.
struct Corner {
  size_t inputs[2], output;
};

// Has `compute(engine)` do the corner both ways in the arena, which holds nothing yet, unless this
// variant of the kernel has been tried before.
template <typename Compute>
void try_against_twin(const Layer& layer, Trust& trust, int variant, const Corner& corner,
                      Compute compute) {
  if (engine_for(trust) == Engine::twins || trust.has_tried(variant)) return;
  const auto digest = [&](Engine engine) -> uint32_t {
    fill_with_noise(bytes_of(layer.output()), corner.output, 0);
    for (int index = 0; index < layer.input_count(); ++index) {
      const bool is_constant = layer.image.tensor(layer.record.operands, index).place == in_image;
      if (!is_constant)
        fill_with_noise(bytes_of(layer.input(index)), corner.inputs[index], index + 1);
    }
    compute(engine);
    return crc32(layer.output().data, corner.output);
  };
  const uint32_t got = digest(Engine::vectors);
  trust.record(variant, got == digest(Engine::twins) && copies_are_sound());
}

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
