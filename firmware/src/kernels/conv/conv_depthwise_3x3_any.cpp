// 3x3 depthwise layers with 32-bit sums, of any types, rounding, fill and multiplier.
#include "conv_depthwise_3x3.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* run(const Layer& layer) {
  return run_3x3(
      layer, by_type(layer.input().type, slide_band<uint8_t, NarrowSum, false>,
                     slide_band<int8_t, NarrowSum, false>, slide_band<int16_t, NarrowSum, false>));
}

extern const Kernel conv_depthwise_3x3_any_kernel = {check_3x3<NarrowSum>, run};

}  // namespace detail
}  // namespace edgedl
