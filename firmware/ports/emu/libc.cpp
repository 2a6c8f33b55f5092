// What the runtime needs of a C library, beyond the little that comes with zig's compiler.
#include <cmath>
#include <cstdint>
#include <cstring>

extern "C" {

int strcmp(const char* a, const char* b) {
  while (*a && *a == *b) ++a, ++b;
  return static_cast<unsigned char>(*a) - static_cast<unsigned char>(*b);
}

// The product is exact in a double, so it is rounded once.
float ldexpf(float value, int exponent) {
  const uint64_t biased = 1023 + (exponent < -300 ? -300 : exponent > 300 ? 300 : exponent);
  return static_cast<float>(value * __builtin_bit_cast(double, biased << 52));
}

}  // extern "C"
