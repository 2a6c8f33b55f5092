// 3x3 depthwise layers of int16, with 64-bit sums and ties up.
#include "conv_depthwise_3x3.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* check(const Layer& layer) {
  EDGEDL_TRY(check_3x3<WideSum>(layer));
  EDGEDL_CHECK_TYPE(layer.input(), Type::int16);
  return nullptr;
}

static const char* run(const Layer& layer) {
  return run_3x3(layer, slide_band<int16_t, WideSum, false>);
}

extern const Kernel conv_depthwise_3x3_wide_kernel = {check, run};

}  // namespace detail
}  // namespace edgedl
