// Sums of products, and the means to keep a tile of them in registers.
#pragma once

#include <cstdint>

#include "../unroll.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// Emits nothing, but has `value` in a register at this point. Without it, compilers for the chips
// start all of a tile's loads and products at once, and run out of registers.
template <typename T>
EDGEDL_INLINE inline void pin(T& value) {
#if defined(__GNUC__) && (defined(__riscv) || defined(__XTENSA__))
  asm volatile("" : "+r"(value));
#else
  static_cast<void>(value);
#endif
}

// How an output channel's sum of products becomes an output:
//   ((products << product_shift) + (residual << residual_shift) + bias) >> shift
// The bias includes the half that makes the shift round.
template <typename Total>
struct alignas(sizeof(Total)) Channel {
  Total bias;
  uint8_t shift;
  uint8_t product_shift;
  uint8_t residual_shift;
};

// For layers whose totals the compiler has bounded within 32 bits. Unsigned, so that a forged
// image can only make it wrap.
struct NarrowSum {
  using Total = int32_t;
  uint32_t value;

  void start(Total bias) { value = bias; }
  void add(int32_t product) {
    value += product;
    pin(value);
  }
  Total products(Total bias) const { return value - bias; }
};

// A 64-bit sum of up to 65,536 products, without carries. `upper` adds up their upper halves, and
// what it lacks of `wrapped` is the sum of their lower halves.
struct WideSum {
  using Total = int64_t;
  uint32_t wrapped;
  uint32_t upper;

  void start(Total) { wrapped = upper = 0; }
  void add(int32_t product) {
    wrapped += product;
    upper += product >> 16;
    pin(wrapped);
    pin(upper);
  }
  Total products(Total) const {
    return static_cast<int32_t>(upper) * Total{65536} + (wrapped - (upper << 16));
  }
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
