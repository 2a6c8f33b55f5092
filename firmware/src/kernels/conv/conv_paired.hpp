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

namespace edgedl {
namespace detail {
namespace conv {

constexpr int run_limit = 257;

// The sums of one word's four output channels over one run.
struct RunSums {
  uint32_t even, odd;

  template <bool StartsRun>
  EDGEDL_INLINE void add(uint32_t value, uint32_t word) {
    even = (StartsRun ? 0 : even) + value * (word & 0x00ff00ff);
    pin(even);
    odd = (StartsRun ? 0 : odd) + value * (word >> 8);
    pin(odd);
  }
};

// The same over all runs.
struct PairedTotals {
  uint32_t both_even, both_odd;  // with the halves running into each other
  uint32_t upper_even, upper_odd;

  EDGEDL_INLINE void start(const Channel<int32_t>* channels) {
    both_even = channels[0].bias;
    both_odd = channels[1].bias;
    upper_even = upper_odd = 0;
  }

  EDGEDL_INLINE void add(RunSums run) {
    uint32_t upper = run.even >> 16;
    pin(upper);
    both_even += run.even;
    upper_even += upper;
    run.odd -= upper << 8;
    both_odd += run.odd;
    upper_odd += run.odd >> 16;
  }

  // `excess` is what the 128 in each weight has added.
  EDGEDL_INLINE void split(const Channel<int32_t>* channels, uint32_t excess,
                           NarrowSum* sums) const {
    pin(sums[0].value = both_even - (upper_even << 16) - excess);
    pin(sums[1].value = both_odd - (upper_odd << 16) - excess);
    pin(sums[2].value = upper_even + channels[2].bias - excess);
    pin(sums[3].value = upper_odd + channels[3].bias - excess);
  }
};

template <int Lanes>
EDGEDL_INNER_LOOP void multiply_paired(const List& list, const Block& block, const Output& output) {
  constexpr int words = Lanes / 4;
  constexpr int part_lanes = smaller(Lanes, 16);  // how many are written at a time
  for (int pixel = 0; pixel < list.pixels(); ++pixel) {
    const Window window = list.window(pixel, block);
    const auto* channels = channels_of<NarrowSum>(block);
    PairedTotals storage[words], *totals = storage;
    repeat<words>([&](int i) EDGEDL_INLINE { totals[i].start(channels + 4 * i); });
    uint32_t all_values = 0;
    for (const Entry* entry = window.begin; entry != window.end;) {
      RunSums run[words];
      int value = entry->value, room = run_limit - value;
      const uint32_t* weights = window.weights_of<uint32_t>(entry);
      repeat<words>([&](int i) EDGEDL_INLINE { run[i].template add<true>(value, weights[i]); });
      while (++entry != window.end && (value = entry->value) <= room) {
        room -= value;
        weights = window.weights_of<uint32_t>(entry);
        repeat<words>([&](int i) EDGEDL_INLINE { run[i].template add<false>(value, weights[i]); });
      }
      all_values += run_limit - room;
      // 32 totals fit in no registers, and hiding their address keeps clang from trying.
      if (Lanes > part_lanes) pin(totals = storage);
      repeat<words>([&](int i) EDGEDL_INLINE { totals[i].add(run[i]); });
    }
    Block part = block;
    for (int word = 0; word < words && part.lanes > 0; word += part_lanes / 4) {
      NarrowSum sums[1][part_lanes];
      repeat<part_lanes / 4>([&](int i) EDGEDL_INLINE {
        totals[word + i].split(channels_of<NarrowSum>(part) + 4 * i, all_values * 128,
                               sums[0] + 4 * i);
      });
      output.write(sums, part, pixel);
      part.skip(part_lanes, sizeof(Channel<int32_t>));
    }
  }
}

template <int Lanes>
constexpr SparseVariant paired() {
  return {1, Lanes, Type::uint8, Type::int32, multiply_paired<Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
