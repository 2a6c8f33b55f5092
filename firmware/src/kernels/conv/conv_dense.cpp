// Dense layers with 32-bit sums.
#include "conv_dense.hpp"

namespace edgedl {
namespace detail {

using namespace conv;

static const char* run(const Layer& layer) {
  return by_type(layer.input().type, DenseLoop<uint8_t, NarrowSum, int8_t>::run,
                 DenseLoop<int8_t, NarrowSum, int8_t>::run,
                 DenseLoop<int16_t, NarrowSum, int8_t>::run)(layer);
}

extern const Kernel conv_dense_kernel = {check_dense<NarrowSum>, run};

}  // namespace detail
}  // namespace edgedl
