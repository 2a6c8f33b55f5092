// The mean of each window.
#include "pool.hpp"

namespace edgedl::detail {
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
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int channels = x.shape[3], shift = y.exponent - x.exponent;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  int written = 0;
  p.pool.for_each(layer, [&](int first, const Window& window, int row, int column) {
    const int taps = p.counts_pads ? taps_with_pads(p.pool.down, row, x.shape[1]) *
                                         taps_with_pads(p.pool.across, column, x.shape[2])
                                   : window.rows * window.columns;
    for (int channel = 0; channel < channels; channel += lanes) {
      const int count = clamp(channels - channel, 1, lanes);
      int32_t sums[lanes];
      with_quantized(x.type, [&](auto zero) {
        using T = decltype(zero);
        fold_windows<Sum<T>>(static_cast<const T*>(x.data) + first + channel, window, count, sums);
      });
      for (int lane = 0; lane < count; ++lane) {
        store(y, written++,
              bounds(divide_shift_round(sums[lane], taps ? taps : 1, shift, rounding)));
      }
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel average_pool_kernel{check, run};

}  // namespace edgedl::detail
