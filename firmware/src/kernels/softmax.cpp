// exp(x) / sum(exp(x)) along an axis.
#include "exponential.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* run(const Layer& layer) {
  const int shift = 61 + layer.output().exponent;
  map_exponentials(
      layer, [](int64_t total) { return static_cast<uint32_t>((int64_t{1} << 61) / total); },
      [&](const Exponentials& line, uint32_t reciprocal, int index) {
        return shift_round(int64_t{line.weight(index)} * reciprocal, shift, layer.rounding());
      });
  return nullptr;
}

}  // namespace

extern const Kernel softmax_kernel{check_exponential, run};

}  // namespace detail
}  // namespace edgedl
