// Log-mel spectra in 32-bit arithmetic. edgedl/ops/log_mel.py explains it.
#include "bands.hpp"
#include "fft.hpp"
#include "kernels/logarithm.hpp"
#include "kernels/scaling.hpp"

namespace edgedl {
namespace detail {
namespace {

using fft::Circle;
using fft::high_word;
using fft::Point;

constexpr int gain_bits = 20, window_bits = 30, sample_bits = 28, sum_bits = 29, max_size = 4096;
constexpr int32_t nothing = -(1 << 20);  // the exponent of 0

enum Edges : int32_t { zeros, reflected, symmetric };

// mantissa * 2^exponent
struct Number {
  uint32_t mantissa;
  int32_t exponent;

  // With 31 bits.
  static Number of(uint64_t value, int exponent) {
    if (value == 0) return {0, nothing};
    const int excess = bit_length(value) - 31;
    return {static_cast<uint32_t>(excess > 0 ? value >> excess : value << -excess),
            exponent + excess};
  }

  uint32_t at(int higher) const { return mantissa >> clamp<int>(higher - exponent, 0, 31); }
};

// After those of the bank, the constant is the Circle. The scratch holds two sets of points, with
// one to spare in each.
struct Params {
  int32_t hop, lead, remove_mean, peak, power, scale, edges;
  int32_t preemphasis;  // times 2^30
  Number offset;
  int32_t unit;  // times 2^24
  Bounds bounds;
};

// An even size takes a transform of half that, on pairs of samples.
int points_for(int size) { return size % 2 ? size : size / 2; }

Circle circle_of(const Layer& layer) {
  return {static_cast<const Point*>(layer.constant(3).data), layer.constant(3).size / 2};
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 4, sizeof(Params)) && layer.constant(3).type == Type::int32);
  const Params& p = layer.params<Params>();
  const Circle circle = circle_of(layer);
  EDGEDL_REQUIRE(circle.size >= 2 && circle.size <= max_size && circle.is_within_radius());
  EDGEDL_TRY(check_bank(layer, circle.size, gain_bits));
  EDGEDL_REQUIRE(layer.scratch_bytes() >= 2 * (points_for(circle.size) + 1) * sizeof(Point));
  const View y = layer.output(), window = layer.constant(0);
  EDGEDL_REQUIRE(y.type == Type::int16 && window.type == Type::int32);
  const int samples = layer.input().size;
  EDGEDL_REQUIRE(p.hop > 0 && p.lead < samples && p.lead > -samples);
  EDGEDL_REQUIRE(int64_t{p.hop} * (y.shape[0] - 1) + window.size - p.lead - samples < samples);
  EDGEDL_REQUIRE((p.power == 1 || p.power == 2) && p.scale >= -128 && p.scale <= 128);
  EDGEDL_REQUIRE(p.preemphasis >= 0 && p.preemphasis <= 1 << 30);
  EDGEDL_REQUIRE(p.offset.exponent >= nothing && p.offset.exponent <= 128);
  EDGEDL_REQUIRE(p.unit >= 0 && p.unit <= 1 << 28);
  for (int i = 0; i < window.size; ++i) {
    const int32_t weight = window.as<int32_t>()[i];
    EDGEDL_REQUIRE(weight >= -(1 << window_bits) && weight <= 1 << window_bits);
  }
  return nullptr;
}

int32_t peak_of(const View& x) {
  int32_t peak = 1;
  for (const int16_t *sample = x.as<int16_t>(), *end = sample + x.size; sample != end; ++sample) {
    if (*sample > peak || -*sample > peak) peak = *sample < 0 ? -*sample : *sample;
  }
  return peak;
}

EDGEDL_INNER_LOOP void read_frame(const View& x, int start, int length, int32_t edges,
                                  int32_t factor, int32_t* frame) {
  const int16_t* samples = x.as<int16_t>();
  const int end = start + length, last = x.size - 1, repeats = edges == symmetric;
  int i = start;
  for (; i < end && i < 0; ++i) *frame++ = edges == zeros ? 0 : samples[-i - repeats] * factor;
  for (const int stop = end < x.size ? end : x.size; i < stop; ++i) *frame++ = samples[i] * factor;
  for (; i < end; ++i) *frame++ = edges == zeros ? 0 : samples[2 * last - i + repeats] * factor;
}

void remove_mean(int32_t* frame, int length) {
  int64_t sum = 0;
  for (int i = 0; i < length; ++i) sum += frame[i];
  const auto mean = static_cast<int32_t>(sum / length);
  for (int i = 0; i < length; ++i) frame[i] -= mean;
}

void emphasise(int32_t* frame, int length, int32_t share) {
  int32_t earlier = frame[0];
  for (int i = 0; i < length; ++i) {
    const int32_t sample = frame[i];
    frame[i] = sample - 4 * high_word(earlier, share);
    earlier = sample;
  }
}

// Leaves the frame as large as its FFT allows, and returns its exponent.
EDGEDL_INNER_LOOP int weigh(int32_t* frame, const int32_t* window, int length) {
  uint64_t sum = 0;
  for (int i = 0; i < length; ++i) {
    const int32_t value = frame[i] = high_word(frame[i], window[i]);
    sum += static_cast<uint32_t>(value < 0 ? -value : value);
  }
  const int excess = bit_length(sum) - sum_bits;
  if (excess > 0) {
    for (int i = 0; i < length; ++i) frame[i] >>= excess;
  } else {
    for (int i = 0; i < length; ++i) frame[i] *= 1 << -excess;
  }
  return excess + 15 - sample_bits + 32 - window_bits;
}

inline uint64_t power_of(Point x) {
  return int64_t{x.real} * x.real + int64_t{x.imaginary} * x.imaginary;
}

// The powers of twice the spectrum of a frame, which is in the first set of points.
EDGEDL_INNER_LOOP uint64_t* find_powers(Point* scratch, Circle circle) {
  const int points = points_for(circle.size), half = circle.size / 2;
  if (circle.size % 2) {
    const int32_t* frame = reinterpret_cast<const int32_t*>(scratch);
    for (int i = points - 1; i >= 0; --i) scratch[i] = {frame[i], 0};
  }
  Point* const spare = scratch + points + 1;
  Point* const x = fft::transform(scratch, spare, points, circle);
  uint64_t* powers = reinterpret_cast<uint64_t*>(x == spare ? scratch : spare);
  if (circle.size % 2) {
    for (int bin = 0; bin <= half; ++bin) powers[bin] = power_of(x[bin] + x[bin]);
    return powers;
  }
  x[half] = x[0];
  for (int bin = 0; bin <= half / 2; ++bin) {
    const Point own = x[bin], mirrored = x[half - bin];
    const Point even{own.real + mirrored.real, own.imaginary - mirrored.imaginary};
    const Point odd =
        circle.turned({own.imaginary + mirrored.imaginary, mirrored.real - own.real}, bin);
    powers[half - bin] = power_of(even - odd);
    powers[bin] = power_of(even + odd);
  }
  return powers;
}

// The sum takes up to 96 bits.
EDGEDL_INNER_LOOP Number band_sum(const uint64_t* levels, const uint32_t* gains, int count,
                                  int exponent) {
  uint64_t low = 0, high = 0;
  for (int i = 0; i < count; ++i) {
    low += (levels[i] & 0xffffffff) * gains[i];
    high += (levels[i] >> 32) * gains[i];
  }
  high += low >> 32;
  return high >> 31 ? Number::of(high, exponent + 32)
                    : Number::of(high << 32 | (low & 0xffffffff), exponent);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output(), window = layer.constant(0);
  const auto* spans = static_cast<const Bins*>(layer.constant(1).data);
  const Circle circle = circle_of(layer);
  const int32_t factor = (1 << sample_bits) / (p.peak ? peak_of(x) : 1 << 15);
  int32_t* const frame = static_cast<int32_t*>(layer.scratch());
  int16_t* result = y.as<int16_t>();
  int bins_used = 0;
  for (const Bins* span = spans; span != spans + y.shape[1]; ++span) {
    if (span->first + span->count > bins_used) bins_used = span->first + span->count;
  }
  for (int index = 0; index < y.shape[0]; ++index) {
    read_frame(x, index * p.hop - p.lead, window.size, p.edges, factor, frame);
    if (p.remove_mean) remove_mean(frame, window.size);
    if (p.preemphasis) emphasise(frame, window.size, p.preemphasis);
    const int exponent = p.power * (weigh(frame, window.as<int32_t>(), window.size) - 1);
    std::memset(frame + window.size, 0, (circle.size - window.size) * sizeof *frame);
    uint64_t* levels = find_powers(static_cast<Point*>(layer.scratch()), circle);

    const auto* gains = static_cast<const uint32_t*>(layer.constant(2).data);
    if (p.power == 1) {
      for (int bin = 0; bin < bins_used; ++bin) levels[bin] = square_root(levels[bin]);
    }
    for (const Bins* span = spans; span != spans + y.shape[1]; gains += span++->count) {
      const Number sum = band_sum(levels + span->first, gains, span->count, exponent + p.scale);
      const int top = sum.exponent > p.offset.exponent ? sum.exponent : p.offset.exponent;
      const uint32_t total = sum.at(top) + p.offset.at(top);
      const int64_t octaves = fixed_log::logarithm(total != 0 ? total : 1, top);
      *result++ = static_cast<int16_t>(p.bounds(
          shift_round(octaves * p.unit, 2 * fixed_log::bits + y.exponent, layer.rounding())));
    }
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel log_mel_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
