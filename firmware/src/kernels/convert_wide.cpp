// Converts to or from float32 and int32. Only a float32 output takes floating point.
#include <cmath>

#include "carry.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

// The bounds are floats' bits if the output is float32.
const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Bounds)));
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(x.type != Type::int64 && y.type != Type::int64);
  EDGEDL_CHECK_SAME_SIZE(x, y);
  return nullptr;
}

float from_bits(int32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

void to_floats(const Layer& layer, int index, int end) {
  const View x = layer.input(), y = layer.output();
  const Bounds bounds = layer.params<Bounds>();
  for (; index != end; ++index) {
    const float real =
        x.type == Type::float32 ? x.as<float>()[index] : static_cast<float>(load_carried(x, index));
    y.as<float>()[index] = clamp(std::ldexp(real, x.exponent - y.exponent), from_bits(bounds.low),
                                 from_bits(bounds.high));
  }
}

template <bool usual, Type from = Type::int32, Type to = Type::int32>
EDGEDL_INNER_LOOP void to_integers(const Layer& layer, int index, int end) {
  const View x = typed_if(usual, layer.input(), from), y = typed_if(usual, layer.output(), to);
  const Bounds bounds = layer.params<Bounds>();
  const int shift = y.exponent - x.exponent;
  const Shifter shifted(shift, layer.rounding());
  for (; index != end; ++index) {
    const int32_t whole = x.type == Type::float32
                              ? saturated(round_real(static_cast<const float*>(x.data)[index],
                                                     shift, layer.rounding()))
                              : shifted(load_carried(x, index));
    const int32_t value = bounded(whole, bounds.low, bounds.high);
    if (y.type == Type::int32) {
      static_cast<int32_t*>(y.data)[index] = value;
    } else {
      store(y, index, value);
    }
  }
}

const char* run(const Layer& layer) {
  const Type from = layer.input().type, to = layer.output().type;
  auto convert = to == Type::float32 ? to_floats : to_integers<false>;
  if (from == Type::int16 && to == Type::int32)
    convert = to_integers<true, Type::int16, Type::int32>;
  if (from == Type::int32 && to == Type::int16)
    convert = to_integers<true, Type::int32, Type::int16>;
  in_pieces(layer, layer.output().size,
            [&](int first, int count) { convert(layer, first, first + count); });
  return nullptr;
}

}  // namespace

extern const Kernel convert_wide_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
