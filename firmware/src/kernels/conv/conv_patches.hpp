// Copies the inputs under each output pixel's window into a patch of int16, padding included.
#pragma once

#include "conv_variant.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// The patches of a tile's pixels are interleaved:
// [y tap, x tap, channel, pixel].
class Patches {
 public:
  static constexpr int tile_pixels = 4;  // unless a tile is a single pixel

  explicit Patches(const Layer& layer)
      : p_(layer.params<Params>()),
        input_(layer.input()),
        fill_(has_fill(layer) ? layer.constant(fill_constant).data : nullptr),
        channels_(p_.channels / p_.groups),
        merged_taps_(p_.groups == 1 && p_.dilation_x == 1 ? p_.taps_x : 1),
        depth_(p_.depth()) {}

  // Fills tiles with the patches of `count` pixels, counting from pixel `first`.
  EDGEDL_OUT_OF_LINE void gather(int first, int count, int group, int16_t* tiles) const {
    const Axis y = p_.y(), x = p_.x();
    const int rows_begin = y.inner_begin(), rows_end = y.inner_end();
    const int columns_begin = x.inner_begin(), columns_end = x.inner_end();
    for (int done = 0; done < count;) {
      const int rows = (first + done) / x.outputs, column = (first + done) % x.outputs;
      const int row = rows % y.outputs, lane = done % p_.pixels;
      const Place place{rows / y.outputs, y.start(row), x.start(column), group * channels_};
      int16_t* const to = tiles + (done - lane) * depth_ + lane;
      const bool inner = row >= rows_begin && row < rows_end && column >= columns_begin;
      const bool starts_tile = lane == 0 && p_.pixels == tile_pixels;
      const int whole =
          inner && starts_tile ? smaller(count - done, columns_end - column) / tile_pixels : 0;
      if (input_.type == Type::uint8) {
        copy<uint8_t>(place, whole, to);
      } else if (input_.type == Type::int8) {
        copy<int8_t>(place, whole, to);
      } else {
        copy<int16_t>(place, whole, to);
      }
      done += whole > 0 ? whole * tile_pixels : 1;
    }
  }

 private:
  // Of a window's first tap, which may be in the padding.
  struct Place {
    int image, row, column, channel;
  };

  // Copies `tiles` whole tiles, or else one pixel.
  template <typename In>
  EDGEDL_INLINE void copy(const Place& place, int tiles, int16_t* to) const {
    tiles > 0 ? copy_tiles<In>(place, tiles, to) : copy_pixel<In>(place, to);
  }

  template <typename In>
  const In* input_at(const Place& place) const {
    const int pixel = (place.image * p_.height + place.row) * p_.width + place.column;
    return static_cast<const In*>(input_.data) + pixel * p_.channels + place.channel;
  }

  // For neighbours in a row whose windows are all clear of the padding.
  template <typename In>
  EDGEDL_INNER_LOOP void copy_tiles(const Place& place, int tiles, int16_t* to) const {
    const In* const corner = input_at<In>(place);
    const int pitch = p_.channels, step = p_.stride_x * pitch, run = merged_taps_ * channels_;
    const int tile_size = tile_pixels * depth_;
    for (int ky = 0; ky < p_.taps_y; ++ky) {
      for (int kx = 0; kx < p_.taps_x; kx += merged_taps_, to += run * tile_pixels) {
        const In* taps = corner + (ky * p_.dilation_y * p_.width + kx * p_.dilation_x) * pitch;
        for (int tile = 0; tile < tiles; ++tile) {
          copy_run(taps + tile * tile_pixels * step, step, run, to + tile * tile_size);
        }
      }
    }
  }

  // Interleaves `count` inputs of each of a tile's pixels, which are `step` apart.
  template <typename In>
  EDGEDL_INLINE static void copy_run(const In* first, int step, int count, int16_t* to) {
    const In* from[tile_pixels];
    repeat<tile_pixels>([&](int i)
                            EDGEDL_INLINE { pin(from[i] = i ? from[i - 1] + step : first); });
    const auto copy = [&](int inputs) EDGEDL_INLINE {
      repeat<tile_pixels>([&](int i) EDGEDL_INLINE {
        to[i] = from[i][0];
        if (inputs == 2) to[tile_pixels + i] = from[i][1];
        pin(from[i] += inputs);
      });
      to += inputs * tile_pixels;
    };
    if (count % 2) copy(1);
    for (const In* const end = first + count; from[0] != end;) copy(2);
  }

  template <typename In>
  EDGEDL_INNER_LOOP void copy_pixel(const Place& place, int16_t* to) const {
    const Axis y = p_.y(), x = p_.x();
    const In* const image = input_at<In>({place.image, 0, 0, place.channel});
    const In* const fill = fill_ ? static_cast<const In*>(fill_) + place.channel : nullptr;
    const int step = p_.pixels;
    for (int ky = 0, row = place.row; ky < y.taps; ++ky, row += y.dilation) {
      for (int kx = 0, taps; kx < x.taps; kx += taps) {
        const int column = place.column + kx * x.dilation;
        const In* from = fill;
        taps = 1;
        if (y.holds(row) && x.holds(column)) {
          from = image + (row * x.inputs + column) * p_.channels;
          taps = smaller(merged_taps_, smaller(x.taps - kx, x.inputs - column));
        }
        int count = taps * channels_;
        if (from) {
          for (const In* end = from + count; from != end; to += step) *to = *from++;
        } else {
          for (; count > 0; --count, to += step) *to = 0;
        }
      }
    }
  }

  const Params& p_;
  const View input_;
  const void* const fill_;
  const int channels_;     // in a group
  const int merged_taps_;  // how many taps along x lie side by side in the input
  const int depth_;
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
