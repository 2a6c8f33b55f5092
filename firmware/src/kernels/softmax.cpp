// exp(x) / sum(exp(x)) along an axis. The scratch holds a line's weights, unless they are too many.
#include "exponential.hpp"
#include "reciprocal.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.scratch_bytes() >= sizeof(uint32_t));
  return check_exponential(layer);
}

// For ties up and a shift of over 32, only a product's upper word counts.
struct Share {
  int shift;  // beyond 32
  uint32_t high;

  explicit Share(const Layer& layer)
      : shift(29 + layer.output().exponent), high(Bounds::of(layer.output().type).high) {}

  bool serves(const Layer& layer) const {
    return layer.rounding() == Rounding::half_up && shift > 0 && shift < 31;
  }

  EDGEDL_INLINE int32_t operator()(uint32_t weight, uint32_t reciprocal) const {
    uint32_t share = (multiply_high(weight, reciprocal) + (1 << shift >> 1)) >> shift;
    if (EDGEDL_UNLIKELY(share > high)) pin(share = high);
    return share;
  }

  // For any rounding and shift.
  EDGEDL_OUT_OF_LINE int32_t exactly(uint32_t weight, uint32_t reciprocal,
                                     Rounding rounding) const {
    return Bounds{0,
                  int32_t(high)}(shift_round(int64_t{weight} * reciprocal, 32 + shift, rounding));
  }
};

template <typename Y>
EDGEDL_INLINE inline void share_out(const uint32_t* weight, const uint32_t* end,
                                    uint32_t reciprocal, const Share& share, Y* y, int stride) {
  do *y = static_cast<Y>(share(*weight, reciprocal));
  while (y += stride, pin(++weight), weight != end);
}

// For any line, by working its weights out again.
template <typename X>
EDGEDL_OUT_OF_LINE void share_out_again(const Layer& layer, int index, uint32_t reciprocal) {
  const Lines lines = layer.params<Lines>();
  const Exponentials<X> line(static_cast<const X*>(layer.input().data) + index, lines,
                             layer.constant(0).data);
  const View y = layer.output();
  const Share share(layer);
  const bool is_quick = share.serves(layer);
  line.for_each([&](X element) EDGEDL_INLINE {
    const uint32_t weight = line.weight(element);
    store(
        y, index,
        is_quick ? share(weight, reciprocal) : share.exactly(weight, reciprocal, layer.rounding()));
    index += lines.inner;
  });
}

template <typename X>
EDGEDL_INNER_LOOP const char* softmax(const Layer& layer) {
  const Lines lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), powers = layer.constant(0);
  const Share share(layer);
  const bool keeps =
      share.serves(layer) && layer.scratch_bytes() / sizeof(uint32_t) >= size_t(lines.length);
  uint32_t* const weights = static_cast<uint32_t*>(layer.scratch());
  lines.for_each(layer, [&](int start) EDGEDL_INLINE {
    const Exponentials<X> line(static_cast<const X*>(x.data) + start, lines, powers.data);
    Total total;
    uint32_t* end = weights;
    line.for_each([&](X element) EDGEDL_INLINE {
      total.add(*end = line.weight(element));
      end += keeps;
    });
    const uint32_t reciprocal = reciprocal_of(total.value());
    if (!keeps) return share_out_again<X>(layer, start, reciprocal);
    if (y.type == Type::int16)
      return share_out(weights, end, reciprocal, share, static_cast<int16_t*>(y.data) + start,
                       lines.inner);
    share_out(weights, end, reciprocal, share, static_cast<uint8_t*>(y.data) + start, lines.inner);
  });
  return nullptr;
}

const char* run(const Layer& layer) {
  return by_type(layer.input().type, softmax<uint8_t>, softmax<int8_t>, softmax<int16_t>)(layer);
}

}  // namespace

extern const Kernel softmax_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
