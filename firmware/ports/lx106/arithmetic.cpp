// Debian's Xtensa GCC targets the ESP8266, and leaves these functions to that chip's ROM.
#include <cstdint>

// The core divides, as the ESP32's does, but the assembler knows no such instructions.
asm(R"(
  .macro divide name, opcode
  .globl \name
  .balign 4
\name:
  .byte 0x30, 0x22, \opcode
  ret
  .endm
  .text
  divide __udivsi3, 0xc2
  divide __divsi3, 0xd2
  divide __umodsi3, 0xe2
  divide __modsi3, 0xf2
)");

extern "C" {

uint64_t __udivmoddi4(uint64_t, uint64_t, uint64_t*);
int64_t __divmoddi4(int64_t, int64_t, int64_t*);

__attribute__((weak)) uint64_t __umulsidi3(uint32_t a, uint32_t b) {
  const uint32_t a0 = a & 0xffff, a1 = a >> 16, b0 = b & 0xffff, b1 = b >> 16;
  const uint32_t first = a1 * b0 + (a0 * b0 >> 16), second = a0 * b1 + (first & 0xffff);
  return uint64_t{a1 * b1 + (first >> 16) + (second >> 16)} << 32 | a * b;
}

__attribute__((weak)) uint64_t __muldi3(uint64_t a, uint64_t b) {
  const uint32_t a0 = a, a1 = a >> 32, b0 = b, b1 = b >> 32;
  return __umulsidi3(a0, b0) + (uint64_t{a0 * b1 + a1 * b0} << 32);
}

uint64_t __udivdi3(uint64_t a, uint64_t b) { return __udivmoddi4(a, b, nullptr); }

uint64_t __umoddi3(uint64_t a, uint64_t b) {
  __udivmoddi4(a, b, &a);
  return a;
}

int64_t __divdi3(int64_t a, int64_t b) { return __divmoddi4(a, b, &a); }

}  // extern "C"

namespace {

// mantissa * 2^power. Unless it is 0, a finite mantissa has its top bit at 61, and its last bit is
// set if anything below was dropped.
struct Number {
  enum Kind { finite, infinite, nan } kind;
  bool negative;
  uint64_t mantissa;
  int power;

  bool is_zero() const { return kind == finite && mantissa == 0; }
};

constexpr Number not_a_number{Number::nan, false, 0, 0};

uint64_t shift_sticky(uint64_t value, int shift) {
  return shift > 63 ? value != 0 : value >> shift | (value >> shift << shift != value);
}

Number finite(bool negative, uint64_t mantissa, int power) {
  if (mantissa == 0) return {Number::finite, negative, 0, -10000};
  const int excess = 2 - __builtin_clzll(mantissa);
  mantissa = excess > 0 ? shift_sticky(mantissa, excess) : mantissa << -excess;
  return {Number::finite, negative, mantissa, power + excess};
}

template <typename Real, typename Bits, int fraction_bits>
struct Format {
  static constexpr int sign_bit = 8 * sizeof(Bits) - 1;
  static constexpr int all_ones = (1 << (sign_bit - fraction_bits)) - 1;
  static constexpr int lowest_power = 1 - all_ones / 2 - fraction_bits;
  static constexpr uint64_t one = uint64_t{1} << fraction_bits;

  static Number unpack(Real value) {
    const Bits bits = __builtin_bit_cast(Bits, value), fraction = bits & (one - 1);
    const bool negative = bits >> sign_bit;
    const int biased = bits >> fraction_bits & all_ones;
    if (biased == all_ones) return {fraction ? Number::nan : Number::infinite, negative, 0, 0};
    if (biased == 0) return finite(negative, fraction, lowest_power);
    return finite(negative, fraction | one, lowest_power + biased - 1);
  }

