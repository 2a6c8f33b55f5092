// 3x3 depthwise layers of any types and either rounding.
#include "conv_depthwise_3x3.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* run(const Layer& layer) {
  return run_3x3(layer, by_type(layer.input().type, slide_band<uint8_t, false>,
                                slide_band<int8_t, false>, slide_band<int16_t, false>));
}

extern const Kernel conv_depthwise_3x3_any_kernel = {check_3x3, run};

}  // namespace detail
}  // namespace edgedl
