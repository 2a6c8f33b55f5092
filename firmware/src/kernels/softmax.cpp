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

struct Job {
  View x, y;
  Lines lines;
  const void* powers;
  uint32_t* weights;
  int room;  // for weights
  Rounding rounding;
};

// For ties up and a shift of over 32, where only a product's upper word counts.
template <typename Y>
EDGEDL_INNER_LOOP void share_out_quickly(const Job& job, uint32_t reciprocal, int shift, int first,
                                         int count) {
  const int32_t high = Bounds::of(job.y.type).high, stride = job.lines.inner;
  const uint32_t *weight = job.weights, *const end = weight + count;
  for (Y* y = static_cast<Y*>(job.y.data) + first; weight != end; pin(++weight), y += stride) {
    int32_t share = static_cast<int32_t>(uint64_t{*weight} * reciprocal >> 32);
    share = (share + (1 << shift >> 1)) >> shift;
    if (EDGEDL_UNLIKELY(share > high)) pin(share = high);
    *y = static_cast<Y>(share);
  }
}

EDGEDL_OUT_OF_LINE void share_out(const Job& job, uint32_t reciprocal, int first, int count) {
  const int shift = 61 + job.y.exponent;
  if (job.rounding == Rounding::half_up && shift > 32 && shift < 63) {
    const auto quickly =
        by_width(job.y.type, share_out_quickly<uint8_t>, share_out_quickly<int16_t>);
    return quickly(job, reciprocal, shift - 32, first, count);
  }
  for (int i = 0; i < count; ++i) {
    const int64_t share = shift_round(int64_t{job.weights[i]} * reciprocal, shift, job.rounding);
    store(job.y, first + i * job.lines.inner, Bounds::of(job.y.type)(share));
  }
}

template <typename X>
void softmax(const Job& job, int start) {
  const Exponentials<X> line(static_cast<const X*>(job.x.data) + start, job.lines, job.powers);
  const int length = job.lines.length, room = job.room;
  int64_t total = 0;
  for (int first = 0; first < length; first += room) {
    total += weigh(line, first, clamp(length - first, 1, room), job.weights);
  }
  const auto reciprocal = static_cast<uint32_t>((int64_t{1} << 61) / total);
  for (int first = 0; first < length; first += room) {
    const int count = clamp(length - first, 1, room);
    if (length > room) weigh(line, first, count, job.weights);
    share_out(job, reciprocal, start + first * job.lines.inner, count);
  }
}

const char* run(const Layer& layer) {
  const Job job{layer.input(),
                layer.output(),
                layer.params<Lines>(),
                layer.constant(0).data,
                static_cast<uint32_t*>(layer.scratch()),
                static_cast<int>(layer.scratch_bytes() / sizeof(uint32_t)),
                layer.rounding()};
  const auto typed = by_type(job.x.type, softmax<uint8_t>, softmax<int8_t>, softmax<int16_t>);
  job.lines.for_each(layer, [&](int start) { typed(job, start); });
  return nullptr;
}

}  // namespace

extern const Kernel softmax_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
