// Skips zeros and pairs products, for 16 registers or for few output channels.
#include "conv_paired.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {paired<16>(), paired<8>()};

extern const Kernel conv_paired_small_kernel =
    kernel_of<Sparse<uint8_t>, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
