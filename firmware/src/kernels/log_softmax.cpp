// x - log(sum(exp(x))) along an axis.
#include "exponential.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int64_t ln2 = 744261118;  // with 30 fraction bits
constexpr int guard_bits = 12;

// A total of weights, as mantissa * 2^octaves. The mantissa is from 1 up to 2, with 30 fraction
// bits.
struct Normalised {
  uint32_t mantissa;
  int octaves = 0;

  EDGEDL_INLINE explicit Normalised(uint64_t total) {
    for (; EDGEDL_UNLIKELY(total >> 32 != 0); total >>= 2) octaves += 2;
    mantissa = static_cast<uint32_t>(total);
    if (mantissa >> 31) mantissa >>= 1, ++octaves;
  }
};

// With 30 fraction bits. Squaring yields a bit of log2.
EDGEDL_INNER_LOOP int64_t logarithm(Normalised total) {
  // The mantissa is doubled, so that the upper word of its square is the next one.
  uint32_t doubled = 2 * total.mantissa, fraction = 0;
  repeat<weight_bits>([&](int step) EDGEDL_INLINE {
    uint32_t square = multiply_high(doubled, doubled);
    pin(square);
    if (square >> (weight_bits + 1)) pin(square >>= 1), fraction |= 1 << (weight_bits - 1 - step);
    pin(doubled = 2 * square);
  });
  return total.octaves * ln2 + (fraction * ln2 >> weight_bits);
}

// The same with 26 fraction bits, give or take `error`. That bound was checked for every mantissa.
struct Estimate {
  static constexpr int bits = 26;
  int32_t value, error;

  EDGEDL_INLINE explicit Estimate(Normalised total) {
    // Of ln(1 + f) / f, in powers of -f, with 31 fraction bits.
    static const uint32_t table[] = {29795229,  140854110,  318459229, 503681983,
                                     710763955, 1073439017, 2147480585};
    const uint32_t* terms = table;
    pin(terms);  // a load is shorter than making a constant
    const uint32_t f = total.mantissa << 2;
    uint32_t sum = terms[0];
    repeat<6>([&](int i) EDGEDL_INLINE { sum = terms[i + 1] - multiply_high(sum, f); });
    value = total.octaves * int32_t((ln2 + 8) >> 4) + (multiply_high(sum, f) >> 5);
    error = 2 + total.octaves + (f >> 25);
  }
};

// For ties up and usual exponents: output = (start + element * 2^lift) >> guard_bits. The elements
// lie whole `grains` apart, so it is enough to know which grain the logarithm falls in.
class Grains {
 public:
  Grains(const Layer& layer, int element_bits)
      : lift(layer.input().exponent - layer.output().exponent + guard_bits),
        grain_(smaller(lift, guard_bits - 1)) {
    const int unit = Estimate::bits + layer.output().exponent - guard_bits;
    serve = layer.rounding() == Rounding::half_up && lift >= 0 && lift + element_bits < 30 &&
            unit > 0 && unit + grain_ < 29;
    if (!serve) return;
    shift_ = unit + grain_;
    offset_ = (1 << shift_) - (1 << unit >> 1);
  }

  EDGEDL_INLINE int32_t start(Normalised total, int32_t highest) const {
    const Estimate estimate(total);
    const int32_t middle = estimate.value + offset_;
    int32_t grains = (middle - estimate.error) >> shift_;
    if (EDGEDL_UNLIKELY(grains != (middle + estimate.error) >> shift_)) {
      grains =
          (static_cast<int32_t>(logarithm(total) >> (weight_bits - Estimate::bits)) + offset_) >>
          shift_;
    }
    return (1 << guard_bits >> 1) - (grains << grain_) - highest * (1 << lift);
  }

  bool serve;
  const int lift;

 private:
  const int grain_;
  int shift_ = 0;
  int32_t offset_ = 0;
};

template <typename X, typename Y>
EDGEDL_INLINE inline void write(const Exponentials<X>& line, int32_t start, int lift, int32_t low,
                                Y* y, int stride) {
  line.for_each([&](X element) EDGEDL_INLINE {
    int32_t value = (start + element * (1 << lift)) >> guard_bits;
    if (EDGEDL_UNLIKELY(value < low)) pin(value = low);
    *y = static_cast<Y>(value);
    y += stride;
  });
}

template <typename X>
EDGEDL_OUT_OF_LINE void write_plainly(const Layer& layer, int index, Normalised total) {
  const Lines& lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output();
  const Exponentials<X> line(static_cast<const X*>(x.data) + index, lines, nullptr);
  const int fine_exponent = y.exponent - guard_bits;
  const Rounding rounding = layer.rounding();
  // Cut to what still saturates, so that the sum stays in range.
  const int64_t fine_logarithm = clamp<int64_t>(
      shift_round(logarithm(total), weight_bits + fine_exponent, rounding), 0, int64_t{1} << 31);
  line.for_each([&](X element) {
    const uint16_t distance = static_cast<uint16_t>(line.highest() - element);
    const int64_t fine =
        shift_round(distance, fine_exponent - x.exponent, rounding) + fine_logarithm;
    store(y, index, Bounds::of(y.type)(shift_round(-fine, guard_bits, rounding)));
    index += lines.inner;
  });
}

template <typename X>
EDGEDL_INNER_LOOP const char* log_softmax(const Layer& layer) {
  const Lines lines = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), powers = layer.constant(0);
  const Grains grains(layer, 8 * sizeof(X));
  const int32_t low = Bounds::of(y.type).low;
  lines.for_each(layer, [&](int index) EDGEDL_INLINE {
    const Exponentials<X> line(static_cast<const X*>(x.data) + index, lines, powers.data);
    Total sum;
    line.for_each([&](X element) EDGEDL_INLINE { sum.add(line.weight(element)); });
    const Normalised total(sum.value());
    if (!grains.serve) return write_plainly<X>(layer, index, total);
    const int32_t start = grains.start(total, line.highest());
    if (y.type == Type::int16)
      return write(line, start, grains.lift, low, static_cast<int16_t*>(y.data) + index,
                   lines.inner);
    write(line, start, grains.lift, low, static_cast<uint8_t*>(y.data) + index, lines.inner);
  });
  return nullptr;
}

const char* run(const Layer& layer) {
  return by_type(layer.input().type, log_softmax<uint8_t>, log_softmax<int8_t>,
                 log_softmax<int16_t>)(layer);
}

}  // namespace

extern const Kernel log_softmax_kernel{check_exponential, run};

}  // namespace detail
}  // namespace edgedl
