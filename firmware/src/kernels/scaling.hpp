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
    return clamped((value + offset_) >> shift_);
  }

  int32_t clamped(int32_t value) const { return bounded(value, bounds_.low, bounds_.high); }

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

// Turns sums of up to 2^16 elements into sum / divisor / 2^shift, within the bounds. `largest` is a
// magnitude that no sum passes. Windows such as 2x2 need only a shift.
inline void divide_all(int32_t* sums, int count, int64_t largest, int divisor, int shift,
                       Bounds bounds, Rounding rounding) {
  constexpr int32_t most = 1 << Narrowing::bits;
  int bits = 0;
  while (1 << bits < divisor) ++bits;
  const int lift = clamp(-shift, 0, 30), drop = clamp(shift, 0, 30);
  if (1 << bits == divisor && largest <= most && Narrowing::allows(shift + bits)) {
    const Narrowing narrow(shift + bits, bounds, rounding);
    for (int i = 0; i < count; ++i) sums[i] = narrow(sums[i]);
  } else if (largest <= most >> lift && bits + drop < Narrowing::bits) {
    for (int i = 0; i < count; ++i) {
      sums[i] = bounds(divide_round<int32_t>(sums[i] * (1 << lift), divisor << drop, rounding));
    }
  } else {
    for (int i = 0; i < count; ++i) {
      sums[i] = bounds(divisor == 1 ? shift_round(sums[i], shift, rounding)
                                    : divide_shift_round(sums[i], divisor, shift, rounding));
    }
  }
}

// The values are within the type's range.
inline void store_all(const int32_t* values, int count, const View& y, int first) {
  if (y.type == Type::int16) {
    int16_t* const to = static_cast<int16_t*>(y.data) + first;
    for (int i = 0; i < count; ++i) to[i] = static_cast<int16_t>(values[i]);
  } else {
    uint8_t* const to = static_cast<uint8_t*>(y.data) + first;
    for (int i = 0; i < count; ++i) to[i] = static_cast<uint8_t>(values[i]);
  }
}

inline bool maps_quantized(const Layer& layer) {
  return is_quantized(layer.input().type) && is_quantized(layer.output().type);
}

}  // namespace detail
}  // namespace edgedl
