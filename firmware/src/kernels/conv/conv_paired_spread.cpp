// Skips zeros and pairs products, with weights that take twice the flash and need no unpacking.
#include "conv_paired.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {paired<int16_t, 32>(), paired<int16_t, 16>()};

extern const Kernel conv_paired_spread_kernel =
    kernel_of<Paired<64, 32>, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
