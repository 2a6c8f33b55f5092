// The higher of two values in 32 bits, or with negative factors the lower.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Higher {
  static int32_t apply(int32_t a, int32_t b, int32_t factor_a, int32_t factor_b) {
    int32_t higher = a * factor_a, other = b * factor_b, sign = factor_a >> 31 | 1;
    if (other > higher) higher = other;
    return higher * sign;
  }
  static int64_t largest(int64_t a, int64_t b, int64_t factor_a, int64_t factor_b) {
    return a * factor_a > b * factor_b ? a * factor_a : b * factor_b;
  }
};

}  // namespace

extern const Kernel extreme_kernel{Elementwise<Higher>::check, Elementwise<Higher>::run};

}  // namespace detail
}  // namespace edgedl
