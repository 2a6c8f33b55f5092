// Normalises rows. The constants are the scale and the bias; edgedl/ops/layer_norm.py explains.
#include <type_traits>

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

template <typename X>
EDGEDL_INNER_LOOP Normaliser measure(const Params& p, const X* x, int length) {
  int32_t narrow_sum = 0;
  typename std::conditional<sizeof(X) == 1, uint32_t, int64_t>::type all_squares = 0;
  for (const X* const end = x + length; x != end; pin(++x)) {
    narrow_sum += *x;
    all_squares += static_cast<uint32_t>(*x * *x);
  }
  const int64_t sum = narrow_sum, squares = all_squares;
  const int64_t variance = length * squares - sum * sum;
  int64_t spread =
      p.lift >= 0 ? variance << 2 * p.lift : variance >> clamp<int>(-2 * p.lift, 0, 63);
  int shift = 59 - p.lift - score_bits;
  for (spread += p.epsilon(); spread >> 60 == 0; spread <<= 2) --shift;
  return {sum, static_cast<int32_t>((int64_t{1} << 59) / square_root(spread)), shift};
}

// With ties up, most layers need only the upper words of two products. A row of at most 2,048 has
// scores within 2^28, so that a deviation has room to move left until the shift is 32.
bool needs_upper_words(const Layer& layer, const Normaliser& row, int length) {
  const Params& p = layer.params<Params>();
  return layer.rounding() == Rounding::half_up && length <= 2048 && p.lift >= 0 &&
         uint32_t(row.shift) < 32 && p.shift > 32 && p.shift < 63;
}

template <typename X, typename Y>
EDGEDL_INNER_LOOP void normalise(const Layer& layer, const Normaliser& row, const X* x, Y* y) {
  const int32_t *scale = layer.constant(0).as<int32_t>(), *bias = layer.constant(1).as<int32_t>();
  const int length = layer.constant(0).size, shift = layer.params<Params>().shift;
  const Bounds bounds = Bounds::of(layer.output().type);
  const auto scaled = [&](int32_t score) EDGEDL_INLINE {
    return int64_t{score} * *scale++ + int64_t{*bias++} * (1 << score_bits);
  };
  const X* const end = x + length;
  if (needs_upper_words(layer, row, length)) {
    const uint32_t step = uint32_t(length) << (31 - row.shift);
    const uint32_t start = static_cast<uint32_t>(row.sum) << (31 - row.shift);
    const int32_t factor = 2 * row.factor, half = 1 << (shift - 33);
    for (; x != end; pin(++x)) {
      int32_t deviation = static_cast<int32_t>(*x * step - start);
      pin(deviation);
      const int64_t product = int64_t{deviation} * factor;
      int32_t score = static_cast<int32_t>(product >> 32) + (static_cast<uint32_t>(product) >> 31);
      pin(score);
      const auto upper = static_cast<int32_t>(scaled(score) >> 32);
      *y++ = static_cast<Y>(bounded((upper + half) >> (shift - 32), bounds.low, bounds.high));
    }
  }
  const Rounding rounding = layer.rounding();
  for (; x != end; ++x) {
    const int64_t deviation = length * *x - row.sum;
    const auto score =
        static_cast<int32_t>(shift_round(deviation * row.factor, row.shift, rounding));
    *y++ = static_cast<Y>(bounds(shift_round(scaled(score), shift, rounding)));
  }
}

template <typename X>
void normalise_rows(const Layer& layer) {
  const View y = layer.output();
  const X* const x = static_cast<const X*>(layer.input().data);
  const int length = layer.constant(0).size;
  for (int first = 0; first < y.size; first += length) {
    const Normaliser row = measure(layer.params<Params>(), x + first, length);
    if (y.type == Type::int16) {
      normalise(layer, row, x + first, static_cast<int16_t*>(y.data) + first);
    } else {
      normalise(layer, row, x + first, static_cast<uint8_t*>(y.data) + first);
    }
    layer.keep_alive();
  }
}

const char* run(const Layer& layer) {
  by_type(layer.input().type, normalise_rows<uint8_t>, normalise_rows<int8_t>,
          normalise_rows<int16_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel layer_norm_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
