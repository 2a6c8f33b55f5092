// The mean of each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  Pool pool;
  int32_t counts_pads;
};

// sum / taps / 2^shift, rounded and clamped. Sums are raised above zero, where division is a floor.
class Mean {
 public:
  static bool allows(int taps, int shift) {
    return taps <= 1 << 14 >> clamp(shift < 0 ? -shift : shift, 0, 15);
  }

  Mean(int taps, int shift, Bounds bounds, Rounding rounding)
      : lift_(shift < 0 ? -shift : 0),
        divisor_(taps << (shift + lift_)),
        raise_((1 << 30) / divisor_),
        offset_(raise_ * divisor_ + divisor_ / 2),
        to_even_(rounding == Rounding::half_even && divisor_ % 2 == 0),
        bounds_(bounds) {}

  int32_t operator()(int32_t sum) const {
    const uint32_t raised = (static_cast<uint32_t>(sum) << lift_) + offset_;
    int32_t mean = static_cast<int32_t>(raised / divisor_ - raise_);
    if (EDGEDL_UNLIKELY(to_even_)) pin(mean -= mean & (raised % divisor_ == 0));
    if (EDGEDL_UNLIKELY(mean < bounds_.low)) pin(mean = bounds_.low);
    if (EDGEDL_UNLIKELY(mean > bounds_.high)) pin(mean = bounds_.high);
    return mean;
  }

 private:
  int lift_;
  uint32_t divisor_, raise_, offset_;
  bool to_even_;
  Bounds bounds_;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && layer.params<Params>().pool.fits(layer));
  if (layer.scratch_bytes() == 0) return nullptr;
  const Pool& pool = layer.params<Params>().pool;
  const int shift = layer.output().exponent - layer.input().exponent;
  EDGEDL_REQUIRE(pool.fits_passes(layer, sizeof(int32_t)) &&
                 Mean::allows(pool.down.taps * pool.across.taps, shift));
  return nullptr;
}

int taps_with_pads(const Slide& slide, int window, int size) {
  return slide.within(window, -slide.before, size + slide.after).count;
}

// What a sum of these many rows and columns of the input is divided by.
EDGEDL_INLINE inline int divisor_of(const Params& p, const View& x, int rows, int columns, int row,
                                    int column) {
  const int taps = p.counts_pads ? taps_with_pads(p.pool.down, row, x.shape[1]) *
                                       taps_with_pads(p.pool.across, column, x.shape[2])
                                 : rows * columns;
  return taps ? taps : 1;
}

template <typename X>
void sum_down(const void* x, const Pass& pass, int32_t* line) {
  fold_pass<Sum<X>>(x, pass, line);
}

template <typename Y>
void pool_in_passes(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const auto sum = by_type(x.type, sum_down<uint8_t>, sum_down<int8_t>, sum_down<int16_t>);
  const int shift = y.exponent - x.exponent;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  int32_t* const line = static_cast<int32_t*>(layer.scratch());
  Y* out = static_cast<Y*>(y.data);
  p.pool.for_each_pass(
      layer, [&](const Pass& pass) { sum(x.data, pass, line); },
      [&](const Pass& pass, int rows, int row, int column) {
        const Mean mean(divisor_of(p, x, rows, pass.taps, row, column), shift, bounds, rounding);
        fold_pass<Sum<int32_t>>(line, pass, out, mean);
        out += pass.count;
      });
}

void pool_directly(const Layer& layer) {
  constexpr int block = 32;  // channels at a time
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int channels = x.shape[3], shift = y.exponent - x.exponent;
  const ViewFold sum = fold_for<Sum>(x.type);
  const int64_t magnitude = Bounds::of(x.type).magnitude();
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  int written = 0;
  p.pool.for_each(layer, [&](int first, const Window& window, int row, int column) {
    const int taps = divisor_of(p, x, window.rows, window.columns, row, column);
    for (int channel = 0; channel < channels; channel += block) {
      const int count = clamp(channels - channel, 1, block);
      int32_t values[block];
      sum(x, first + channel, window, count, values);
      divide_all(values, count, taps * magnitude, taps, shift, bounds, rounding);
      store_all(values, count, y, written);
      written += count;
    }
  });
}

const char* run(const Layer& layer) {
  const auto in_passes =
      by_width(layer.output().type, pool_in_passes<uint8_t>, pool_in_passes<int16_t>);
  (layer.scratch_bytes() != 0 ? in_passes : pool_directly)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel average_pool_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
