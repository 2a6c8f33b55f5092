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
  Total total;
  line.for_each(first, count, [&](uint32_t distance) EDGEDL_INLINE {
    *weights = line.weight(distance);
    total.add(*weights++);
  });
  return total.value();
}

// 2^61 / total, for a total of at least 2^30. The chips divide 64 bits in a long library call, so
// this takes Newton's steps from a quotient of 32 bits. They never go too far.
EDGEDL_INLINE inline uint32_t reciprocal_of(uint64_t total) {
  uint32_t quotient = total >> 46 ? 1 : UINT32_MAX / (static_cast<uint32_t>(total >> 15) + 1) << 14;
  for (uint64_t rest; (rest = (uint64_t{1} << 61) - quotient * total) >= total;) {
    const auto step = static_cast<uint32_t>(uint64_t{quotient} * uint32_t(rest >> 29) >> 32);
    quotient += step + (step == 0);
  }
  return quotient;
}

struct Job {
  View x, y;
  Lines lines;
  const void* powers;
  uint32_t* weights;
  int room;  // for weights
  int shift;
  Bounds bounds;
  Rounding rounding;
  void (*share_out)(const Job&, uint32_t reciprocal, int first, int count);
};

// For ties up and a shift of over 32, where only a product's upper word counts.
template <typename Y>
EDGEDL_INNER_LOOP void share_out_quickly(const Job& job, uint32_t reciprocal, int first,
                                         int count) {
  const int32_t high = job.bounds.high, stride = job.lines.inner, shift = job.shift - 32;
  const uint32_t *weight = job.weights, *const end = weight + count;
  Y* y = static_cast<Y*>(job.y.data) + first;
  do {
    int32_t share = static_cast<int32_t>(uint64_t{*weight} * reciprocal >> 32);
    share = (share + (1 << shift >> 1)) >> shift;
    if (EDGEDL_UNLIKELY(share > high)) pin(share = high);
    *y = static_cast<Y>(share);
    y += stride;
  } while (pin(++weight), weight != end);
}

void share_out(const Job& job, uint32_t reciprocal, int first, int count) {
  for (int i = 0; i < count; ++i) {
    const int64_t share =
        shift_round(int64_t{job.weights[i]} * reciprocal, job.shift, job.rounding);
    store(job.y, first + i * job.lines.inner, job.bounds(share));
  }
}

template <typename X>
void softmax(const Job& job, int start) {
  const Exponentials<X> line(static_cast<const X*>(job.x.data) + start, job.lines, job.powers);
  const int length = job.lines.length, room = job.room;
  // The first weights come last, and so are still there when the total is known.
  int64_t total = 0;
  int first = (length - 1) / room * room, count = length - first;
  for (;; first -= room, count = room) {
    total += weigh(line, first, count, job.weights);
    if (first == 0) break;
  }
  const uint32_t reciprocal = reciprocal_of(total);
  for (;;) {
    job.share_out(job, reciprocal, start + first * job.lines.inner, count);
    if ((first += count) == length) return;
    count = clamp(length - first, 1, room);
    weigh(line, first, count, job.weights);
  }
}

const char* run(const Layer& layer) {
  const View y = layer.output();
  const int shift = 61 + y.exponent;
  const bool is_quick = layer.rounding() == Rounding::half_up && shift > 32 && shift < 63;
  const auto quickly = by_width(y.type, share_out_quickly<uint8_t>, share_out_quickly<int16_t>);
  const Job job{layer.input(),
                y,
                layer.params<Lines>(),
                layer.constant(0).data,
                static_cast<uint32_t*>(layer.scratch()),
                static_cast<int>(layer.scratch_bytes() / sizeof(uint32_t)),
                shift,
                Bounds::of(y.type),
                layer.rounding(),
                is_quick ? quickly : share_out};
  const auto typed = by_type(job.x.type, softmax<uint8_t>, softmax<int8_t>, softmax<int16_t>);
  job.lines.for_each(layer, [&](int start) { typed(job, start); });
  return nullptr;
}

}  // namespace

extern const Kernel softmax_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
