// Skips zeros, and gets two products out of each multiply.
#include "conv_paired.hpp"

namespace edgedl::detail {

using namespace conv;

constexpr SparseVariant variants[] = {paired<32>, paired<16>, paired<8>};

extern const Kernel conv_paired_kernel = kernel_of<Sparse, variants>;

}  // namespace edgedl::detail