  // Rounds to the nearest, ties to even. A carry out of the fraction raises the exponent.
  static Real pack(Number number) {
    uint64_t bits = all_ones * one | (number.kind == Number::nan ? one / 2 : 0);
    int power = number.power + 61 - fraction_bits;
    if (power < lowest_power) power = lowest_power;
    if (number.kind == Number::finite && power - lowest_power + 1 < all_ones) {
      const uint64_t quarters = shift_sticky(number.mantissa, power - number.power - 2);
      bits = (power - lowest_power) * one + ((quarters + 1 + (quarters >> 2 & 1)) >> 2);
    }
    return __builtin_bit_cast(Real,
                              static_cast<Bits>(bits | uint64_t{number.negative} << sign_bit));
  }
};

using Single = Format<float, uint32_t, 23>;
using Double = Format<double, uint64_t, 52>;

Number add(Number a, Number b) {
  if (a.kind != Number::finite && b.kind != Number::finite) {
    return a.kind == b.kind && a.negative == b.negative ? a : not_a_number;
  }
  if (a.kind != Number::finite || b.kind != Number::finite) return a.kind != Number::finite ? a : b;
  if (a.power < b.power || (a.power == b.power && a.mantissa < b.mantissa)) return add(b, a);
  const uint64_t smaller = shift_sticky(b.mantissa, a.power - b.power);
  if (a.negative == b.negative) return finite(a.negative, a.mantissa + smaller, a.power);
  return finite(a.negative && a.mantissa != smaller, a.mantissa - smaller, a.power);
}

Number multiply(Number a, Number b) {
  const bool negative = a.negative != b.negative;
  if (a.kind == Number::nan || b.kind == Number::nan) return not_a_number;
  if (a.kind == Number::infinite || b.kind == Number::infinite) {
    return a.is_zero() || b.is_zero() ? not_a_number : Number{Number::infinite, negative, 0, 0};
  }
  uint64_t product = 0;
  for (uint64_t bits = b.mantissa; bits; bits >>= 1) {
    product = shift_sticky(product, 1) + (bits & 1 ? a.mantissa : 0);
  }
  return finite(negative, product, a.power + b.power + 61);
}

Number divide(Number a, Number b) {
  const bool negative = a.negative != b.negative;
  if (a.kind == Number::nan || b.kind == Number::nan) return not_a_number;
  if ((a.kind == Number::infinite && b.kind == a.kind) || (a.is_zero() && b.is_zero())) {
    return not_a_number;
  }
  if (a.kind == Number::infinite || b.is_zero()) return {Number::infinite, negative, 0, 0};
  if (b.kind == Number::infinite) return finite(negative, 0, 0);
  uint64_t quotient = 0, rest = a.mantissa;
  for (int bit = 0; bit < 62; ++bit, rest <<= 1) {
    quotient = quotient << 1 | (rest >= b.mantissa);
    if (rest >= b.mantissa) rest -= b.mantissa;
  }
  return finite(negative, quotient | (rest != 0), a.power - b.power - 61);
}

Number from_integer(int64_t value) { return finite(value < 0, value < 0 ? -value : value, 0); }

uint32_t truncate(Number number) {
  const uint32_t size =
      number.power < -63 || number.power > 0 ? 0 : number.mantissa >> -number.power;
  return number.negative ? 0 - size : size;
}

}  // namespace

extern "C" {

float __addsf3(float a, float b) { return Single::pack(add(Single::unpack(a), Single::unpack(b))); }
float __subsf3(float a, float b) { return __addsf3(a, -b); }
float __mulsf3(float a, float b) {
  return Single::pack(multiply(Single::unpack(a), Single::unpack(b)));
}
float __floatsisf(int32_t value) { return Single::pack(from_integer(value)); }
float __floatunsisf(uint32_t value) { return Single::pack(from_integer(value)); }
float __truncdfsf2(double value) { return Single::pack(Double::unpack(value)); }
uint32_t __fixunssfsi(float value) { return truncate(Single::unpack(value)); }

double __adddf3(double a, double b) {
  return Double::pack(add(Double::unpack(a), Double::unpack(b)));
}
double __subdf3(double a, double b) { return __adddf3(a, -b); }
double __muldf3(double a, double b) {
  return Double::pack(multiply(Double::unpack(a), Double::unpack(b)));
}
double __divdf3(double a, double b) {
  return Double::pack(divide(Double::unpack(a), Double::unpack(b)));
}
double __floatsidf(int32_t value) { return Double::pack(from_integer(value)); }
double __floatunsidf(uint32_t value) { return Double::pack(from_integer(value)); }
double __extendsfdf2(float value) { return Double::pack(Single::unpack(value)); }
int32_t __fixdfsi(double value) { return truncate(Double::unpack(value)); }
uint32_t __fixunsdfsi(double value) { return truncate(Double::unpack(value)); }

}  // extern "C"
