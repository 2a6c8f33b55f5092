// Converts to or from float32 and int32. Only a float32 output takes floating point.
#include <cmath>

#include "scaling.hpp"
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

void convert(const View& x, const View& y, int index, Bounds bounds, Rounding rounding) {
  const int shift = y.exponent - x.exponent;
  const float* reals = x.as<float>();
  const int32_t whole = reals ? 0 : is_quantized(x.type) ? load(x, index) : x.as<int32_t>()[index];
  if (y.type == Type::float32) {
    const float value = std::ldexp(reals ? reals[index] : static_cast<float>(whole), -shift);
    y.as<float>()[index] = clamp(value, from_bits(bounds.low), from_bits(bounds.high));
    return;
  }
  const int32_t value = bounds(reals ? round_real(reals[index], shift, rounding)
                                     : shift_round(whole, shift, rounding));
  if (y.type == Type::int32) {
    y.as<int32_t>()[index] = value;
  } else {
    store(y, index, value);
  }
}

const char* run(const Layer& layer) {
  const View x = layer.input(), y = layer.output();
  in_pieces(layer, y.size, [&](int first, int count) {
    for (int i = 0; i < count; ++i)
      convert(x, y, first + i, layer.params<Bounds>(), layer.rounding());
  });
  return nullptr;
}

}  // namespace

extern const Kernel convert_wide_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
