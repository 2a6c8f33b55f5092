// A function of an 8-bit value. The constant holds its 256 results, from the lowest input up.
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 1, 0) && maps_quantized(layer));
  const View x = layer.input(), y = layer.output(), table = layer.constant(0);
  EDGEDL_REQUIRE(size_of(x.type) == 1);
  EDGEDL_CHECK_SAME_SIZE(x, y);
  EDGEDL_CHECK_TYPE(table, y.type);
  EDGEDL_REQUIRE(table.size == 256);
  return nullptr;
}

template <typename X, typename Y>
void look_up(const Layer& layer) {
  const X* x = static_cast<const X*>(layer.input().data);
  const Y* at_zero =
      static_cast<const Y*>(layer.constant(0).data) - (std::numeric_limits<X>::min)();
  Y* y = static_cast<Y*>(layer.output().data);
  in_pieces(layer, layer.output().size, [=](int first, int count) {
    for (int i = first; i < first + count; ++i) y[i] = at_zero[x[i]];
  });
}

const char* run(const Layer& layer) {
  const Type y = layer.output().type;
  const auto from_int8 = by_width(y, look_up<int8_t, uint8_t>, look_up<int8_t, int16_t>);
  const auto from_uint8 = by_width(y, look_up<uint8_t, uint8_t>, look_up<uint8_t, int16_t>);
  (layer.input().type == Type::int8 ? from_int8 : from_uint8)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel lookup_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
