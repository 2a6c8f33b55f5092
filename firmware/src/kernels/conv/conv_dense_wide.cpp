// Dense layers whose inputs and weights are int16, with 64-bit sums.
#include "conv_dense.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* check(const Layer& layer) {
  EDGEDL_TRY(check_dense<WideSum>(layer));
  EDGEDL_CHECK_TYPE(layer.input(), Type::int16);
  EDGEDL_CHECK_TYPE(layer.constant(weights_constant), Type::int16);
  return nullptr;
}

extern const Kernel conv_dense_wide_kernel = {check, DenseLoop<int16_t, WideSum, int16_t>::run};

}  // namespace detail
}  // namespace edgedl
