// log2 in fixed point. edgedl/ops/log_sum.py is the other side.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {
namespace fixed_log {

constexpr int bits = 24;  // after the point, in logarithms and mantissas
constexpr int32_t one = 1 << bits;
constexpr int32_t octaves = 64;
constexpr int32_t log2_of_one_plus[] = {759429, -3246566, 6966587, -11892762, 24190728};

inline int32_t polynomial(const int32_t (&coefficients)[5], int32_t fraction) {
  int32_t result = 0;
  for (const int32_t coefficient : coefficients) {
    result = static_cast<int32_t>(int64_t{result + coefficient} * fraction >> bits);
  }
  return result;
}

// Of total * 2^exponent, for a total from 1 up.
inline int32_t logarithm(uint64_t total, int32_t exponent) {
  exponent += 63;
  for (int step = 32; step > 0; step >>= 1) {
    if (total >> (64 - step) != 0) continue;
    total <<= step;
    exponent -= step;
  }
  if (exponent < -octaves) return -octaves * one;
  if (exponent >= octaves) return octaves * one;
  const auto mantissa = static_cast<int32_t>(total >> (63 - bits));
  return clamp(exponent * one + polynomial(log2_of_one_plus, mantissa - one), -octaves * one,
               octaves * one);
}

}  // namespace fixed_log
}  // namespace detail
}  // namespace edgedl
