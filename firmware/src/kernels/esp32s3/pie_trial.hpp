// Tries a vector kernel against its twin while a model loads. edgedl/twins.hpp reports the outcome.
#pragma once

#include "../trial.hpp"
#include "pie_copy.hpp"

namespace edgedl {
namespace detail {
namespace pie {

inline Engine engine_for(const Trust& trust) {
  return EDGEDL_PIE && !trust.is_lost() ? Engine::vectors : Engine::twins;
}

// Has `compute(engine)` do the corner both ways, unless this variant has been tried before.
template <typename Compute>
void try_against_twin(const Layer& layer, Trust& trust, int variant, const Corner& corner,
                      Compute compute) {
  if (engine_for(trust) == Engine::twins || trust.has_tried(variant)) return;
  const auto both_ways = [&](bool vectors) { compute(vectors ? Engine::vectors : Engine::twins); };
  trust.record(variant, equals_twin(layer, corner, both_ways) && copies_are_sound());
}

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
