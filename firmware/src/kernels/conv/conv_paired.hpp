// An inner loop for the sparse convolution that gets two products out of each multiply.
//
// Inputs are uint8. All the weights that an input meets are stored plus one lift, which leaves them
// between 0 and that input's span. So a word holds four unsigned bytes w0 to w3, and
//   value * (word & 0x00ff00ff) = value * w0 + (value * w2 << 16)
//   value * (word >> 8)         = value * w1 + (value * w3 << 16) + (value * w2 << 8)
// Sums of these keep their halves apart as long as the values times their spans add up to less than
// 2^16. Such a run of values is summed, the stray w2 term is taken off, and the halves are added to
// 32-bit totals. The values times their lifts are taken off those.
//
// Where flash allows, the weights are spread over two words, as w0 + (w2 << 16) and w1 + (w3 <<
// 16).
//
// The extra constant is span << 16 | lift, for each [y tap, channel].
#pragma once

#include "conv_sparse.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// Cuts each column into runs. The first entry of a run has its value less 256, so a run ends before
// the next negative value. The tally is the sum of the values times their lifts.
template <int TapBytes>
class RunLister {
 public:
  using Input = uint8_t;
  static constexpr bool has_pointwise_loop = true;

  static bool takes(const Layer& layer) {
    return layer.params<Params>().lanes * size_of(layer.constant(weights_constant).type) ==
           TapBytes;
  }

  RunLister(const void* spans, int) : spans_(static_cast<const uint32_t*>(spans)) {}

  EDGEDL_INLINE void begin_column(int offset, int first) {
    offset_ = offset + first * TapBytes;
    span_ = spans_ + first;
    run_ = 0xffff0000;  // full, since no span is 0
  }
  EDGEDL_INLINE void end_column() { tally_ += run_ & 0xffff; }
  EDGEDL_INLINE void advance(int inputs) {
    pin(offset_ += inputs * TapBytes);
    pin(span_ += inputs);
  }
  uint32_t tally() const { return tally_; }

  EDGEDL_INLINE void take(int value, int i, Entry*& to) {
    if (!value) return;
    const uint32_t share = value * span_[i];
    pin(run_ += share);
    if (EDGEDL_UNLIKELY(run_ < share)) {
      uint32_t ended = run_ - share;
      pin(ended);  // or clang would copy `run_` on the usual path too
      tally_ += ended & 0xffff;
      pin(run_ -= ended);
      pin(value -= 256);
    }
    to->offset = static_cast<uint16_t>(offset_ + i * TapBytes);
    to->value = static_cast<int16_t>(value);
    ++to;
  }

 private:
  const uint32_t *const spans_, *span_ = nullptr;
  int offset_ = 0;
  uint32_t run_ = 0, tally_ = 0;
};

template <int... TapBytes>
struct Paired : Sparse<RunLister<TapBytes>...> {
  static const char* check(const Layer& layer, const SparseVariant& variant) {
    const Params& p = layer.params<Params>();
    EDGEDL_REQUIRE(layer.input().type == Type::uint8 && has_extra(layer));
    const View spans = layer.constant(extra_constant);
    EDGEDL_REQUIRE(spans.type == Type::int32 && is_product(spans.size, p.taps_y, p.channels));
    for (int i = 0; i < spans.size; ++i) {
      const int32_t span = spans.as<int32_t>()[i] >> 16;
      EDGEDL_REQUIRE(span >= 1 && span <= 255);
    }
    return Sparse<RunLister<TapBytes>...>::check(layer, variant);
  }
};

// The sums of four output channels over one run.
template <typename Weight>
struct RunSums {
  static constexpr bool is_spread = sizeof(Weight) == 2;
  uint32_t even, odd;

  template <bool StartsRun>
  EDGEDL_INLINE void add(uint32_t value, const uint32_t* words) {
    const uint32_t word = words[0];
    even = (StartsRun ? 0 : even) + value * (is_spread ? word : word & 0x00ff00ff);
    pin(even);
    odd = (StartsRun ? 0 : odd) + value * (is_spread ? words[1] : word >> 8);
    pin(odd);
  }

  // Takes the stray term off `odd`, and returns the upper half of `even`.
  EDGEDL_INLINE uint32_t settle() {
    pin(even);
    uint32_t upper = even >> 16;
    pin(upper);
    if (!is_spread) pin(odd -= upper << 8);
    return upper;
  }
};

// Returns the entry after the run.
template <typename Weight, int Fours>
EDGEDL_INLINE inline const Entry* sum_run(const Window& window, const Entry* entry,
                                          RunSums<Weight> (&run)[Fours]) {
  constexpr int words = sizeof(Weight);
  int value = static_cast<uint8_t>(entry->value);
  const uint32_t* weights = window.weights_of<uint32_t>(entry);
  repeat<Fours>([&](int i)
                    EDGEDL_INLINE { run[i].template add<true>(value, weights + words * i); });
  while (pin(++entry), pin(value = entry->value), value >= 0) {
    weights = window.weights_of<uint32_t>(entry);
    repeat<Fours>([&](int i)
                      EDGEDL_INLINE { run[i].template add<false>(value, weights + words * i); });
  }
  return entry;
}

