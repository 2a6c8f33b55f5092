// An inner loop for the sparse convolution that gets two products out of each multiply.
//
// Inputs are uint8. Weights are stored plus 128, so a word holds four unsigned bytes w0 to w3.
//   value * (word & 0x00ff00ff) = value * w0 + (value * w2 << 16)
//   value * (word >> 8)         = value * w1 + (value * w3 << 16) + (value * w2 << 8)
// Sums of these keep their halves apart as long as the values add up to 257 at most, since
// 257 * 255 < 2^16. Such a run of values is summed, the stray w2 term is taken off, and the halves
// are added to 32-bit totals.
#pragma once

#include "conv_sparse.hpp"

namespace edgedl::detail::conv {

// The sums of four output channels.
struct PairedSums {
  static constexpr int run_limit = 257;

  uint32_t even, odd;              // over the current run
  uint32_t both_even, both_odd;    // over all runs, with the halves running into each other
  uint32_t upper_even, upper_odd;  // over all runs

  EDGEDL_INLINE void start(const Channel<int32_t>* channels) {
    both_even = channels[0].bias;
    both_odd = channels[1].bias;
    upper_even = upper_odd = 0;
  }

  template <bool StartsRun>
  EDGEDL_INLINE void add(uint32_t value, uint32_t word) {
    even = (StartsRun ? 0 : even) + value * (word & 0x00ff00ff);
    pin(even);
    odd = (StartsRun ? 0 : odd) + value * (word >> 8);
    pin(odd);
  }

  EDGEDL_INLINE void end_run() {
    odd -= even >> 16 << 8;
    both_even += even;
    upper_even += even >> 16;
    both_odd += odd;
    upper_odd += odd >> 16;
  }

  // `excess` is what the 128 in each weight has added.
  EDGEDL_INLINE void finish(const Channel<int32_t>* channels, uint32_t excess,
                            NarrowSum* sums) const {
    sums[0].value = both_even - (upper_even << 16) - excess;
    sums[1].value = both_odd - (upper_odd << 16) - excess;
    sums[2].value = upper_even + channels[2].bias - excess;
    sums[3].value = upper_odd + channels[3].bias - excess;
  }
};

template <int Lanes>
EDGEDL_INNER_LOOP void multiply_paired(const List& list, const Block& block, const Output& output) {
  constexpr int words = Lanes / 4;
  for (int pixel = 0; pixel < list.pixels(); ++pixel) {
    const Window window = list.window(pixel, block);
    const auto* channels = channels_of<NarrowSum>(block);
    PairedSums paired[words];
    repeat<words>([&](int i) EDGEDL_INLINE { paired[i].start(channels + 4 * i); });
    uint32_t all_values = 0;
    for (const Entry* entry = window.begin; entry != window.end;) {
      int value = entry->value, room = PairedSums::run_limit - value;
      const uint32_t* weights = window.weights_of<uint32_t>(entry);
      repeat<words>([&](int i) EDGEDL_INLINE { paired[i].template add<true>(value, weights[i]); });
      while (++entry != window.end && (value = entry->value) <= room) {
        room -= value;
        weights = window.weights_of<uint32_t>(entry);
        repeat<words>([&](int i)
                          EDGEDL_INLINE { paired[i].template add<false>(value, weights[i]); });
      }
      all_values += PairedSums::run_limit - room;
      repeat<words>([&](int i) EDGEDL_INLINE { paired[i].end_run(); });
    }
    NarrowSum sums[1][Lanes];
    channels = channels_of<NarrowSum>(block);
    repeat<words>([&](int i) EDGEDL_INLINE {
      paired[i].finish(channels + 4 * i, all_values * 128, sums[0] + 4 * i);
    });
    output.write(sums, block, pixel);
  }
}

template <int Lanes>
constexpr SparseVariant paired = {1, Lanes, Type::uint8, Type::int32, multiply_paired<Lanes>};

}  // namespace edgedl::detail::conv
