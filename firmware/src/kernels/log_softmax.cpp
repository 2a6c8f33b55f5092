// x - log(sum(exp(x))) along an axis.
#include "exponential.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int64_t ln2 = 744261118;  // with 30 fraction bits
constexpr int guard_bits = 12;

// ln of a number of at least 1, both with 30 fraction bits. Squaring yields a bit of log2.
EDGEDL_INNER_LOOP int64_t logarithm(int64_t number) {
  int whole_part = 0;
  for (auto above = static_cast<uint32_t>(number >> (weight_bits + 1)); above; above >>= 1)
    ++whole_part;
  // The mantissa is doubled, so that the upper word of its square is the next one.
  uint32_t doubled = 2 * static_cast<uint32_t>(number >> whole_part), fraction = 0;
  repeat<weight_bits>([&](int step) EDGEDL_INLINE {
    auto square = static_cast<uint32_t>(uint64_t{doubled} * doubled >> 32);
    pin(square);
    if (square >> (weight_bits + 1)) pin(square >>= 1), fraction |= 1 << (weight_bits - 1 - step);
    pin(doubled = 2 * square);
  });
  return whole_part * ln2 + (fraction * ln2 >> weight_bits);
}

template <typename X>
EDGEDL_INNER_LOOP int64_t total_of(const Exponentials<X>& given, int length) {
  const Exponentials<X> line = given;
  Total total;
  line.for_each(0, length,
                [&](uint32_t distance) EDGEDL_INLINE { total.add(line.weight(distance)); });
  return total.value();
}

template <typename X, typename Y>
EDGEDL_INNER_LOOP void write_narrowly(const Exponentials<X>& given, const Lines& lines,
                                      uint32_t logarithm, int lift, const Narrowing& narrowing,
                                      void* output, int first) {
  const Exponentials<X> line = given;  // copies, which no store can change
  const Narrowing narrow = narrowing;
  const int stride = lines.inner;
  Y* y = static_cast<Y*>(output) + first;
  line.for_each(0, lines.length, [&](uint32_t distance) EDGEDL_INLINE {
    *y = static_cast<Y>(narrow(static_cast<int32_t>(-logarithm - (distance << lift))));
    y += stride;
  });
}

template <typename X>
void log_softmax(const Layer& layer) {
  constexpr int narrow_bits = Narrowing::bits - 1;  // for each of the two terms
  const Lines lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), powers = layer.constant(0);
  const int fine_exponent = y.exponent - guard_bits, shift = fine_exponent - x.exponent;
  const bool lifts_narrowly = shift <= 0 && shift >= int(8 * sizeof(X)) - narrow_bits;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  const Narrowing narrow(guard_bits, bounds, rounding);
  lines.for_each(layer, [=](int index) {
    const Exponentials<X> line(static_cast<const X*>(x.data) + index, lines, powers.data);
    // Cut to what still saturates, so that the sum stays in range.
    const int64_t fine_logarithm = clamp<int64_t>(
        shift_round(logarithm(total_of(line, lines.length)), weight_bits + fine_exponent, rounding),
        0, int64_t{1} << 31);
    if (lifts_narrowly && fine_logarithm >> narrow_bits == 0) {
      const auto write = by_width(y.type, write_narrowly<X, uint8_t>, write_narrowly<X, int16_t>);
      return write(line, lines, static_cast<uint32_t>(fine_logarithm), -shift, narrow, y.data,
                   index);
    }
    line.for_each(0, lines.length, [&](uint16_t distance) {
      const int64_t fine = shift_round(distance, shift, rounding) + fine_logarithm;
      store(y, index, bounds(shift_round(-fine, guard_bits, rounding)));
      index += lines.inner;
    });
  });
}

const char* run(const Layer& layer) {
  by_type(layer.input().type, log_softmax<uint8_t>, log_softmax<int8_t>,
          log_softmax<int16_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel log_softmax_kernel{check_exponential, run};

}  // namespace detail
}  // namespace edgedl
