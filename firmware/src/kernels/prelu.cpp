// PRelu in 32 bits. `one` is a slope of 1, at the exponent of the slopes b.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

struct PRelu {
  static int32_t apply(int32_t a, int32_t b, int32_t one, int32_t) { return a * (a < 0 ? b : one); }
  static int64_t largest(int64_t a, int64_t b, int64_t one, int64_t) {
    return a * (b > one ? b : one);
  }
};

}  // namespace

extern const Kernel prelu_kernel{Elementwise<PRelu>::check, Elementwise<PRelu>::run};

}  // namespace detail
}  // namespace edgedl
