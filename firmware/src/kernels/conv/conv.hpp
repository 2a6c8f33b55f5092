// What all convolution kernels share. A dense layer is a convolution with a 1x1 window.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {

// The input is [batch][height][width][channels], the output and any residual
// [batch][out_height][out_width][out_channels].
struct Geometry {
  int32_t batch, height, width, channels;
  int32_t out_height, out_width, out_channels;
  int32_t taps_y, taps_x, stride_y, stride_x, dilation_y, dilation_x, pad_top, pad_left;
  int32_t groups;
  int32_t low, high;  // bounds of the output
};

// Holds the inputs and the output to the geometry, and keeps every coordinate within an int.
inline const char* check_geometry(const Layer& layer, const Geometry& g) {
  const View x = layer.input(), y = layer.output(), last = layer.input(layer.input_count() - 1);
  EDGEDL_REQUIRE(is_quantized(x.type) && is_quantized(y.type) && is_quantized(last.type));
  EDGEDL_REQUIRE(is_product(x.size, g.batch, g.height, g.width, g.channels));
  EDGEDL_REQUIRE(is_product(y.size, g.batch, g.out_height, g.out_width, g.out_channels));
  EDGEDL_REQUIRE(layer.input_count() == 1 || last.size == y.size);
  EDGEDL_REQUIRE(g.groups > 0 && g.channels % g.groups == 0 && g.out_channels % g.groups == 0);
  const auto in_reach = [](int32_t count, int32_t step) {
    return count > 0 && step > 0 && int64_t{count} * step <= 2 * max_elements;
  };
  EDGEDL_REQUIRE(in_reach(g.out_height, g.stride_y) && in_reach(g.out_width, g.stride_x));
  EDGEDL_REQUIRE(in_reach(g.taps_y, g.dilation_y) && in_reach(g.taps_x, g.dilation_x));
  EDGEDL_REQUIRE(uint32_t(g.pad_top) < max_elements && uint32_t(g.pad_left) < max_elements);
  return nullptr;
}

}  // namespace detail
}  // namespace edgedl
