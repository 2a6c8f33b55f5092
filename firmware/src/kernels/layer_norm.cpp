// Normalises rows. The constants are the scale and the bias; edgedl/ops/layer_norm.py explains.
#include "scaling.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int score_bits = 22;

struct Params {
  int32_t lift;
  int32_t epsilon_high;  // in units of 2^31
  int32_t epsilon_low;
  int32_t shift;

  int64_t epsilon() const { return epsilon_high * (int64_t{1} << 31) + epsilon_low; }
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, sizeof(Params)) && maps_quantized(layer));
  const Params& p = layer.params<Params>();
  const View x = layer.input(), scale = layer.constant(0), bias = layer.constant(1);
  EDGEDL_CHECK_TYPE(scale, Type::int32);
  EDGEDL_CHECK_TYPE(bias, Type::int32);
  EDGEDL_CHECK_SAME_SIZE(scale, bias);
  EDGEDL_REQUIRE(scale.size <= 1 << 16 && x.size % scale.size == 0);
  EDGEDL_CHECK_SAME_SIZE(x, layer.output());
  EDGEDL_REQUIRE(p.lift > -1024 && p.lift <= 30 && p.epsilon() > 0 &&
                 p.epsilon() <= int64_t{1} << 61);
  const int64_t largest_sum = int64_t{scale.size} * Bounds::of(x.type).magnitude();
  EDGEDL_REQUIRE(largest_sum * largest_sum >> clamp<int>(61 - 2 * p.lift, 0, 63) == 0);
  return nullptr;
}

// The whole part of the root of a value below 2^62.
uint32_t square_root(uint64_t value) {
  uint32_t root = 0;
  for (uint32_t bit = 1 << 30; bit != 0; bit >>= 1) {
    if (uint64_t{root | bit} * (root | bit) <= value) root |= bit;
  }
  return root;
}

// The score of x is (length * x - sum) * factor / 2^shift.
struct Normaliser {
  int64_t sum;
  int32_t factor;
  int shift;
};

Normaliser measure(const Params& p, const View& x, int first, int length) {
  int64_t sum = 0, squares = 0;
  for (int i = 0; i < length; ++i) {
    const int32_t value = load(x, first + i);
    sum += value;
    squares += value * value;
  }
  const int64_t variance = length * squares - sum * sum;
  int64_t spread =
      p.lift >= 0 ? variance << 2 * p.lift : variance >> clamp<int>(-2 * p.lift, 0, 63);
  int shift = 59 - p.lift - score_bits;
  for (spread += p.epsilon(); spread >> 60 == 0; spread <<= 2) --shift;
  return {sum, static_cast<int32_t>((int64_t{1} << 59) / square_root(spread)), shift};
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int32_t *scale = layer.constant(0).as<int32_t>(), *bias = layer.constant(1).as<int32_t>();
  const int length = layer.constant(0).size;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  for (int first = 0; first < x.size; first += length) {
    const Normaliser row = measure(p, x, first, length);
    for (int i = 0; i < length; ++i) {
      const int64_t deviation = length * load(x, first + i) - row.sum;
      const auto score =
          static_cast<int32_t>(shift_round(deviation * row.factor, row.shift, rounding));
      const int64_t value = int64_t{score} * scale[i] + int64_t{bias[i]} * (1 << score_bits);
      store(y, first + i, bounds(shift_round(value, p.shift, rounding)));
    }
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel layer_norm_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
