// The mean of each window, or its sum if that counts one tap.
#include "mean.hpp"
#include "pool.hpp"

namespace edgedl {
namespace detail {

extern const Kernel average_pool_kernel = pool_kernel<Sum, Mean>();

}  // namespace detail
}  // namespace edgedl
