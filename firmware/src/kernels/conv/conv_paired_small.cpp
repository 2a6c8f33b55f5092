// Skips zeros and pairs products, for 16 registers or for few output channels.
#include "conv_paired.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {paired<uint8_t, 16>(), paired<uint8_t, 8>()};

extern const Kernel conv_paired_small_kernel =
    kernel_of<Paired<16, 8>, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
