// x - log(sum(exp(x))) along an axis.
#include "exponential.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int64_t ln2 = 744261118;  // with 30 fraction bits
constexpr int guard_bits = 12;

// ln of a number of at least 1, both with 30 fraction bits. Squaring yields a bit of log2.
int64_t logarithm(int64_t mantissa) {
  int whole_part = 0;
  for (; mantissa >> (weight_bits + 1); mantissa >>= 1) ++whole_part;
  int64_t fraction = 0;
  for (int step = 0; step < weight_bits; ++step) {
    mantissa = mantissa * mantissa >> weight_bits;
    const int bit = static_cast<int>(mantissa >> (weight_bits + 1));
    mantissa >>= bit;
    fraction = 2 * fraction + bit;
  }
  return whole_part * ln2 + (fraction * ln2 >> weight_bits);
}

const char* run(const Layer& layer) {
  const int fine_exponent = layer.output().exponent - guard_bits;
  const int shift = fine_exponent - layer.input().exponent;
  const Rounding rounding = layer.rounding();
  map_exponentials(
      layer,
      [&](int64_t total) {
        return shift_round(logarithm(total), weight_bits + fine_exponent, rounding);
      },
      [&](const Exponentials& line, int64_t fine_logarithm, int index) {
        // Cut to what still saturates, so that the sum stays in range.
        const int64_t fine = shift_round(line.distance(index), shift, rounding) +
                             clamp<int64_t>(fine_logarithm, 0, int64_t{1} << 31);
        return shift_round(-fine, guard_bits, rounding);
      });
  return nullptr;
}

}  // namespace

extern const Kernel log_softmax_kernel{check_exponential, run};

}  // namespace detail
}  // namespace edgedl
