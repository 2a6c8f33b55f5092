// Real values into a model's input and out of its output, as edgedl/core/batches.py does. C++11.
#pragma once

#include "convert.hpp"

namespace edgedl {
namespace detail {

// The features of a scaled port: element i belongs to feature (i / run) % count.
struct Features {
  const float* scale;
  const float* offset;
  int count;
  int run;

  float to_model(float real, int i) const {
    const int feature = i / run % count;
    return (real - offset[feature]) / scale[feature];
  }

  float to_real(float value, int i) const {
    const int feature = i / run % count;
    const volatile float product = value * scale[feature];  // never fused with the sum
    return product + offset[feature];
  }
};

// Returns whether the value was clipped: NaN, or more than a step beyond the type's range.
template <typename T>
bool store_real(float real, int exponent, Rounding rounding, T& stored) {
  const int64_t steps = round_real(real, exponent, rounding);
  stored = saturate<T>(steps);
  uint32_t bits;
  std::memcpy(&bits, &real, sizeof bits);
  return steps > int64_t(stored) + 1 || steps < int64_t(stored) - 1 || bits << 1 > 0xff000000u;
}

inline bool store_real(float real, int exponent, Rounding, float& stored) {
  stored = real * power_of_two(-exponent);
  return false;
}

}  // namespace detail
}  // namespace edgedl
