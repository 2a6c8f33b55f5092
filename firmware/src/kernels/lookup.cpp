// A function of an 8-bit value. A row of the table has its 256 results, from the lowest input up.
#include "table.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE((layer.takes(1, 1, 1, 0) || layer.takes(1, 1, 2, 0)) && maps_quantized(layer));
  const View x = layer.input(), y = layer.output(), table = layer.constant(0);
  EDGEDL_REQUIRE(size_of(x.type) == 1);
  EDGEDL_CHECK_SAME_SIZE(x, y);
  EDGEDL_CHECK_TYPE(table, y.type);
  return check_rows(layer, 1, 256);
}

template <typename X, typename Y>
void look_up(const Layer& layer) {
  const Y* at_zero =
      static_cast<const Y*>(layer.constant(0).data) - (std::numeric_limits<X>::min)();
  map_by_rows<X, Y>(layer, 1, [=](int x, int row) { return at_zero[row + x]; });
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
