// Rounding and saturation, defined here and in numerics.py. C++11.
#pragma once

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "../element.hpp"

namespace edgedl {
namespace detail {

template <typename T>
constexpr T clamp(T value, T low, T high) {
  return value < low ? low : value > high ? high : value;
}

template <typename To, typename From>
constexpr To saturate(From value) {
  return static_cast<To>(
      clamp<From>(value, (std::numeric_limits<To>::min)(), (std::numeric_limits<To>::max)()));
}

// What to add to `value` so that a right shift by `shift` (0 to the width - 2) rounds it.
// With half_up it does not depend on the value, so fast kernels fold it into the bias.
template <typename T>
constexpr T rounding_offset(T value, int shift, Rounding rounding) {
  return shift == 0 ? 0
                    : (T(1) << (shift - 1)) -
                          (rounding == Rounding::half_even ? ~(value >> shift) & 1 : 0);
}

// The integer nearest to value / 2^shift, for values within 2^61. A negative shift multiplies:
// products beyond int32 stay beyond it, but are not exact.
inline int64_t shift_round(int64_t value, int shift, Rounding rounding) {
  if (shift < 0) {
    const int64_t limit = int64_t(1) << 31;
    return clamp(value, -limit, limit) * (int64_t(1) << (shift < -31 ? 31 : -shift));
  }
  if (shift > 62) shift = 62;
  return (value + rounding_offset(value, shift, rounding)) >> shift;
}

// The integer nearest to numerator / denominator, for a positive denominator.
template <typename T>
T divide_round(T numerator, T denominator, Rounding rounding) {
  T floor = numerator / denominator;
  // With `%`, or signed, compilers would link a second routine for 64 bits.
  using Bits = typename std::make_unsigned<T>::type;
  T below = static_cast<T>(Bits(numerator) - Bits(floor) * Bits(denominator));
  if (below < 0) {
    below += denominator;
    --floor;
  }
  const T above = denominator - below;
  const T tie_goes_up = (floor | T(rounding == Rounding::half_up)) & 1;
  return floor + (below + tie_goes_up > above);
}

// The integer nearest to real / 2^exponent, ready to be saturated. NaN gives 0. It works on the
// bits, so it is exact, and quick on chips without an FPU.
inline int64_t round_real(float real, int exponent, Rounding rounding) {
  uint32_t bits;
  std::memcpy(&bits, &real, sizeof bits);
  const int biased = (bits >> 23) & 0xff;
  const int32_t fraction = bits & 0x7fffff;
  if (biased == 0xff && fraction != 0) return 0;
  const int32_t magnitude = biased == 0 ? fraction * 2 : fraction | 0x800000;
  const int shift = biased == 0xff ? -31 : 150 - biased + exponent;
  return shift_round(bits >> 31 ? -magnitude : magnitude, shift, rounding);
}

}  // namespace detail
}  // namespace edgedl
