// Sums of products, and the means to keep a tile of them in registers.
#pragma once

#include <cstdint>
#include <utility>

// An inner loop: a function of its own, so that it has all the registers, with everything that it
// calls inlined, even when the firmware is built for size.
#if defined(__GNUC__)
#define EDGEDL_INNER_LOOP __attribute__((noinline, flatten))
#define EDGEDL_OUT_OF_LINE __attribute__((noinline))
#define EDGEDL_INLINE __attribute__((always_inline))
#define EDGEDL_UNLIKELY(condition) __builtin_expect(condition, false)
#else
#define EDGEDL_INNER_LOOP
#define EDGEDL_OUT_OF_LINE
#define EDGEDL_INLINE
#define EDGEDL_UNLIKELY(condition) (condition)
#endif

namespace edgedl::detail::conv {

// Emits nothing, but has `value` in a register at this point. Without it, compilers for the chips
// start all of a tile's loads and products at once, and run out of registers.
template <typename T>
EDGEDL_INLINE inline void pin([[maybe_unused]] T& value) {
#if defined(__GNUC__) && (defined(__riscv) || defined(__XTENSA__))
  asm volatile("" : "+r"(value));
#endif
}

template <typename Body, int... Index>
EDGEDL_INLINE inline void repeat(Body& body, std::integer_sequence<int, Index...>) {
  (body(Index), ...);
}

// Calls body(0) to body(Count - 1), unrolled in the source: GCC does not always obey its pragma.
template <int Count, typename Body>
EDGEDL_INLINE inline void repeat(Body body) {
  repeat(body, std::make_integer_sequence<int, Count>());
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

}  // namespace edgedl::detail::conv
