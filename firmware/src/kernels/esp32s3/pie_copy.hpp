// Stages elements in the scratch as the vector unit needs them: aligned, and int8 or int16.
#pragma once

#include "kernel.hpp"
#include "pie.h"

namespace edgedl {
namespace detail {
namespace pie {

constexpr int vector_bytes = 16;

// What runs a kernel's inner loops.
enum class Engine { twins, vectors };

// How runs of elements are copied. A run's last vector is filled up with whatever follows it.
struct Copy {
  int32_t flip;     // 128 for uint8, which becomes int8 by losing that much unless it is widened
  int32_t advance;  // from one vector of the source to the next: 16, or 0 to repeat the first
  int32_t source_step, target_step;  // bytes from one run to the next
  int32_t vectors;                   // written for each run
  int32_t widens;                    // bytes become int16
  int32_t lifts;                     // they become its upper half, after losing `flip`

  // Whether this many runs stay within a source and a target of these sizes.
  bool fits(int64_t runs, int64_t source_bytes, int64_t target_bytes) const;

  // There is at least one run, and `last` is the last byte of what holds the source.
  void operator()(Engine engine, uint8_t* target, const uint8_t* source, int runs,
                  const uint8_t* last) const;
};

PIE_FIELD(Copy, flip, COPY_FLIP);
PIE_FIELD(Copy, advance, COPY_ADVANCE);
PIE_FIELD(Copy, source_step, COPY_SOURCE_STEP);
PIE_FIELD(Copy, target_step, COPY_TARGET_STEP);

// Whether every routine that copies has equalled its twin. A layer's own trial may miss one, since
// a sliding window's alignment changes from run to run.
bool copies_are_sound();

// The way back, for pixels that are no whole vectors: `bytes` of each, which lie `step` apart.
void compact(uint8_t* target, const uint8_t* source, int pixels, int bytes, int step);

// Whether every field of `params` is from 0 to 2^28, so that a few products add up within int64.
template <typename Params>
bool are_moderate(const Params& params) {
  const uint32_t* words = reinterpret_cast<const uint32_t*>(&params);
  uint32_t all = 0;
  for (size_t index = 0; index < sizeof params / sizeof *words; ++index) all |= words[index];
  return all >> 28 == 0;
}

inline uint8_t* bytes_of(const View& view) { return static_cast<uint8_t*>(view.data); }
inline uint8_t* last_of(const View& view) { return bytes_of(view) + view.bytes() - 1; }

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
