// Turns sums into outputs: adds the residual, rounds once, and clamps.
#pragma once

#include <type_traits>

#include "conv_variant.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// A value with its rounding half already added, divided by 2^shift.
template <typename Total>
EDGEDL_INLINE inline Total shift_down(Total total, int shift, bool ties_to_even) {
  using Bits = typename std::make_unsigned<Total>::type;
  Total value = total >> shift;
  if (EDGEDL_UNLIKELY(ties_to_even)) {
    pin(shift);  // or compilers would test for a tie under either rounding
    if (Bits(value) << shift == Bits(total) && shift > 0) value &= ~1;
  }
  return value;
}

// Stores a byte, or an int16 if `wide`.
EDGEDL_INLINE inline void put(uint8_t* to, int32_t value, bool wide) {
  if (wide) {
    *reinterpret_cast<int16_t*>(to) = static_cast<int16_t>(value);
  } else {
    *to = static_cast<uint8_t>(value);
  }
}

// Inner loops work on a copy, which no store can change.
class Output {
 public:
  EDGEDL_OUT_OF_LINE explicit Output(const Layer& layer) : original_(this) {
    const Params& p = layer.params<Params>();
    const View y = layer.output(), residual = layer.input(layer.input_count() - 1);
    data_ = static_cast<uint8_t*>(y.data);
    residual_ = layer.input_count() == 2 ? static_cast<const uint8_t*>(residual.data) : nullptr;
    pitch_ = p.out_channels;
    low_ = p.low;
    high_ = p.high;
    sign_bit_ = residual.type == Type::int8 ? 0x80 : 0;
    wide_ = y.type == Type::int16;
    wide_residual_ = residual_ && residual.type == Type::int16;
    ties_to_even_ = layer.rounding() == Rounding::half_even;
    direct_ = p.direct;
    lifted_ = p.lifted;
    only_shifts_ = !p.lifted && !residual_;
  }

  // Writes a tile of a block, starting at its pixel `first`, of `pixels` if it has several.
  // Only kernels for few products `Lift` them in registers, which takes much code.
  template <bool Lift, typename Sum, int Pixels, int Lanes>
  EDGEDL_INLINE void write(Sum (&sums)[Pixels][Lanes], const Block& block, int first,
                           int pixels = 0) const {
    const auto* channels = channels_of<Sum>(block);
    const int index = block.index + first * pitch_, lanes = block.lanes;
    const bool is_whole = direct_ && lanes >= Lanes;
    if (Pixels == 1 ? is_whole : first <= (is_whole ? pixels - Pixels : -1)) {
      if (Lift ? !only_shifts_ : residual_ != nullptr) complete<Lift>(sums, channels, index);
      return wide_ ? write_direct<int16_t>(sums, channels, index)
                   : write_direct<uint8_t>(sums, channels, index);
    }
    Sum stored[Pixels][Lanes];  // `sums` stays in registers as long as its address is not taken
    repeat<Pixels * Lanes>(
        [&](int i) EDGEDL_INLINE { stored[i / Lanes][i % Lanes] = sums[i / Lanes][i % Lanes]; });
    for (int pixel = 0; lanes > 0 && pixel < clamp(pixels - first, 1, Pixels); ++pixel) {
      original_->write_stored(stored[pixel], channels, index + pixel * pitch_,
                              smaller(lanes, Lanes));
    }
  }

