// The usual 3x3 depthwise layer: uint8 in, bytes out, and ties up.
#include "conv_depthwise_3x3.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* run(const Layer& layer) { return run_3x3(layer, slide_band<uint8_t, true>); }

extern const Kernel conv_depthwise_3x3_kernel = {check_3x3, run};

}  // namespace detail
}  // namespace edgedl
