// Multiplies in 32 bits.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Mul {
  static int32_t apply(int32_t a, int32_t b, int32_t, int32_t) { return a * b; }
  static int64_t largest(int64_t a, int64_t b, int64_t, int64_t) { return a * b; }
};

}  // namespace

extern const Kernel mul_kernel{Elementwise<Mul>::check, Elementwise<Mul>::run};

}  // namespace detail
}  // namespace edgedl
