// Brings results to an output's exponent and range. edgedl/ops/scaling.py is the other side.
#pragma once

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {

struct Bounds {
  int32_t low;
  int32_t high;

  static Bounds of(Type quantized) {
    return quantized == Type::uint8  ? Bounds{0, 255}
           : quantized == Type::int8 ? Bounds{-128, 127}
                                     : Bounds{-32768, 32767};
  }

  int32_t magnitude() const { return -low > high ? -low : high; }

  template <typename T>
  int32_t operator()(T value) const {
    return static_cast<int32_t>(clamp<T>(value, low, high));
  }
};

// Rounds, shifts right and clamps in 32 bits, for values within 2^30.
class Narrowing {
 public:
  static constexpr int bits = 30;
  static bool allows(int32_t shift) { return shift >= 0 && shift <= bits; }

  Narrowing(int shift, Bounds bounds, Rounding rounding)
      : shift_(shift),
        to_even_(rounding == Rounding::half_even && shift > 0),
        offset_((1 << shift >> 1) - to_even_),
        bounds_(bounds) {}

  int32_t operator()(int32_t value) const {
    if (EDGEDL_UNLIKELY(to_even_)) pin(value += (value >> shift_) & 1);
    return bounded((value + offset_) >> shift_, bounds_.low, bounds_.high);
  }

 private:
  int shift_;
  bool to_even_;
  int32_t offset_;
  Bounds bounds_;
};

// The integer nearest to numerator / denominator / 2^shift. The denominator is from 1 to 2^26, and
// their quotient within 2^15. Results beyond int16 stay beyond it, but are not exact.
EDGEDL_OUT_OF_LINE inline int64_t divide_shift_round(int64_t numerator, int64_t denominator,
                                                     int shift, Rounding rounding) {
  if (shift >= 0) {
    denominator <<= shift < 17 ? shift : 17;
  } else {
    const int lift = shift < -43 ? 43 : -shift;
    const int64_t limit = int64_t{1} << (61 - lift);
    numerator = clamp(numerator, -limit, limit) * (int64_t{1} << lift);
  }
  // The chips divide 32 bits in one instruction, and 64 in a library call.
  const auto top = static_cast<int32_t>(numerator), bottom = static_cast<int32_t>(denominator);
  if (top == numerator && bottom == denominator) return divide_round(top, bottom, rounding);
  return divide_round(numerator, denominator, rounding);
}

inline bool maps_quantized(const Layer& layer) {
  return is_quantized(layer.input().type) && is_quantized(layer.output().type);
}

}  // namespace detail
}  // namespace edgedl
