// Values that are quantized or else int32, as running sums are.
#pragma once

#include "scaling.hpp"

namespace edgedl {
namespace detail {

constexpr bool can_carry(Type type) { return is_quantized(type) || type == Type::int32; }

// For a loop's copy that serves only the usual types, and so need not look at them.
EDGEDL_INLINE inline View typed_if(bool is_usual, View view, Type usual) {
  if (is_usual) view.type = usual;
  return view;
}

inline int32_t load_carried(const View& view, int index) {
  return view.type == Type::int32 ? static_cast<const int32_t*>(view.data)[index]
                                  : load(view, index);
}

// Saturates to the view's type.
inline void store_carried(const View& view, int index, int32_t value) {
  if (view.type == Type::int32) {
    static_cast<int32_t*>(view.data)[index] = value;
  } else if (view.type == Type::int16) {
    static_cast<int16_t*>(view.data)[index] = saturate<int16_t>(value);
  } else {
    store(view, index, Bounds::of(view.type)(value));
  }
}

EDGEDL_INLINE inline int32_t saturated(int64_t value) {
  auto narrow = static_cast<int32_t>(value);
  if (EDGEDL_UNLIKELY(narrow != value)) pin(narrow = value < 0 ? INT32_MIN : INT32_MAX);
  return narrow;
}

EDGEDL_INLINE inline int32_t saturated_sum(int32_t a, int32_t b) {
  auto sum = static_cast<int32_t>(static_cast<uint32_t>(a) + static_cast<uint32_t>(b));
  pin(sum);
  if (EDGEDL_UNLIKELY((sum < a) != (b < 0))) pin(sum = b < 0 ? INT32_MIN : INT32_MAX);
  return sum;
}

// shift_round of values within 2^61, saturated to int32, with what depends on the shift alone
// worked out once.
class Shifter {
 public:
  EDGEDL_INLINE Shifter(int shift, Rounding rounding)
      : shift_(shift),
        rounding_(rounding),
        is_short_(rounding == Rounding::half_up && unsigned(shift) < 32),
        is_long_(rounding == Rounding::half_up && unsigned(shift) >> 5 == 1),
        is_left_(shift <= 0 && shift > -32),
        half_(uint32_t{1} << (shift & 31) >> 1) {}

  EDGEDL_INLINE int32_t operator()(int64_t value) const {
    if (is_short_) return saturated((value + half_) >> (shift_ & 31));
    if (is_long_) return ((static_cast<int32_t>(value >> 31) >> (shift_ & 31)) + 1) >> 1;
    return plainly(value, shift_, rounding_);
  }

  EDGEDL_INLINE int32_t operator()(int32_t value) const {
    if (is_left_) {
      const auto lifted = static_cast<int32_t>(static_cast<uint32_t>(value) << -shift_);
      if (!EDGEDL_UNLIKELY(lifted >> -shift_ != value)) return lifted;
    } else if (is_short_) {
      return (value >> shift_) + (value >> (shift_ - 1) & 1);
    }
    return plainly(value, shift_, rounding_);
  }

 private:
  EDGEDL_OUT_OF_LINE static int32_t plainly(int64_t value, int shift, Rounding rounding) {
    return saturate<int32_t>(shift_round(value, shift, rounding));
  }

  const int shift_;
  const Rounding rounding_;
  const bool is_short_, is_long_, is_left_;
  const uint32_t half_;
};

}  // namespace detail
}  // namespace edgedl
