// Skips zeros, with 32-bit sums.
#include "conv_sparse.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {sparse<NarrowSum, int8_t, 16>(),
                                      sparse<NarrowSum, int8_t, 8>()};

extern const Kernel conv_sparse_kernel = kernel_of<AnySparse, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
