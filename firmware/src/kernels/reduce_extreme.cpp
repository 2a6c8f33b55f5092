// The lowest values over any axes, or in variant 1 the highest.
#include "reduce.hpp"

namespace edgedl::detail {
namespace {

const char* run(const Layer& layer) {
  const bool highest = layer.params<Reduction>().variant != 0;
  const auto fold = with_quantized(layer.input().type, [=](auto zero) {
    return highest ? &fold_view<Highest<decltype(zero)>> : &fold_view<Lowest<decltype(zero)>>;
  });
  const auto choose = [=](int64_t total, int64_t part) {
    return (part > total) == highest ? part : total;
  };
  reduce(layer, fold, highest ? INT32_MIN : INT32_MAX, choose,
         [](int64_t total) { return static_cast<int32_t>(total); });
  return nullptr;
}

}  // namespace

extern const Kernel reduce_extreme_kernel{check_reduction, run};

}  // namespace edgedl::detail
