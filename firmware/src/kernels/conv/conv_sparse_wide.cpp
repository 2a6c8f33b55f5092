// Skips zeros, with 64-bit sums.
#include "conv_sparse.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

constexpr SparseVariant variants[] = {sparse<WideSum, int16_t, 8>(), sparse<WideSum, int16_t, 4>()};

extern const Kernel conv_sparse_wide_kernel = kernel_of<AnySparse, decltype(variants), variants>();

}  // namespace detail
}  // namespace edgedl
