// Normalises rows. The constants are the scale and the bias; edgedl/ops/layer_norm.py explains.
#include <type_traits>

#include "reciprocal.hpp"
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

// The whole part of the root of a value from 2^60 up to 2^62. Newton's steps come from above: first
// in 32 bits, and then one for the lower half.
EDGEDL_INLINE inline uint32_t square_root(uint64_t value) {
  const auto top = static_cast<uint32_t>(value >> 30);
  uint32_t upper = (top >> 17) + (1 << 15);
  for (uint32_t other; (other = top / upper) < upper;) upper = (upper + other) / 2;
  const uint32_t rest = (top - upper * upper) << 14 | (static_cast<uint32_t>(value) << 2 >> 18);
  uint32_t root = (upper << 15) + rest / upper;
  while (uint64_t{root} * root > value) --root;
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
  return {sum, static_cast<int32_t>(reciprocal_of(square_root(spread)) >> 2), shift};
}

// What each row's scores meet.
struct Affine {
  const int32_t *scale, *bias;

  EDGEDL_INLINE int64_t next(int32_t score) {
    return int64_t{score} * *scale++ + int64_t{*bias++} * (1 << score_bits);
  }
};

Affine affine_of(const Layer& layer) {
  return {static_cast<const int32_t*>(layer.constant(0).data),
          static_cast<const int32_t*>(layer.constant(1).data)};
}

EDGEDL_OUT_OF_LINE void normalise_plainly(const Layer& layer, const Normaliser& row, int first,
                                          int length) {
  const View x = layer.input(), y = layer.output();
  const Rounding rounding = layer.rounding();
  Affine affine = affine_of(layer);
  for (int index = first; index < first + length; ++index) {
    const int64_t deviation = length * load(x, index) - row.sum;
    const auto score =
        static_cast<int32_t>(shift_round(deviation * row.factor, row.shift, rounding));
    store(y, index,
          Bounds::of(y.type)(
              shift_round(affine.next(score), layer.params<Params>().shift, rounding)));
  }
}

// With ties up, most layers need only the upper words of two products. A row of at most 2,048 has
// scores within 2^28, so that a deviation has room to move left until the shift is 32.
template <typename X, typename Y>
const char* normalise(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View input = layer.input(), output = layer.output();
  const Affine first = affine_of(layer);
  const int length = layer.constant(0).size, shift = clamp<int>(p.shift, 0, 64) - 32;
  const Bounds bounds = Bounds::of(output.type);
  const bool may_be_quick = layer.rounding() == Rounding::half_up && length <= 2048 &&
                            p.lift >= 0 && shift > 0 && shift < 31;
  for (int index = 0; index < input.size; index += length, layer.keep_alive()) {
    const X* x = static_cast<const X*>(input.data) + index;
    const Normaliser row = measure(p, x, length);
    if (!may_be_quick || uint32_t(row.shift) >= 32) {
      normalise_plainly(layer, row, index, length);
      continue;
    }
    const uint32_t step = uint32_t(length) << (31 - row.shift);
    const uint32_t start = static_cast<uint32_t>(row.sum) << (31 - row.shift);
    const int32_t factor = 2 * row.factor, half = 1 << shift >> 1;
    Affine affine = first;
    Y *y = static_cast<Y*>(output.data) + index, *const end = y + length;
    do {
      int32_t deviation = static_cast<int32_t>(*x++ * step - start);
      pin(deviation);
      const int64_t product = int64_t{deviation} * factor;
      int32_t score = static_cast<int32_t>(product >> 32) + (static_cast<uint32_t>(product) >> 31);
      pin(score);
      const auto upper = static_cast<int32_t>(affine.next(score) >> 32);
      *y = static_cast<Y>(bounded((upper + half) >> shift, bounds.low, bounds.high));
    } while (pin(++y), y != end);
  }
  return nullptr;
}

template <typename Y>
const char* normalise_to(const Layer& layer) {
  return by_type(layer.input().type, normalise<uint8_t, Y>, normalise<int8_t, Y>,
                 normalise<int16_t, Y>)(layer);
}

const char* run(const Layer& layer) {
  return by_width(layer.output().type, normalise_to<uint8_t>, normalise_to<int16_t>)(layer);
}

}  // namespace

extern const Kernel layer_norm_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
