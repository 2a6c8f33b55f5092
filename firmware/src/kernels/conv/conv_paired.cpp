// Skips zeros and pairs products, in blocks that need 32 registers.
#include "conv_paired.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {paired<uint8_t, 32>()};

extern const Kernel conv_paired_kernel = kernel_of<Paired<32>, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
