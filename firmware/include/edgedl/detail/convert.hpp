// Moving elements between types and exponents. C++11.
#pragma once

#include "rounding.hpp"
#include "text.hpp"

namespace edgedl {
namespace detail {

constexpr int kMaxExponent = 120;  // as in limits.py

inline const char* check_exponent(int exponent) {
  if (exponent >= -kMaxExponent && exponent <= kMaxExponent) return nullptr;
  return message("the exponent % is outside -% to %", {exponent, kMaxExponent, kMaxExponent});
}

// For exponents from -126 to 127.
inline float power_of_two(int exponent) {
  const uint32_t bits = static_cast<uint32_t>(exponent + 127) << 23;
  float power;
  std::memcpy(&power, &bits, sizeof power);
  return power;
}

// The stored integer nearest to value / 2^shift.
template <typename To, typename From>
To rescale(From value, int shift, Rounding rounding) {
  return saturate<To>(shift_round(value, shift, rounding));
}

template <typename To>
To rescale(float value, int shift, Rounding rounding) {
  return saturate<To>(round_real(value, shift, rounding));
}

// The lowest exponent at which the integer type `To` spans the finite values `low` to `high`,
// or 0 if they would be stored as zeros at any. An unsigned type ignores what is negative.
template <typename To>
int spanning_exponent(double low, double high) {
  const double lowest = (std::numeric_limits<To>::min)(),
               highest = (std::numeric_limits<To>::max)();
  if (lowest == 0) low = 0;
  if (low >= 0 && high <= 0) return 0;
  int exponent = -kMaxExponent;
  for (double step = power_of_two(exponent); exponent < kMaxExponent; step *= 2, ++exponent) {
    if (low >= lowest * step && high <= highest * step) break;
  }
  return exponent;
}

}  // namespace detail
}  // namespace edgedl
