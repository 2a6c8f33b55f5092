// Turns sums into outputs: adds the residual, rounds once, and clamps.
#pragma once

#include <type_traits>

#include "conv_variant.hpp"

namespace edgedl::detail::conv {

class Output {
 public:
  explicit Output(const Layer& layer) {
    const Params& p = layer.params<Params>();
    const View y = layer.output(), residual = layer.input(layer.input_count() - 1);
    data_ = static_cast<uint8_t*>(y.data);
    residual_ = layer.input_count() == 2 ? static_cast<const uint8_t*>(residual.data) : nullptr;
    pitch_ = p.out_channels;
    low_ = p.low;
    high_ = p.high;
    sign_bit_ = residual.type == Type::int8 ? 0x80 : 0;
    direct_ = p.direct;
    wide_ = y.type == Type::int16;
    wide_residual_ = residual.type == Type::int16;
    ties_to_even_ = layer.rounding() == Rounding::half_even;
  }

  // Writes a tile of a block, starting at its pixel `first`, but no more than `pixels` of it.
  template <typename Sum, int Pixels, int Lanes>
  EDGEDL_INLINE void write(Sum (&sums)[Pixels][Lanes], const Block& block, int first,
                           int pixels = 1) const {
    const auto* channels = channels_of<Sum>(block);
    const int index = block.index + first * pitch_, lanes = block.lanes;
    if constexpr (std::is_same_v<Sum, NarrowSum>) {
      if (direct_ && pixels >= Pixels && lanes >= Lanes) return write_direct(sums, channels, index);
    }
    Sum stored[Pixels][Lanes];  // `sums` stays in registers as long as its address is not taken
    repeat<Pixels * Lanes>(
        [&](int i) EDGEDL_INLINE { stored[i / Lanes][i % Lanes] = sums[i / Lanes][i % Lanes]; });
    for (int pixel = 0; pixel < smaller(pixels, Pixels); ++pixel) {
      write_any(stored[pixel], channels, index + pixel * pitch_, smaller(lanes, Lanes));
    }
  }

  EDGEDL_INLINE static uint8_t to_byte(NarrowSum sum, int shift, int32_t low, int32_t high) {
    int32_t value = static_cast<int32_t>(sum.value) >> shift;
    if (value < low) value = low;
    pin(value);
    if (value > high) value = high;
    return static_cast<uint8_t>(value);
  }

 private:
  template <int Pixels, int Lanes>
  EDGEDL_INLINE void write_direct(NarrowSum (&sums)[Pixels][Lanes],
                                  const Channel<int32_t>* channels, int index) const {
    const int pitch = pitch_;
    if (residual_) {
      const uint32_t sign_bit = sign_bit_;
      repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
        const uint8_t* from = residual_ + index + pixel * pitch;
        repeat<Lanes>([&](int lane) EDGEDL_INLINE {
          sums[pixel][lane].add((from[lane] ^ sign_bit) << channels[lane].residual_shift);
        });
      });
    }
    const int32_t low = low_, high = high_;
    uint8_t* rows[Pixels];
    repeat<Pixels>([&](int pixel) EDGEDL_INLINE { rows[pixel] = data_ + index + pixel * pitch; });
    repeat<Lanes>([&](int lane) EDGEDL_INLINE {
      const int shift = channels[lane].shift;
      repeat<Pixels>([&](int pixel) EDGEDL_INLINE {
        rows[pixel][lane] = to_byte(sums[pixel][lane], shift, low, high);
      });
    });
  }

  template <typename Sum>
  EDGEDL_INNER_LOOP void write_any(const Sum* sums, const Channel<typename Sum::Total>* channel,
                                   int index, int count) const {
    using Total = typename Sum::Total;
    using Bits = std::make_unsigned_t<Total>;
    const Output o = *this;  // a copy, which no store to the output can change
    for (const Sum* sum = sums; sum != sums + count; ++sum, ++channel, ++index) {
      Bits total = static_cast<Bits>(sum->products(channel->bias)) << channel->product_shift;
      total += channel->bias;
      if (o.residual_) total += static_cast<Bits>(o.residual(index)) << channel->residual_shift;
      const int shift = channel->shift;
      Total value = static_cast<Total>(total) >> shift;
      if (o.ties_to_even_ && shift > 0 && static_cast<Bits>(value) << shift == total) value &= ~1;
      value = clamp<Total>(value, o.low_, o.high_);
      if (o.wide_) {
        reinterpret_cast<int16_t*>(o.data_)[index] = static_cast<int16_t>(value);
      } else {
        o.data_[index] = static_cast<uint8_t>(value);
      }
    }
  }

  int32_t residual(int index) const {
    return wide_residual_ ? reinterpret_cast<const int16_t*>(residual_)[index]
                          : static_cast<int32_t>(residual_[index] ^ sign_bit_);
  }

  uint8_t* data_;
  const uint8_t* residual_;
  int pitch_;  // elements from one pixel to the next
  int32_t low_, high_;
  uint32_t sign_bit_;  // flipped, it adds 128 to an int8 residual, which the bias takes back
  bool direct_, wide_, wide_residual_, ties_to_even_;
};

}  // namespace edgedl::detail::conv
