// Any depthwise convolution, some neighbouring channels of a pixel at a time.
// Weights: [y tap, x tap, channel]. No scratch.
#pragma once

#include "conv_output.hpp"

namespace edgedl {
namespace detail {
namespace conv {

inline const char* check_depthwise(const Layer& layer) {
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(p.groups == p.channels && p.out_channels == p.channels && !has_fill(layer));
  return nullptr;
}

// The taps of a window, along one axis, that are not in the padding.
struct Taps {
  int first, count;
  int input;  // under the first

  Taps(const Axis& axis, int output) : first(0), count(axis.taps), input(axis.start(output)) {
    for (; count > 0 && input < 0; input += axis.dilation) ++first, --count;
    while (count > 0 && input + (count - 1) * axis.dilation >= axis.inputs) --count;
  }
};

// Addresses within a window. They are integers, since the last steps go past the ends.
struct Steps {
  uintptr_t start, step, row_step;
};

// The inputs under one pixel's window, and their weights, in the first channel.
struct Area {
  Steps input, weights;
  int rows, columns;
};

template <typename In, typename Sum, typename Weight, int Lanes>
EDGEDL_INLINE inline void multiply_area(const Area& area, int channel, const Block& block,
                                        const Output& output) {
  const auto* channels = channels_of<Sum>(block);
  Sum sums[1][Lanes];
  repeat<Lanes>([&](int lane) EDGEDL_INLINE { sums[0][lane].start(channels[lane].bias); });
  uintptr_t input_row = area.input.start + channel * sizeof(In);
  uintptr_t weight_row = area.weights.start + channel * sizeof(Weight);
  const uintptr_t input_step = area.input.step, weight_step = area.weights.step;
  const uintptr_t row_bytes = area.columns * weight_step;
  for (int rows = area.rows; rows > 0; --rows) {
    uintptr_t input = input_row, weights = weight_row;
    do {
      repeat<Lanes>([&](int lane) EDGEDL_INLINE {
        sums[0][lane].add(reinterpret_cast<const In*>(input)[lane] *
                          reinterpret_cast<const Weight*>(weights)[lane]);
      });
      pin(input += input_step);
      pin(weights += weight_step);
    } while (weights != weight_row + row_bytes);
    input_row += area.input.row_step;
    weight_row += area.weights.row_step;
  }
  output.write(sums, block, 0);
}

template <typename In, typename Sum, typename Weight, int Lanes>
EDGEDL_INNER_LOOP void multiply_pixel(const Area& area, Block block, const Output& output) {
  int channel = 0;
  const auto advance = [&](int lanes) EDGEDL_INLINE {
    channel += lanes;
    block.skip(lanes, sizeof(Channel<typename Sum::Total>));
  };
  for (; block.lanes >= Lanes; advance(Lanes)) {
    multiply_area<In, Sum, Weight, Lanes>(area, channel, block, output);
  }
  for (; block.lanes > 0; advance(1)) {
    multiply_area<In, Sum, Weight, 1>(area, channel, block, output);
  }
}

template <typename Sum, typename Weight, int Lanes>
void multiply_any_pixel(Type input, const Area& area, const Block& block, const Output& output) {
  if (input == Type::uint8) return multiply_pixel<uint8_t, Sum, Weight, Lanes>(area, block, output);
  if (input == Type::int8) return multiply_pixel<int8_t, Sum, Weight, Lanes>(area, block, output);
  multiply_pixel<int16_t, Sum, Weight, Lanes>(area, block, output);
}

using DepthwiseVariant = Variant<void(Type, const Area&, const Block&, const Output&)>;

struct Depthwise {
  static constexpr bool whole_blocks = false;

  static const char* check(const Layer& layer, const DepthwiseVariant&) {
    return check_depthwise(layer);
  }

  static void run(const Layer& layer, const DepthwiseVariant& variant) {
    const Params& p = layer.params<Params>();
    const Axis y = p.y(), x = p.x();
    const View input = layer.input();
    const Output output(layer);
    Block block = first_block(layer);
    block.lanes = p.channels;
    const size_t pixel_bytes = p.channels * size_of(input.type);
    const size_t tap_bytes = p.channels * size_of(variant.weight);
    const size_t row_bytes = x.inputs * pixel_bytes;
    Area area{{0, x.dilation * pixel_bytes, y.dilation * row_bytes},
              {0, tap_bytes, x.taps * tap_bytes},
              0,
              0};
    for (int row = 0; row < p.batch * y.outputs; ++row) {
      layer.keep_alive();
      const Taps rows(y, row % y.outputs);
      const uintptr_t inputs =
          uintptr_t(input.data) + (row / y.outputs * y.inputs + rows.input) * row_bytes;
      const uintptr_t weights = uintptr_t(block.weights) + rows.first * area.weights.row_step;
      for (int column = 0; column < x.outputs; ++column, block.index += p.channels) {
        const Taps columns(x, column);
        area.input.start = inputs + columns.input * pixel_bytes;
        area.weights.start = weights + columns.first * tap_bytes;
        area.columns = columns.count;
        area.rows = columns.count ? rows.count : 0;
        variant.loop(input.type, area, block, output);
      }
    }
  }
};

template <typename Sum, typename Weight, int Lanes>
constexpr DepthwiseVariant depthwise() {
  return {1, Lanes, type_of<Weight>(), type_of<typename Sum::Total>(),
          multiply_any_pixel<Sum, Weight, Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