 private:
  // Lifts the products, and adds a residual of bytes.
  template <bool Lift, int Pixels, int Lanes>
  EDGEDL_INLINE void complete(NarrowSum (&sums)[Pixels][Lanes], const Channel<int32_t>* channels,
                              int index) const {
    if (Lift && EDGEDL_UNLIKELY(lifted_)) {
      repeat<Pixels * Lanes>(
          [&](int i) EDGEDL_INLINE { sums[i % Pixels][i / Pixels].lift(channels[i / Pixels]); });
      if (!residual_) return;
    }
    const uint32_t sign_bit = sign_bit_;
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
      const uint8_t* from = residual_ + index + pixel * pitch_;
      repeat<Lanes>([&](int lane) EDGEDL_INLINE {
        sums[pixel][lane].add((from[lane] ^ sign_bit) << channels[lane].residual_shift);
      });
    });
  }

  // Adds a residual of int16. Other wide sums go through memory.
  template <bool, int Pixels, int Lanes>
  EDGEDL_INLINE void complete(WideSum (&sums)[Pixels][Lanes], const Channel<int64_t>* channels,
                              int index) const {
    if (!wide_residual_) return;
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
      const int16_t* from = reinterpret_cast<const int16_t*>(residual_) + index + pixel * pitch_;
      repeat<Lanes>([&](int lane) EDGEDL_INLINE {
        sums[pixel][lane].add_shifted(from[lane], channels[lane].residual_shift & 31);
      });
    });
  }

  template <typename Y, typename Sum, int Pixels, int Lanes>
  EDGEDL_INLINE void write_direct(Sum (&sums)[Pixels][Lanes],
                                  const Channel<typename Sum::Total>* channels, int index) const {
    const int32_t low = low_, high = high_;
    Y* rows[Pixels];
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
      pin(rows[pixel] = pixel ? rows[pixel - 1] + pitch_ : reinterpret_cast<Y*>(data_) + index);
    });
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      const int shift = channels[lane].shift;
      const auto write_lane = [&](bool is_long) EDGEDL_INLINE {
        repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
          rows[pixel][lane] =
              static_cast<Y>(bounded(sums[pixel][lane].shifted(shift, is_long), low, high));
        });
      };
      Sum::is_long(shift) ? write_lane(true) : write_lane(false);
    });
  }

  template <typename Sum>
  EDGEDL_INNER_LOOP void write_stored(const Sum* sums, const Channel<typename Sum::Total>* channels,
                                      int index, int count) const {
    if (!only_shifts_) return write_each<false>(sums, channels, index, count, wide_);
    if (wide_) return write_each<true>(sums, channels, index, count, true);
    write_each<true>(sums, channels, index, count, false);
  }

  template <bool OnlyShifts, typename Sum, typename Total>
  EDGEDL_INLINE void write_each(const Sum* sum, const Channel<Total>* channel, int index, int count,
                                bool wide) const {
    using Bits = typename std::make_unsigned<Total>::type;
    const Output o = *this;  // a copy, which no store to the output can change
    uint8_t* to = o.data_ + index * (wide ? 2 : 1);
    for (const Sum* const end = sum + count; sum != end; ++sum, ++channel, ++index) {
      Bits total = sum->products(*channel);
      if (!OnlyShifts) total <<= channel->product_shift;
      if (!OnlyShifts && o.residual_) total += Bits(o.residual(index)) << channel->residual_shift;
      const Total value = shift_down<Total>(total + channel->bias, channel->shift, o.ties_to_even_);
      int32_t narrow = static_cast<int32_t>(value);
      if (EDGEDL_UNLIKELY(narrow != value)) narrow = saturate<int32_t>(value);
      put(to, bounded(narrow, o.low_, o.high_), wide);
      to += wide ? 2 : 1;
    }
  }

  int32_t residual(int index) const {
    return wide_residual_ ? reinterpret_cast<const int16_t*>(residual_)[index]
                          : static_cast<int32_t>(residual_[index] ^ sign_bit_);
  }

  const Output* original_;  // to take the address of a copy would keep it in memory
  uint8_t* data_;
  const uint8_t* residual_;
  int pitch_;  // elements from one pixel to the next
  int32_t low_, high_;
  uint32_t sign_bit_;  // flipped, it adds 128 to an int8 residual, which the bias takes back
  bool wide_, wide_residual_, ties_to_even_, direct_, lifted_, only_shifts_;
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