template <typename Weight, int Fours>
EDGEDL_INLINE inline void clear(RunSums<Weight> (&run)[Fours]) {
  repeat<Fours>([&](int i) EDGEDL_INLINE { pin(run[i].even = 0), pin(run[i].odd = 0); });
}

// Two output channels' sums, from totals in which the lower one runs into the upper one.
EDGEDL_INLINE inline void split(uint32_t both, uint32_t upper, const Channel<int32_t>* channels,
                                uint32_t tally, NarrowSum* sums) {
  pin(sums[0].value = both - (upper << 16) + channels[0].bias - tally);
  pin(sums[2].value = upper + channels[2].bias - tally);
}

// With the totals in registers.
template <typename Weight, int Lanes>
struct PairedBlock {
  static constexpr int fours = Lanes / 4;
  // Unpacking leaves too few for all 16. Left to choose which ones to spill, clang spills more.
  using LastTotal = typename std::conditional<sizeof(Weight) == 1 && Lanes == 16, volatile uint32_t,
                                              uint32_t>::type;

  EDGEDL_INLINE static void multiply(const Window& window, const Block& block, int pixel,
                                     const Output& output) {
    RunSums<Weight> run[fours];
    uint32_t both_even[fours], both_odd[fours], upper_even[fours];
    LastTotal upper_odd[fours];
    const Entry* entry = window.begin;
    if (EDGEDL_UNLIKELY(entry == window.end)) {
      clear(run);
    } else {
      entry = sum_run(window, entry, run);
    }
    repeat<fours>([&](int i) EDGEDL_INLINE {
      upper_even[i] = run[i].settle();
      both_even[i] = run[i].even;
      both_odd[i] = run[i].odd;
      upper_odd[i] = run[i].odd >> 16;
    });
    while (entry != window.end) {
      entry = sum_run(window, entry, run);
      repeat<fours>([&](int i) EDGEDL_INLINE {
        upper_even[i] += run[i].settle();
        both_even[i] += run[i].even;
        both_odd[i] += run[i].odd;
        upper_odd[i] = upper_odd[i] + (run[i].odd >> 16);
      });
    }
    const Channel<int32_t>* channels = channels_of<NarrowSum>(block);
    NarrowSum sums[1][Lanes];
    repeat<fours>([&](int i) EDGEDL_INLINE {
      split(both_even[i], upper_even[i], channels + 4 * i, window.tally, sums[0] + 4 * i);
      split(both_odd[i], upper_odd[i], channels + 4 * i + 1, window.tally, sums[0] + 4 * i + 1);
    });
    output.write<false>(sums, block, pixel);
  }
};

// 32 totals fit in no registers. They are the biases themselves until a run has to be set aside,
// and the last run goes straight to the output.
template <typename Weight>
struct PairedBlock<Weight, 32> {
  EDGEDL_INLINE static void multiply(const Window& window, const Block& block, int pixel,
                                     const Output& output) {
    Channel<int32_t> storage[32];
    const Channel<int32_t>* totals = channels_of<NarrowSum>(block);
    RunSums<Weight> run[8];
    if (EDGEDL_UNLIKELY(window.begin == window.end)) {
      clear(run);
    } else {
      for (const Entry* entry = window.begin;
           (entry = sum_run(window, entry, run)) != window.end;) {
        Channel<int32_t>* set_aside = storage;
        pin(set_aside);  // or clang would try to keep them in registers
        repeat<8>([&](int i) EDGEDL_INLINE {
          add_run(totals + 4 * i, run[i], [&](int lane, uint32_t total) EDGEDL_INLINE {
            set_aside[4 * i + lane].bias = total;
          });
        });
        totals = set_aside;
      }
    }
    Block part = block;
    repeat<2>([&](int half) EDGEDL_INLINE {
      NarrowSum sums[1][16];
      repeat<4>([&](int i) EDGEDL_INLINE {
        const int four = 4 * half + i;
        add_run(totals + 4 * four, run[four], [&](int lane, uint32_t total) EDGEDL_INLINE {
          pin(sums[0][4 * i + lane].value = total - window.tally);
        });
      });
      output.write<false>(sums, part, pixel);
      part.skip(16, sizeof(Channel<int32_t>));
    });
  }

  // Calls body(lane, its total so far plus the run's sum) for four lanes.
  template <typename Body>
  EDGEDL_INLINE static void add_run(const Channel<int32_t>* totals, RunSums<Weight> run,
                                    Body body) {
    const auto add = [&](int lane, uint32_t sum) EDGEDL_INLINE {
      pin(sum += totals[lane].bias);
      body(lane, sum);
    };
    add(2, run.settle());
    add(0, run.even & 0xffff);
    add(1, run.odd & 0xffff);
    add(3, run.odd >> 16);
  }
};

template <typename Weight, int Lanes>
EDGEDL_INNER_LOOP void multiply_paired(const List& list, const Block& first, const Output& given) {
  const Output output = given;
  for_each_window<NarrowSum, Weight, Lanes>(
      list, first, [&](const Window& window, const Block& block, int pixel) EDGEDL_INLINE {
        PairedBlock<Weight, Lanes>::multiply(window, block, pixel, output);
      });
}

template <typename Weight, int Lanes>
constexpr SparseVariant paired() {
  return {1, Lanes, type_of<Weight>(), Type::int32, multiply_paired<Weight, Lanes>};
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
