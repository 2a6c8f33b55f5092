// Any convolution, as a product of patches and weights, a tile of pixels by lanes at a time.
// Weights: [group, block, y tap, x tap, channel, lane]. Scratch: the patches of one or more tiles.
#pragma once

#include "conv_output.hpp"
#include "conv_patches.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// The pixels whose patches are in the scratch.
struct Tiles {
  const int16_t* patches;
  int depth;
  int pixels;
};

using TileVariant = Variant<void(const Tiles&, const Block&, const Output&)>;

struct Tiled {
  static constexpr bool whole_blocks = true;

  static int pixels_in_scratch(const Layer& layer) {
    const Params& p = layer.params<Params>();
    const size_t pixels = layer.scratch_bytes() / sizeof(int16_t) / p.depth();
    return static_cast<int>(clamp<size_t>(pixels, 0, max_elements)) / p.pixels * p.pixels;
  }

  static const char* check(const Layer& layer, const TileVariant&) {
    EDGEDL_REQUIRE(pixels_in_scratch(layer) > 0);
    return nullptr;
  }

  static void run(const Layer& layer, const TileVariant& variant) {
    const Params& p = layer.params<Params>();
    const Patches patches(layer);
    const Output output(layer);
    const Block start = first_block(layer);
    int16_t* const scratch = static_cast<int16_t*>(layer.scratch());
    const int pixels = p.batch * p.out_height * p.out_width, capacity = pixels_in_scratch(layer);
    for (int first = 0; first < pixels; first += capacity) {
      layer.keep_alive();
      const Tiles tiles{scratch, p.depth(), smaller(capacity, pixels - first)};
      Block block = start;
      for (int group = 0; group < p.groups; ++group) {
        patches.gather(first, tiles.pixels, group, scratch);
        block.lanes = p.out_channels / p.groups;
        block.index = first * p.out_channels + group * block.lanes;
        // Each block serves all the tiles while it is in the flash cache.
        for (; block.lanes > 0; variant.advance(block, tiles.depth)) {
          variant.loop(tiles, block, output);
        }
      }
    }
  }
};

template <typename Sum, typename Weight, int Pixels, int Lanes>
EDGEDL_INLINE inline void add_tap(Sum (&sums)[Pixels][Lanes], const int16_t* patch,
                                  const Weight* weights) {
  // The shorter side of the tile stays in registers, and the longer one streams past it.
  if (Pixels <= Lanes) {
    int32_t held[Pixels];
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE { held[pixel] = patch[pixel]; });
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      const int32_t weight = weights[lane];
      repeat<Pixels>([&](int pixel) EDGEDL_INLINE { sums[pixel][lane].add(held[pixel] * weight); });
    });
  } else {
    int32_t held[Lanes];
    repeat<Lanes>([&](int lane) EDGEDL_INLINE { held[lane] = weights[lane]; });
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
      const int32_t value = patch[pixel];
      repeat<Lanes>([&](int lane) EDGEDL_INLINE { sums[pixel][lane].add(held[lane] * value); });
    });
  }
}

template <typename Sum, typename Weight, int Pixels, int Lanes>
EDGEDL_INNER_LOOP void multiply_tiles(const Tiles& tiles, const Block& block,
                                      const Output& output) {
  const int16_t* patch = tiles.patches;
  for (int done = 0; done < tiles.pixels; done += Pixels) {
    Sum sums[Pixels][Lanes];
    const auto* channels = channels_of<Sum>(block);
    repeat<Pixels * Lanes>(
        [&](int i) EDGEDL_INLINE { sums[i / Lanes][i % Lanes].start(channels[i % Lanes].bias); });
    const Weight* weights = reinterpret_cast<const Weight*>(block.weights);
    const int16_t* const end = patch + tiles.depth * Pixels;
    if (tiles.depth % 2) {
      add_tap(sums, patch, weights);
      patch += Pixels;
      weights += Lanes;
    }
    while (patch != end) {
      add_tap(sums, patch, weights);
      add_tap(sums, patch + Pixels, weights + Lanes);
      patch += 2 * Pixels;
      weights += 2 * Lanes;
      pin(patch);
      pin(weights);
    }
    output.write(sums, block, done, tiles.pixels - done);
  }
}

template <typename Sum, typename Weight, int Pixels, int Lanes>
constexpr TileVariant tile() {
  return {Pixels, Lanes, type_of<Weight>(), type_of<typename Sum::Total>(),
          multiply_tiles<Sum, Weight, Pixels, Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
