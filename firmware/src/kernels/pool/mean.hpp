// sum / count / 2^shift, rounded and clamped in 32 bits.
#pragma once

#include "../scaling.hpp"

namespace edgedl {
namespace detail {

// It counts from the lowest output, so that a division is a floor. One comparison then tells
// whether a multiplication by the reciprocal is all that it takes.
class Mean {
 public:
  static bool allows(const Layer& layer, int taps) {
    const int shift = layer.output().exponent - layer.input().exponent;
    return taps <= 1 << 14 >> clamp(shift < 0 ? -shift : shift, 0, 15);
  }

  explicit Mean(const Layer& layer) : to_even_(layer.rounding() == Rounding::half_even) {
    const int shift = layer.output().exponent - layer.input().exponent;
    const Bounds bounds = Bounds::of(layer.output().type);
    lift_ = shift < 0 ? -shift : 0;
    divisor_ = 1 << (shift + lift_);
    low_ = bounds.low;
    range_ = bounds.high - bounds.low;
  }

  Mean over(int count) const {
    Mean mean = *this;
    const uint32_t divisor = mean.divisor_ *= count;
    mean.offset_ = divisor / 2 - low_ * divisor;
    mean.reciprocal_ = UINT32_MAX / divisor + 1;  // exact for numbers below itself
    mean.to_even_ = to_even_ && divisor % 2 == 0;
    mean.plain_end_ =
        mean.to_even_ ? 0 : clamp<uint32_t>((range_ + 1) * divisor, 0, mean.reciprocal_);
    return mean;
  }

  EDGEDL_INLINE int32_t operator()(int32_t sum) const {
    const uint32_t raised = (static_cast<uint32_t>(sum) << lift_) + offset_;
    uint32_t steps = multiply_high(raised, reciprocal_);
    if (EDGEDL_UNLIKELY(raised >= plain_end_)) {
      steps = raised / divisor_;
      if (to_even_ && raised % divisor_ == 0) steps &= ~1u;
      pin(steps = static_cast<int32_t>(raised) < 0 ? 0 : clamp<uint32_t>(steps, 0, range_));
    }
    return low_ + static_cast<int32_t>(steps);
  }

 private:
  bool to_even_;
  int lift_;
  int32_t low_;
  uint32_t range_, divisor_, offset_ = 0, reciprocal_ = 0, plain_end_ = 0;
};

}  // namespace detail
}  // namespace edgedl
