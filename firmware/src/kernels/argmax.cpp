// The index of the highest value along an axis.
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  Lines lines;
  int32_t last_wins;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)));
  const Lines& lines = layer.params<Params>().lines;
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(is_quantized(x.type) && lines.cover(x));
  EDGEDL_CHECK_TYPE(y, Type::int32);
  EDGEDL_REQUIRE(y.size == lines.outer * lines.inner);
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params p = layer.params<Params>();
  const View x = layer.input();
  int32_t* y = layer.output().as<int32_t>();
  p.lines.for_each(layer, [&](int first) {
    int32_t best = 0, highest = load(x, first);
    for (int i = 1; i < p.lines.length; ++i) {
      const int32_t value = load(x, first + i * p.lines.inner);
      if (value > highest || (value == highest && p.last_wins)) {
        best = i;
        highest = value;
      }
    }
    *y++ = best;
  });
  return nullptr;
}

}  // namespace

extern const Kernel argmax_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
