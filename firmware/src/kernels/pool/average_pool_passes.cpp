// The mean of each of windows that overlap.
#include "mean.hpp"
#include "passes.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_pool<Mean>(layer));
  return check_passes(layer, sizeof(int32_t));
}

template <typename X>
const char* run_on(const Layer& layer) {
  return by_width(layer.output().type, fold_in_passes<Sum<X>, Sum<int32_t>, uint8_t, Mean>,
                  fold_in_passes<Sum<X>, Sum<int32_t>, int16_t, Mean>)(layer);
}

const char* run(const Layer& layer) {
  return by_type(layer.input().type, run_on<uint8_t>, run_on<int8_t>, run_on<int16_t>)(layer);
}

}  // namespace

extern const Kernel average_pool_passes_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
