// The highest value in each of windows that overlap.
#include "passes.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_pool<Unchanged>(layer));
  return check_passes(layer, size_of(layer.input().type));
}

template <typename T>
const char* run_on(const Layer& layer) {
  return fold_in_passes<Highest<T>, Highest<T>, T, Unchanged>(layer);
}

const char* run(const Layer& layer) {
  return by_type(layer.input().type, run_on<uint8_t>, run_on<int8_t>, run_on<int16_t>)(layer);
}

}  // namespace

extern const Kernel max_pool_passes_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
