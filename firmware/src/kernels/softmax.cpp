// exp(x) / sum(exp(x)) along an axis. The scratch holds a line's weights, or else some of them.
#include "exponential.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.scratch_bytes() >= sizeof(uint32_t));
  return check_exponential(layer);
}

// Stores the weights of `count` elements, and returns their total.
template <typename X>
EDGEDL_INNER_LOOP int64_t weigh(const Exponentials<X>& given, int first, int count,
                                uint32_t* weights) {
  const Exponentials<X> line = given;  // a copy, which no store can change
  int64_t total = 0;
  line.for_each(first, count, [&](uint32_t distance) EDGEDL_INLINE {
    total += * weights++ = line.weight(distance);
  });
  return total;
}

struct Shares {
  int shift, stride;
  Bounds bounds;
  Rounding rounding;
  uint32_t reciprocal;
};

template <typename Y>
void share_out(const Shares& shares, const uint32_t* weight, int count, void* output, int first) {
  const Shares s = shares;
  Y* y = static_cast<Y*>(output) + first;
  const uint32_t* const end = weight + count;
  if (s.rounding == Rounding::half_up && s.shift > 32 && s.shift < 63) {
    const int shift = s.shift - 32;  // only a product's upper word counts
    for (; weight != end; pin(++weight), y += s.stride) {
      int32_t share = static_cast<int32_t>(uint64_t{*weight} * s.reciprocal >> 32);
      share = (share + (1 << shift >> 1)) >> shift;
      if (EDGEDL_UNLIKELY(share > s.bounds.high)) pin(share = s.bounds.high);
      *y = static_cast<Y>(share);
    }
  }
  for (; weight != end; ++weight, y += s.stride) {
    *y =
        static_cast<Y>(s.bounds(shift_round(int64_t{*weight} * s.reciprocal, s.shift, s.rounding)));
  }
}

template <typename X>
void softmax(const Layer& layer) {
  const Lines lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), powers = layer.constant(0);
  uint32_t* const weights = static_cast<uint32_t*>(layer.scratch());
  const int room = static_cast<int>(layer.scratch_bytes() / sizeof *weights);
  const auto write = by_width(y.type, share_out<uint8_t>, share_out<int16_t>);
  Shares shares{61 + y.exponent, lines.inner, Bounds::of(y.type), layer.rounding(), 0};
  lines.for_each(layer, [&](int start) {
    const Exponentials<X> line(static_cast<const X*>(x.data) + start, lines, powers.data);
    int64_t total = 0;
    for (int first = 0; first < lines.length; first += room) {
      total += weigh(line, first, clamp<int>(lines.length - first, 1, room), weights);
    }
    shares.reciprocal = static_cast<uint32_t>((uint64_t{1} << 61) / total);
    for (int first = 0; first < lines.length; first += room) {
      const int count = clamp<int>(lines.length - first, 1, room);
      if (lines.length > room) weigh(line, first, count, weights);
      write(shares, weights, count, y.data, start + first * lines.inner);
    }
  });
}

const char* run(const Layer& layer) {
  by_type(layer.input().type, softmax<uint8_t>, softmax<int8_t>, softmax<int16_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel softmax_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
