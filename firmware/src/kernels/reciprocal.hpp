// The chips divide 64 bits in a long library call, which this does without.
#pragma once

#include "unroll.hpp"

namespace edgedl {
namespace detail {

// 2^61 / number, for a number from 2^30 to 2^61. It takes Newton's steps from a quotient of 32
// bits. They never go too far.
EDGEDL_INLINE inline uint32_t reciprocal_of(uint64_t number) {
  uint32_t quotient = 1;
  if (!EDGEDL_UNLIKELY(number >> 46 != 0))
    quotient = UINT32_MAX / (static_cast<uint32_t>(number >> 15) + 1) << 14;
  uint64_t rest = (uint64_t{1} << 61) - quotient * number;
  uint32_t step = multiply_high(quotient, static_cast<uint32_t>(rest >> 29));
  for (quotient += step, rest -= step * number; rest >= number; quotient += step) {
    step = multiply_high(quotient, static_cast<uint32_t>(rest >> 29));
    if (step == 0) {
      pin(step = 1), rest -= number;
    } else {
      rest -= step * number;
    }
  }
  return quotient;
}

}  // namespace detail
}  // namespace edgedl
