// What the ESP32's kernels share. Their sums have 40 bits, and start at a bias that includes the
// half that makes the shift round.
#pragma once

#include "../conv/conv.hpp"
#include "../trial.hpp"
#include "mac16.h"

namespace edgedl {
namespace detail {
namespace mac16 {

inline uint8_t* bytes_of(const View& view) { return static_cast<uint8_t*>(view.data); }

// Of the routines for each type, in their tables.
inline int index_of(Type type) { return by_type(type, 0, 1, 2); }

template <typename Record>
uint64_t bias_of(const Record& record) {
  return uint64_t{record.bias_high} << 32 | record.bias_low;
}

// The low word of a sum of 40 bits after its shift.
inline int32_t shifted(uint64_t sum, int shift) {
  return static_cast<int32_t>(static_cast<int64_t>(sum << 24) >> 24 >> (shift & 63));
}

inline void put(uint8_t* y, bool wide, int32_t value, int32_t low, int32_t high) {
  value = smaller(value < low ? low : value, high);
  if (wide) {
    *reinterpret_cast<int16_t*>(y) = static_cast<int16_t>(value);
  } else {
    *y = static_cast<uint8_t>(value);
  }
}

// Before revision 3, an ESP32 can lose a store to PSRAM, unless a compiler works around that.
inline bool may_use_assembly(const Layer& layer, const Trust& trust) {
#ifdef CONFIG_SPIRAM_CACHE_WORKAROUND
  const auto in_psram = [](const void* at) { return uintptr_t(at) - 0x3f800000 < 0x400000; };
  if (in_psram(layer.scratch()) || in_psram(layer.output().data)) return false;
#endif
  static_cast<void>(layer);
  return EDGEDL_MAC16 && !trust.is_lost();
}

}  // namespace mac16
}  // namespace detail
}  // namespace edgedl
