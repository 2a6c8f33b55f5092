// 3x3 depthwise layers of any types and either rounding.
#include "conv_depthwise_3x3.hpp"

namespace edgedl::detail {

using namespace conv;

static const char* run(const Layer& layer) {
  return with_quantized(layer.input().type, [&](auto zero) {
    return run_3x3(layer, slide_band<decltype(zero), false>);
  });
}

extern const Kernel conv_depthwise_3x3_any_kernel = {check_3x3, run};

}  // namespace edgedl::detail
