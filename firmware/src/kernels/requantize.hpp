// Converts a run of elements between quantized types and exponents.
#pragma once

#include "scaling.hpp"

namespace edgedl {
namespace detail {

template <typename X, typename Y>
void scale_run(const X* x, Y* y, int count, int32_t factor, const Narrowing narrow) {
  for (int i = 0; i < count; ++i) y[i] = static_cast<Y>(narrow(x[i] * factor));
}

template <typename X>
void scale_from(const X* x, const View& to, int first, int count, int32_t factor,
                const Narrowing& narrow) {
  if (to.type == Type::int16) {
    scale_run(x, static_cast<int16_t*>(to.data) + first, count, factor, narrow);
  } else {
    scale_run(x, static_cast<uint8_t*>(to.data) + first, count, factor, narrow);
  }
}

inline void requantize(const View& from, int first_from, const View& to, int first_to, int count,
                       Bounds bounds, Rounding rounding) {
  // Longer shifts give the same: 0 to the right, and the end of the range to the left.
  const int shift = clamp(to.exponent - from.exponent, -15, 17);
  const int32_t factor = shift < 0 ? 1 << -shift : 1;
  const Narrowing narrow(shift < 0 ? 0 : shift, bounds, rounding);
  if (from.type == Type::uint8) {
    scale_from(static_cast<uint8_t*>(from.data) + first_from, to, first_to, count, factor, narrow);
  } else if (from.type == Type::int8) {
    scale_from(static_cast<int8_t*>(from.data) + first_from, to, first_to, count, factor, narrow);
  } else {
    scale_from(static_cast<int16_t*>(from.data) + first_from, to, first_to, count, factor, narrow);
  }
}

}  // namespace detail
}  // namespace edgedl
