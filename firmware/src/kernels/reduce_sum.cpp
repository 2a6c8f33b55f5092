// Sums over any axes, or in variant 1 the means.
#include "reduce.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* run(const Layer& layer) {
  const View x = layer.input(), y = layer.output();
  const bool is_mean = layer.params<Reduction>().variant != 0;
  const int shift = y.exponent - x.exponent, terms = x.size / y.size;
  const Bounds bounds = Bounds::of(y.type);
  if (is_short(layer.params<Reduction>())) {
    const int64_t largest = terms * Bounds::of(x.type).magnitude();
    reduce_short(layer, fold_for<Sum>(x.type), [&](int32_t* sums, int count) {
      divide_all(sums, count, largest, is_mean ? terms : 1, shift, bounds, layer.rounding());
    });
    return nullptr;
  }
  const auto add = [](int64_t total, int64_t part) { return total + part; };
  reduce(layer, fold_for<Sum>(x.type), 0, add, [&](int64_t total) {
    return bounds(is_mean ? divide_shift_round(total, terms, shift, layer.rounding())
                          : shift_round(total, shift, layer.rounding()));
  });
  return nullptr;
}

}  // namespace

extern const Kernel reduce_sum_kernel{check_reduction, run};

}  // namespace detail
}  // namespace edgedl
