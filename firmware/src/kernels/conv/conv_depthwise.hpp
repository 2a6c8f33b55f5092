// Any depthwise convolution, some neighbouring channels of a pixel at a time.
// Weights: [y tap, x tap, channel]. Scratch: a Tap for each tap.
#pragma once

#include "conv_output.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// Distances in bytes, from the window's corner and from the first weight. They may wrap around.
struct Tap {
  uintptr_t input, weight;
};

constexpr size_t most_tap_bytes = 16;  // as on a PC

// One pixel's window. Taps in a padding of zeros are left out.
struct Area {
  uintptr_t corner;
  const Tap *begin, *end;
};

template <typename In, typename Weight, int Count, typename Sum, int Lanes>
EDGEDL_INLINE inline void add_taps(Sum (&sums)[Lanes], const Tap* taps, uintptr_t corner,
                                   uintptr_t first_weight) {
  const In* inputs[Count];
  const Weight* weights[Count];
  repeat<Count>([&](int i) EDGEDL_INLINE {
    pin(inputs[i] = reinterpret_cast<const In*>(corner + taps[i].input));
    pin(weights[i] = reinterpret_cast<const Weight*>(first_weight + taps[i].weight));
  });
  repeat<Lanes>([&](int lane) EDGEDL_INLINE {
    sums[lane].add(sum_of<Count>([&](int i) EDGEDL_INLINE {
      int32_t product = inputs[i][lane] * weights[i][lane];
      pin(product);
      return product;
    }));
  });
}

template <typename In, typename Sum, typename Weight, int Lanes>
EDGEDL_INLINE inline void multiply_area(const Area& area, int channel, const Block& block,
                                        const Output& output) {
  Sum sums[1][Lanes];
  repeat<Lanes>([&](int i) EDGEDL_INLINE { sums[0][i].start(channels_of<Sum>(block)[i]); });
  const uintptr_t corner = area.corner + channel * sizeof(In);
  const uintptr_t weights = uintptr_t(block.weights) + channel * sizeof(Weight);
  const Tap *tap = area.begin, *const end = area.end;
  if ((end - tap) & 1) add_taps<In, Weight, 1>(sums[0], tap++, corner, weights);
  for (; tap != end; pin(tap += 2)) add_taps<In, Weight, 2>(sums[0], tap, corner, weights);
  output.write<true>(sums, block, 0);
}

template <typename In, typename Sum, typename Weight, int Lanes>
EDGEDL_INNER_LOOP void multiply_pixel(const Area& area, const Block& first, const Output& output) {
  Block block = first;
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
    const Params& p = layer.params<Params>();
    EDGEDL_REQUIRE(layer.scratch_bytes() / most_tap_bytes >= size_t(p.taps_y * p.taps_x));
    EDGEDL_REQUIRE(p.groups == p.channels && p.out_channels == p.channels);
    return check_fill(layer);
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
    const uintptr_t fill = has_extra(layer) ? uintptr_t(layer.constant(extra_constant).data) : 0;
    Tap* const taps = static_cast<Tap*>(layer.scratch());
    Area area{0, taps, taps};
    const auto list_taps = [&](int top, int left) {
      Tap* tap = taps;
      uintptr_t weight = 0;
      for (int ky = 0, down = 0; ky < y.taps; ++ky, down += y.dilation) {
        for (int kx = 0, across = 0; kx < x.taps; ++kx, across += x.dilation, weight += tap_bytes) {
          if (y.holds(top + down) && x.holds(left + across)) {
            *tap++ = {down * row_bytes + across * pixel_bytes, weight};
          } else if (fill) {
            *tap++ = {fill - area.corner, weight};
          }
        }
      }
      area.end = tap;
    };
    for (int row = 0; row < p.batch * y.outputs; ++row) {
      layer.keep_alive();
      const int top = y.start(row % y.outputs);
      const uintptr_t start =
          uintptr_t(input.data) + (row / y.outputs * y.inputs + top) * row_bytes;
      // A row's windows that are clear of the sides have the same taps, unless some read the fill.
      const bool may_share = !fill || y.holds_window(top);
      bool was_shared = false;
      for (int column = 0; column < x.outputs; ++column, block.index += p.channels) {
        const int left = x.start(column);
        area.corner = start + left * pixel_bytes;
        const bool is_shared = may_share && x.holds_window(left);
        if (!(is_shared && was_shared)) list_taps(top, left);
        was_shared = is_shared;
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
