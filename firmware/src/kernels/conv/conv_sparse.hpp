// A convolution that multiplies only the inputs that are not zero.
// Weights: [block, x tap, y tap, channel, lane]. Scratch: the list, for one window or more.
#pragma once

#include "conv_list.hpp"
#include "conv_output.hpp"

namespace edgedl {
namespace detail {
namespace conv {

using SparseVariant = Variant<void(const List&, const Block&, const Output&)>;

// Only the code for these listers is built.
template <typename... Listers>
struct Sparse {
  static constexpr bool whole_blocks = true;

  static int tap_bytes(const SparseVariant& variant) {
    return variant.lanes * static_cast<int>(size_of(variant.weight));
  }

  using Fill = void (List::*)(int row, int first_pixel);

  // Null unless some lister takes the layer.
  static Fill fill_for(const Layer& layer) {
    const Fill fills[] = {(Listers::takes(layer) ? &List::fill<Listers> : nullptr)...};
    for (const Fill fill : fills) {
      if (fill) return fill;
    }
    return nullptr;
  }

  static const char* check(const Layer& layer, const SparseVariant& variant) {
    const Params& p = layer.params<Params>();
    EDGEDL_REQUIRE(fill_for(layer));
    EDGEDL_REQUIRE(p.groups == 1 && p.dilation_x == 1);
    EDGEDL_REQUIRE(p.taps_x <= List::max_columns);
    EDGEDL_REQUIRE(p.depth() <= List::max_offset / tap_bytes(variant));
    EDGEDL_REQUIRE(layer.scratch_bytes() >= (p.depth() + 1) * sizeof(Entry));
    return nullptr;
  }

  static void run(const Layer& layer, const SparseVariant& variant) {
    const Params& p = layer.params<Params>();
    const Output output(layer);
    const Block start = first_block(layer);
    const Fill fill = fill_for(layer);
    List list(layer, tap_bytes(variant));
    for (int row = 0; row < p.batch * p.out_height; ++row) {
      for (int column = 0; column < p.out_width; column += list.pixels()) {
        layer.keep_alive();
        (list.*fill)(row, column);
        Block block = start;
        block.lanes = p.out_channels;
        block.index = (row * p.out_width + column) * p.out_channels;
        variant.loop(list, block, output);
      }
    }
  }
};

using AnySparse = Sparse<Lister<uint8_t>, Lister<int8_t>, Lister<int16_t>>;

// Calls body(window, block, pixel) for each block and each listed pixel.
template <typename Sum, typename Weight, int Lanes, typename Body>
EDGEDL_INLINE inline void for_each_window(const List& list, const Block& first, Body body) {
  for_each_block<Sum, Weight, Lanes>(first, list.depth(), [&](const Block& block) EDGEDL_INLINE {
    list.for_each(
        block, [&](const Window& window, int pixel) EDGEDL_INLINE { body(window, block, pixel); });
  });
}

template <typename Sum, typename Weight, int Lanes>
EDGEDL_INNER_LOOP void multiply_list(const List& list, const Block& first, const Output& given) {
  const Output output = given;
  for_each_window<Sum, Weight, Lanes>(
      list, first, [&](const Window& window, const Block& block, int pixel) EDGEDL_INLINE {
        const auto* channels = channels_of<Sum>(block);
        Sum sums[1][Lanes];
        repeat<Lanes>([&](int lane) EDGEDL_INLINE { sums[0][lane].start(channels[lane]); });
        for (const Entry* entry = window.begin; entry != window.end; ++entry) {
          const int32_t value = entry->value;
          const Weight* weights = window.weights_of<Weight>(entry);
          repeat<Lanes>([&](int lane) EDGEDL_INLINE { sums[0][lane].add(value * weights[lane]); });
        }
        output.write<false>(sums, block, pixel);
      });
}

template <typename Sum, typename Weight, int Lanes>
constexpr SparseVariant sparse() {
  return {1, Lanes, type_of<Weight>(), type_of<typename Sum::Total>(),
          multiply_list<Sum, Weight, Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
