// log2 of weighted sums along an axis. edgedl/ops/log_sum.py explains it.
#include "logarithm.hpp"
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

using namespace fixed_log;

constexpr int32_t no_term = -(1 << 20);
constexpr int32_t exp2_minus_one[] = {31632, 150539, 936783, 4029089, 11629170};

enum Reading : int32_t { squares, floats, logarithms };

// The constants are the factors, and a Row for each result along the axis.
struct Params {
  int32_t reading;
  Lines lines;
};

struct Row {
  int32_t start;
  int32_t exponent;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.input_count() > 0 && layer.takes(layer.input_count(), 1, 2, sizeof(Params)));
  const Params& p = layer.params<Params>();
  const View y = layer.output(), factors = layer.constant(0), rows = layer.constant(1);
  EDGEDL_CHECK_TYPE(factors, Type::int16);
  EDGEDL_CHECK_TYPE(rows, Type::int32);
  const int results = rows.size / 2;
  const Lines written{p.lines.outer, results, p.lines.inner};
  EDGEDL_REQUIRE(is_quantized(y.type) && written.cover(y));
  const int width = factors.size / results;
  EDGEDL_REQUIRE(int64_t{width} * layer.input_count() <= 1 << 17);
  for (int i = 0; i < layer.input_count(); ++i) {
    const View x = layer.input(i);
    EDGEDL_REQUIRE(p.lines.cover(x) && x.exponent > -512 && x.exponent < 512);
    EDGEDL_REQUIRE(p.reading == floats ? x.type == Type::float32 : is_quantized(x.type));
    EDGEDL_REQUIRE(p.reading == squares || p.reading == floats ||
                   (x.exponent >= -bits && x.exponent <= 0));
  }
  for (int i = 0; i < results; ++i) {
    const Row row = static_cast<const Row*>(rows.data)[i];
    EDGEDL_REQUIRE(row.start >= 0 && row.start <= p.lines.length - width);
    EDGEDL_REQUIRE(row.exponent > -512 && row.exponent < 512);
  }
  return nullptr;
}

// mantissa * 2^exponent
struct Term {
  int32_t mantissa;
  int32_t exponent;
};

Term square(const View& x, int index) {
  const int32_t value = load(x, index);
  return {value * value, 2 * x.exponent};
}

Term from_float(const View& x, int index) {
  constexpr int32_t hidden_bit = 1 << 23, infinity = 0xff << 23;
  int32_t word;
  std::memcpy(&word, x.as<float>() + index, sizeof word);
  if (word < hidden_bit || word > infinity) return {0, 0};  // negative, denormal or NaN
  if (word == infinity) --word;
  return {(word & (hidden_bit - 1)) | hidden_bit, (word >> 23) - 150 + x.exponent};
}

Term from_logarithm(const View& x, int index) {
  const int32_t value = load(x, index), whole = value >> -x.exponent;
  const int32_t fraction = (value & ((1 << -x.exponent) - 1)) << (bits + x.exponent);
  return {one + polynomial(exp2_minus_one, fraction), whole - bits};
}

// The terms of one result lie `stride` apart in each input.
struct Window {
  const int16_t* factors;
  int width, first, stride;

  // Calls body(factor, term) unless their product is 0.
  template <Term (*read)(const View&, int), typename Body>
  void for_each(const Layer& layer, Body&& body) const {
    for (int input = 0; input < layer.input_count(); ++input) {
      const View x = layer.input(input);
      for (int i = 0; i < width; ++i) {
        if (factors[i] <= 0) continue;
        const Term term = read(x, first + i * stride);
        if (term.mantissa != 0) body(factors[i], term);
      }
    }
  }
};

template <Term (*read)(const View&, int)>
int32_t log_sum(const Layer& layer, const Window& window, int32_t exponent) {
  int32_t top = no_term;
  window.for_each<read>(layer, [&](int32_t, Term term) {
    if (term.exponent > top) top = term.exponent;
  });
  uint64_t total = 0;
  window.for_each<read>(layer, [&](int32_t factor, Term term) {
    const int64_t product = int64_t{factor} * term.mantissa;
    total += term.exponent == top ? product : product >> clamp<int>(top - term.exponent, 0, 63);
  });
  return logarithm(total != 0 ? total : 1, top + exponent);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View y = layer.output(), factors = layer.constant(0);
  const Row* rows = static_cast<const Row*>(layer.constant(1).data);
  const int results = layer.constant(1).size / 2, width = factors.size / results;
  const auto sum = p.reading == squares  ? log_sum<square>
                   : p.reading == floats ? log_sum<from_float>
                                         : log_sum<from_logarithm>;
  const Bounds bounds = Bounds::of(y.type);
  int written = 0;
  for (int block = 0; block < p.lines.outer; ++block) {
    for (int row = 0; row < results; ++row) {
      const int first = (block * p.lines.length + rows[row].start) * p.lines.inner;
      for (int line = 0; line < p.lines.inner; ++line) {
        const Window window{factors.as<int16_t>() + row * width, width, first + line,
                            p.lines.inner};
        const int32_t result = sum(layer, window, rows[row].exponent);
        store(y, written++, bounds(shift_round(result, bits + y.exponent, layer.rounding())));
      }
      layer.keep_alive();
    }
  }
  return nullptr;
}

}  // namespace

extern const Kernel log_sum_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
