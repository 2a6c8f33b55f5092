// The lowest values over any axes, or in variant 1 the highest.
#include "reduce.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* run(const Layer& layer) {
  const bool highest = layer.params<Reduction>().variant != 0;
  const Type type = layer.input().type;
  const ViewFold fold = highest ? fold_for<Highest>(type) : fold_for<Lowest>(type);
  if (is_short(layer.params<Reduction>())) {
    reduce_short(layer, fold, [](int32_t*, int) {});
    return nullptr;
  }
  const auto choose = [=](int64_t total, int64_t part) {
    return (part > total) == highest ? part : total;
  };
  reduce(layer, fold, highest ? INT32_MIN : INT32_MAX, choose,
         [](int64_t total) { return static_cast<int32_t>(total); });
  return nullptr;
}

}  // namespace

extern const Kernel reduce_extreme_kernel{check_reduction, run};

}  // namespace detail
}  // namespace edgedl
