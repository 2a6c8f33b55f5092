// The usual 3x3 depthwise layer: uint8 in, bytes out, ties up, padding of zeros and no multiplier.
#include "conv_depthwise_3x3.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* check(const Layer& layer) {
  EDGEDL_TRY(check_3x3<NarrowSum>(layer));
  EDGEDL_REQUIRE(layer.params<Params>().out_channels == layer.params<Params>().channels);
  return nullptr;
}

static const char* run(const Layer& layer) {
  return run_3x3(layer, slide_band<uint8_t, NarrowSum, true>);
}

extern const Kernel conv_depthwise_3x3_kernel = {check, run};

}  // namespace detail
}  // namespace edgedl
