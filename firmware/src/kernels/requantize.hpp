// Converts a run of elements between quantized types and exponents.
#pragma once

#include "scaling.hpp"

namespace edgedl::detail {

inline void requantize(const View& from, int first_from, const View& to, int first_to, int count,
                       Bounds bounds, Rounding rounding) {
  // Longer shifts give the same: 0 to the right, and the end of the range to the left.
  const int shift = clamp(to.exponent - from.exponent, -15, 17);
  const int32_t factor = shift < 0 ? 1 << -shift : 1;
  const Narrowing narrow(shift < 0 ? 0 : shift, bounds, rounding);
  with_quantized(from.type, [&](auto zero_from) {
    const auto* x = static_cast<const decltype(zero_from)*>(from.data) + first_from;
    with_width(to.type, [=, &to](auto zero_to) {
      using Y = decltype(zero_to);
      Y* y = static_cast<Y*>(to.data) + first_to;
      for (int i = 0; i < count; ++i) y[i] = static_cast<Y>(narrow(x[i] * factor));
    });
  });
}

}  // namespace edgedl::detail
