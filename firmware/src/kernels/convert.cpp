// Converts between quantized types and exponents, and clamps.
#include "requantize.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Bounds)));
  EDGEDL_REQUIRE(maps_quantized(layer));
  EDGEDL_CHECK_SAME_SIZE(layer.input(), layer.output());
  return nullptr;
}

const char* run(const Layer& layer) {
  const View y = layer.output();
  const Requantizer convert(layer.input(), y, layer.params<Bounds>(), layer.rounding());
  in_pieces(layer, y.size, [&](int first, int count) { convert(first, first, count); });
  return nullptr;
}

}  // namespace

extern const Kernel convert_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
