// Depthwise windows of any shape, with 32-bit sums.
#include "conv_depthwise.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr DepthwiseVariant variants[] = {depthwise<NarrowSum, int8_t, 8>(),
                                         depthwise<NarrowSum, int8_t, 4>()};

extern const Kernel conv_depthwise_kernel = kernel_of<Depthwise, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
