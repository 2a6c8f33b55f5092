// Adds or subtracts in 32 bits.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Add {
  static int32_t apply(int32_t a, int32_t b, int32_t factor_a, int32_t factor_b) {
    return a * factor_a + b * factor_b;
  }
  static int64_t largest(int64_t a, int64_t b, int64_t factor_a, int64_t factor_b) {
    return a * factor_a + b * factor_b;
  }
};

}  // namespace

extern const Kernel add_kernel{Elementwise<Add>::check, Elementwise<Add>::run};

}  // namespace detail
}  // namespace edgedl
