// The lowest value in each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {

extern const Kernel min_pool_kernel = pool_kernel<Lowest, Unchanged>();

}  // namespace detail
}  // namespace edgedl
