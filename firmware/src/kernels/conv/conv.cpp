// Any convolution, plainly, with 64-bit sums. It takes the layers that faster kernels decline.
#include "conv.hpp"

namespace edgedl {
namespace detail {
namespace {

// weights [out_channels][taps_y][taps_x][channels / groups], bias int64 [out_channels],
// shifts int8 [out_channels][sum to output, residual to sum], fill [channels].
enum Constant { weights, bias, shifts, fill, constant_count };

const char* check(const Layer& layer) {
  const int inputs = clamp(layer.input_count(), 1, 2);
  EDGEDL_REQUIRE(layer.takes(inputs, 1, constant_count, sizeof(Geometry)));
  const Geometry& g = layer.params<Geometry>();
  EDGEDL_TRY(check_geometry(layer, g));
  const View w = layer.constant(weights), b = layer.constant(bias), f = layer.constant(fill);
  EDGEDL_REQUIRE(is_quantized(w.type));
  EDGEDL_REQUIRE(is_product(w.size, g.out_channels, g.taps_y, g.taps_x, g.channels / g.groups));
  EDGEDL_CHECK_TYPE(b, Type::int64);
  EDGEDL_REQUIRE(b.size == g.out_channels);
  EDGEDL_REQUIRE(layer.constant(shifts).size == 2 * g.out_channels);
  EDGEDL_REQUIRE(is_quantized(f.type) && f.size == g.channels);
  return nullptr;
}

// Unsigned, so that a forged image wraps around instead of overflowing.
uint64_t window_sum(const Geometry& g, const View& x, const View& w, const View& padding, int image,
                    int top, int left, int channel) {
  const int depth = g.channels / g.groups;
  const int first = channel / (g.out_channels / g.groups) * depth;
  int weight = channel * g.taps_y * g.taps_x * depth;
  uint64_t sum = 0;
  for (int tap_y = 0; tap_y < g.taps_y; ++tap_y) {
    for (int tap_x = 0; tap_x < g.taps_x; ++tap_x) {
      const int row = top + tap_y * g.dilation_y, column = left + tap_x * g.dilation_x;
      const bool inside = row >= 0 && row < g.height && column >= 0 && column < g.width;
      const int pixel = inside ? ((image * g.height + row) * g.width + column) * g.channels : 0;
      for (int c = first; c < first + depth; ++c) {
        sum += load(inside ? x : padding, pixel + c) * load(w, weight++);
      }
    }
  }
  return sum;
}

const char* run(const Layer& layer) {
  const Geometry& g = layer.params<Geometry>();
  const View x = layer.input(), y = layer.output(), residual = layer.input(layer.input_count() - 1);
  const View w = layer.constant(weights), padding = layer.constant(fill);
  const int64_t* biases = layer.constant(bias).as<int64_t>();
  const int8_t* shift_pairs = static_cast<const int8_t*>(layer.constant(shifts).data);
  int index = 0;
  for (int row = 0; row < g.batch * g.out_height; ++row) {
    layer.keep_alive();
    const int top = row % g.out_height * g.stride_y - g.pad_top;
    for (int column = 0; column < g.out_width; ++column) {
      const int left = column * g.stride_x - g.pad_left;
      for (int channel = 0; channel < g.out_channels; ++channel, ++index) {
        uint64_t sum = window_sum(g, x, w, padding, row / g.out_height, top, left, channel);
        sum += biases[channel];
        int shift = shift_pairs[2 * channel];
        if (layer.input_count() == 2) {
          const int raise = clamp<int>(shift_pairs[2 * channel + 1], -61, 61);
          const int lift = raise < 0 ? -raise : 0;
          sum = (sum << lift) + (static_cast<uint64_t>(load(residual, index)) << (raise + lift));
          shift += lift;
        }
        const int64_t bounded = clamp<int64_t>(sum, INT64_MIN / 4, INT64_MAX / 4);
        const int64_t value = shift_round(bounded, shift, layer.rounding());
        store(y, index, static_cast<int32_t>(clamp<int64_t>(value, g.low, g.high)));
      }
    }
  }
  return nullptr;
}

}  // namespace

extern const Kernel conv_kernel = {check, run};

}  // namespace detail
}  // namespace edgedl
