// Depthwise windows of any shape, with 64-bit sums.
#include "conv_depthwise.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr DepthwiseVariant variants[] = {depthwise<WideSum, int16_t, 8>(),
                                         depthwise<WideSum, int16_t, 4>()};

extern const Kernel conv_depthwise_wide_kernel =
    kernel_of<Depthwise, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
