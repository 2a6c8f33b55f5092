// Means of windows that are too large or shift too far for 32 bits.
#include "pool.hpp"

namespace edgedl {
namespace detail {
namespace {

struct WideMean {
  int shift;
  Bounds bounds;
  Rounding rounding;
  int count = 1;

  static bool allows(const Layer&, int) { return true; }

  explicit WideMean(const Layer& layer)
      : shift(layer.output().exponent - layer.input().exponent),
        bounds(Bounds::of(layer.output().type)),
        rounding(layer.rounding()) {}

  WideMean over(int taps) const {
    WideMean mean = *this;
    mean.count = taps;
    return mean;
  }

  EDGEDL_OUT_OF_LINE int32_t operator()(int32_t sum) const {
    return bounds(count == 1 ? shift_round(sum, shift, rounding)
                             : divide_shift_round(sum, count, shift, rounding));
  }
};

}  // namespace

extern const Kernel average_pool_wide_kernel = pool_kernel<Sum, WideMean>();

}  // namespace detail
}  // namespace edgedl
