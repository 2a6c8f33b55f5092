// Sums of products, and the means to keep a tile of them in registers.
#pragma once

#include <cstdint>

#include "../unroll.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// How an output channel's sum of products becomes an output:
//   ((products << product_shift) + (residual << residual_shift) + bias) >> shift
// The bias includes the half that makes the shift round.
template <typename Total>
struct Channel;

template <>
struct Channel<int32_t> {
  int32_t bias;
  uint8_t shift, product_shift, residual_shift;
};

template <>
struct Channel<int64_t> {
  int64_t bias;
  uint8_t shift, product_shift, residual_shift;
  uint32_t upper_bias;  // bias >> 16
};

// For layers whose totals the compiler has bounded within 32 bits. Unsigned, so that a forged
// image can only make it wrap.
struct NarrowSum {
  using Total = int32_t;
  static constexpr int products_at_once = 1;
  uint32_t value;

  void start(const Channel<Total>& channel) { value = channel.bias; }
  void add(int32_t product) {
    value += product;
    pin(value);
  }
  Total products(const Channel<Total>& channel) const { return value - channel.bias; }
  void lift(const Channel<Total>& channel) {
    pin(value = (uint32_t(products(channel)) << channel.product_shift) + channel.bias);
  }
  static bool is_long(int) { return false; }
  int32_t shifted(int shift, bool = false) const { return static_cast<int32_t>(value) >> shift; }
};

// A 64-bit sum of up to 65,536 terms, without carries. `upper` adds up their upper halves, and
// what it lacks of `wrapped` is the sum of their lower halves. Two products fit in one term, unless
// all four factors are -32768, which the compiler rules out.
struct WideSum {
  using Total = int64_t;
  static constexpr int products_at_once = 2;
  uint32_t wrapped;
  uint32_t upper;

  void start(const Channel<Total>& channel) {
    wrapped = static_cast<uint32_t>(channel.bias);
    upper = channel.upper_bias;
  }
  void add(int32_t term) {
    wrapped += term;
    upper += term >> 16;
    pin(wrapped);
    pin(upper);
  }
  void add_shifted(int16_t value, int shift) {
    pin(wrapped += uint32_t(value) << shift);
    pin(upper += value * (1 << 15) >> (31 - shift));
  }
  void subtract(int32_t term) {
    wrapped -= term;
    upper -= term >> 16;
    pin(wrapped);
    pin(upper);
  }
  Total products(const Channel<Total>& channel) const {
    const uint32_t own = upper - channel.upper_bias;
    const uint32_t lower = wrapped - static_cast<uint32_t>(channel.bias) - (own << 16);
    return static_cast<int32_t>(own) * Total{65536} + lower;
  }
  // For totals within 2^46. A result beyond int16 stays beyond it, but is not exact.
  int32_t shifted(int shift) const {
    pin(shift);  // or compilers copy the loop around it, and run out of registers
    return shifted(shift, is_long(shift));
  }

  // The same for several sums, which can share one branch on is_long.
  static bool is_long(int shift) { return shift >= 16; }
  int32_t shifted(int shift, bool is_long) const {
    if (is_long) return high() >> ((shift - 16) & 31);
    const int32_t low = wrapped;
    // The total fits `low` if that exceeds the upper halves by no more than the lower ones can.
    return EDGEDL_UNLIKELY(((low >> 16) - upper) >> 16 != 0) ? high() : low >> shift;
  }
  int32_t high() const { return upper + ((wrapped - (upper << 16)) >> 16); }
};

// The sum of term(0) to term(Count - 1), which wraps around in a forged image.
template <int Count, typename Term>
EDGEDL_INLINE inline int32_t sum_of(Term term) {
  uint32_t sum = 0;
  repeat<Count>([&](int i) EDGEDL_INLINE { sum += term(i); });
  return sum;
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
