// Any convolution, as a product of windows and weights, a tile of pixels by lanes at a time.
// Weights: [group, block, x tap, y tap, channel, lane]. Scratch: the strip.
#pragma once

#include "conv_output.hpp"
#include "conv_strip.hpp"

namespace edgedl {
namespace detail {
namespace conv {

using TileVariant = Variant<void(const Strip&, const Block&, const Output&)>;

struct Tiled {
  static constexpr bool whole_blocks = true;

  static const char* check(const Layer& layer, const TileVariant&) {
    EDGEDL_REQUIRE(Strip::fits(layer));
    return check_fill(layer);
  }

  static void run(const Layer& layer, const TileVariant& variant) {
    const Params& p = layer.params<Params>();
    const Output output(layer);
    const Block start = first_block(layer);
    const int pixels = p.batch * p.out_height * p.out_width;
    const int lanes = p.out_channels / p.groups,
              group_size = (lanes + p.lanes - 1) / p.lanes * p.lanes;
    Strip strip(layer);
    for (int first = 0; first < pixels; first += strip.pixels()) {
      layer.keep_alive();
      Block block = start;
      for (int group = 0; group < p.groups; ++group) {
        strip.stage(first, smaller(p.strip_pixels, pixels - first), group);
        block.lanes = lanes;
        block.index = first * p.out_channels + group * block.lanes;
        variant.loop(strip, block, output);
        block.weights += group_size * strip.depth() * size_of(variant.weight);
        block.channels += group_size * 2 * size_of(variant.total);
      }
    }
  }
};

template <typename Sum, typename Weight, int Pixels, int Lanes, typename In = int16_t>
struct Tile {
  Sum sums[Pixels][Lanes];
  const In* inputs[Pixels];
  const Weight* weights;

  // The taps that are not a multiple of 4 come first.
  EDGEDL_INLINE void multiply(const Weight* first, const Channel<typename Sum::Total>* channels,
                              int depth) {
    const Weight* const end = (weights = first) + depth * Lanes;
    if (Sum::products_at_once == 2 && !(depth & 1)) {
      start<Sum::products_at_once>(channels);
      if (!(depth & 2)) add_taps<2>();
    } else {
      start<1>(channels);
      if ((depth - 1) & 3) {
        if (Sum::products_at_once == 1 && !(depth & 1)) add_taps<1>();
        if ((depth - 1) & 2) add_taps<2>();
      }
    }
    while (weights != end) add_taps<4>();
  }

 private:
  // Each sum starts just before its first term, which saves copying the bias.
  template <int Count>
  EDGEDL_INLINE void start(const Channel<typename Sum::Total>* channels) {
    int32_t held[Pixels][Count];
    repeat<Pixels * Count>(
        [&](int i) EDGEDL_INLINE { held[i / Count][i % Count] = inputs[i / Count][i % Count]; });
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      int32_t passing[Count];
      repeat<Count>([&](int tap) EDGEDL_INLINE { passing[tap] = weights[tap * Lanes + lane]; });
      Sum bias;
      bias.start(channels[lane]);
      repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
        (sums[pixel][lane] = bias).add(sum_of<Count>([&](int tap) EDGEDL_INLINE {
          return held[pixel][tap] * passing[tap];
        }));
      });
    });
    advance(Count);
  }

  template <int Count>
  EDGEDL_INLINE void add_taps() {
    constexpr int at_once = smaller(Count, Sum::products_at_once);
    repeat<Count / at_once>([&](int i) EDGEDL_INLINE { this->add_terms<at_once>(i * at_once); });
    advance(Count);
  }

  // The shorter side of the tile stays in registers, and the longer one streams past it.
  template <int Count>
  EDGEDL_INLINE void add_terms(int first) {
    constexpr bool holds_inputs = Pixels <= Lanes;
    constexpr int shorter = smaller(Pixels, Lanes), longer = Pixels + Lanes - shorter;
    const auto load = [&](bool is_input, int index, int32_t* to) EDGEDL_INLINE {
      repeat<Count>([&](int tap) EDGEDL_INLINE {
        to[tap] = is_input ? inputs[index][first + tap] : weights[(first + tap) * Lanes + index];
      });
    };
    int32_t held[shorter][Count], passing[Count];
    repeat<shorter>([&](int i) EDGEDL_INLINE { load(holds_inputs, i, held[i]); });
    repeat<longer>([&](int j) EDGEDL_INLINE {
      load(!holds_inputs, j, passing);
      repeat<shorter>([&](int i) EDGEDL_INLINE {
        pin(passing[0]);
        sums[holds_inputs ? i : j][holds_inputs ? j : i].add(
            sum_of<Count>([&](int tap) EDGEDL_INLINE { return held[i][tap] * passing[tap]; }));
      });
    });
  }

  EDGEDL_INLINE void advance(int taps) {
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE { pin(inputs[pixel] += taps); });
    pin(weights += taps * Lanes);
  }
};

template <typename Sum, typename Weight, int Pixels, int Lanes>
EDGEDL_INNER_LOOP void multiply_tiles(const Strip& strip, const Block& first, const Output& given) {
  static_assert(Pixels <= Strip::most_tile_pixels, "the strip has windows for a last tile");
  const Output output = given;
  const int pixels = strip.pixels(), depth = strip.depth();
  for_each_block<Sum, Weight, Lanes>(first, depth, [&](const Block& block) EDGEDL_INLINE {
    int done = 0;
    do {
      Tile<Sum, Weight, Pixels, Lanes> tile;
      repeat<Pixels>([&](int i) EDGEDL_INLINE { tile.inputs[i] = strip.window(done + i); });
      tile.multiply(reinterpret_cast<const Weight*>(block.weights), channels_of<Sum>(block), depth);
      pin(done);  // or what only a partial tile needs is kept up to date for every tile
      output.write<true>(tile.sums, block, done, pixels);
    } while ((done += Pixels) < pixels);
  });
}

template <typename Sum, typename Weight, int Pixels, int Lanes>
constexpr TileVariant tile() {
  return {Pixels, Lanes, type_of<Weight>(), type_of<typename Sum::Total>(),
          multiply_tiles<Sum, Weight, Pixels, Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
