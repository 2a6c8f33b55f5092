// What inner loops are built from.
#pragma once

#include <cstdint>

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

namespace edgedl {
namespace detail {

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

// RV32 has no instruction for this, and a branch over one move is its shortest way.
template <typename T>
EDGEDL_INLINE inline void replace_if(bool condition, T& total, T value) {
#ifdef __riscv
  if (condition) pin(total = value);
#else
  pin(total = condition ? value : total);
#endif
}

// Half of a ReLU's outputs are too low, but few are too high, so only that branch leaves the line.
EDGEDL_INLINE inline int32_t bounded(int32_t value, int32_t low, int32_t high) {
  if (value < low) value = low;
  pin(value);
  if (EDGEDL_UNLIKELY(value > high)) pin(value = high);
  return value;
}

// The upper word of a product, which is one instruction on the chips.
EDGEDL_INLINE inline uint32_t multiply_high(uint32_t a, uint32_t b) {
  return static_cast<uint32_t>(uint64_t{a} * b >> 32);
}
EDGEDL_INLINE inline int32_t multiply_high(int32_t a, int32_t b) {
  return static_cast<int32_t>(int64_t{a} * b >> 32);
}

template <int Count>
struct Unrolled {
  template <typename Body>
  EDGEDL_INLINE static void call(Body& body) {
    Unrolled<Count - 1>::call(body);
    body(Count - 1);
  }
};

template <>
struct Unrolled<0> {
  template <typename Body>
  EDGEDL_INLINE static void call(Body&) {}
};

// Calls body(0) to body(Count - 1), unrolled in the source: GCC does not always obey its pragma.
template <int Count, typename Body>
EDGEDL_INLINE inline void repeat(Body body) {
  Unrolled<Count>::call(body);
}

}  // namespace detail
}  // namespace edgedl
