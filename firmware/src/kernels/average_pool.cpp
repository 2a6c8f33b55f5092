// The mean of each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  Pool pool;
  int32_t counts_pads;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && layer.params<Params>().pool.fits(layer));
  return nullptr;
}

int taps_with_pads(const Slide& slide, int window, int size) {
  return slide.within(window, -slide.before, size + slide.after).count;
}

const char* run(const Layer& layer) {
  constexpr int block = 32;  // channels at a time
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int channels = x.shape[3], shift = y.exponent - x.exponent;
  const ViewFold sum = fold_for<Sum>(x.type);
  const int64_t magnitude = Bounds::of(x.type).magnitude();
  int written = 0;
  p.pool.for_each(layer, [&](int first, const Window& window, int row, int column) {
    const int taps = p.counts_pads ? taps_with_pads(p.pool.down, row, x.shape[1]) *
                                         taps_with_pads(p.pool.across, column, x.shape[2])
                                   : window.rows * window.columns;
    for (int channel = 0; channel < channels; channel += block) {
      const int count = clamp(channels - channel, 1, block);
      int32_t values[block];
      sum(x, first + channel, window, count, values);
      divide_all(values, count, taps * magnitude, taps ? taps : 1, shift, Bounds::of(y.type),
                 layer.rounding());
      store_all(values, count, y, written);
      written += count;
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel average_pool_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
