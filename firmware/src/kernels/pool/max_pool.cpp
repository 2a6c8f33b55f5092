// The highest value in each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {

extern const Kernel max_pool_kernel = pool_kernel<Highest, Unchanged>();

}  // namespace detail
}  // namespace edgedl
