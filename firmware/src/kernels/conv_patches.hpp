// Copies the inputs under each output pixel's window into a patch of int16, padding included.
#pragma once

#include "conv_variant.hpp"

namespace edgedl::detail::conv {

// Walks the output pixels of one group. The patches of a tile's pixels are interleaved:
// [y tap, x tap, channel, pixel].
class Patches {
 public:
  explicit Patches(const Layer& layer)
      : p_(layer.params<Params>()),
        input_(layer.input()),
        fill_(has_fill(layer) ? layer.constant(fill_constant).data : nullptr),
        channels_(p_.channels / p_.groups),
        merged_taps_(p_.groups == 1 && p_.dilation_x == 1 ? p_.taps_x : 1) {}

  static constexpr int tile_pixels = 4;  // unless a tile is a single pixel

  // Fills tiles with the patches of `count` pixels, counting from pixel `first`.
  void gather(int first, int count, int group, int16_t* tiles) const {
    with_quantized(input_.type, [&](auto zero) {
      gather_as<decltype(zero)>(first, count, group * channels_, tiles);
    });
  }

 private:
  template <typename In>
  EDGEDL_INNER_LOOP void gather_as(int first, int count, int channel, int16_t* tile) const {
    const Axis y = p_.y(), x = p_.x();
    const int pixels = p_.pixels, depth = p_.depth(),
              image_size = y.inputs * x.inputs * p_.channels;
    int column = first % x.outputs, row = first / x.outputs % y.outputs;
    int image = first / x.outputs / y.outputs * image_size + channel;
    const In* input = static_cast<const In*>(input_.data);
    const In* fill = fill_ ? static_cast<const In*>(fill_) + channel : nullptr;
    for (int pixel = 0; count > 0;) {
      const int top = y.start(row), left = x.start(column);
      int done = 1;
      if (pixel + tile_pixels == pixels && column + tile_pixels <= x.outputs && top >= 0 &&
          left >= 0 && top + y.span() <= y.inputs &&
          x.start(column + tile_pixels - 1) + x.span() <= x.inputs) {
        copy_tile(input + image + (top * x.inputs + left) * p_.channels, tile);
        done = tile_pixels;
      } else {
        copy_pixel(input + image, fill, top, left, tile + pixel, pixels);
      }
      count -= done;
      if ((pixel += done) == pixels) pixel = 0, tile += depth * pixels;
      if ((column += done) == x.outputs) column = 0, ++row;
      if (row == y.outputs) row = 0, image += image_size;
    }
  }

  // For neighbours in a row whose windows are all clear of the padding.
  template <typename In>
  EDGEDL_INLINE void copy_tile(const In* corner, int16_t* to) const {
    const int pitch = p_.channels, step = p_.stride_x * pitch;
    for (int ky = 0; ky < p_.taps_y; ++ky) {
      const In* row = corner + ky * p_.dilation_y * p_.width * pitch;
      for (int kx = 0; kx < p_.taps_x; kx += merged_taps_) {
        const In* from[tile_pixels];
        repeat<tile_pixels>(
            [&](int i) EDGEDL_INLINE { from[i] = row + kx * p_.dilation_x * pitch + i * step; });
        const int16_t* const end = to + merged_taps_ * channels_ * tile_pixels;
        do {
          repeat<tile_pixels>([&](int i) EDGEDL_INLINE { to[i] = *from[i]++; });
        } while ((to += tile_pixels) != end);
      }
    }
  }

  template <typename In>
  EDGEDL_INNER_LOOP void copy_pixel(const In* image, const In* fill, int top, int left, int16_t* to,
                                    int step) const {
    const Axis y = p_.y(), x = p_.x();
    for (int ky = 0, row = top; ky < y.taps; ++ky, row += y.dilation) {
      for (int kx = 0; kx < x.taps;) {
        const int column = left + kx * x.dilation;
        const In* from = fill;
        int taps = 1;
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
        kx += taps;
      }
    }
  }

  const Params& p_;
  const View input_;
  const void* const fill_;
  const int channels_;     // in a group
  const int merged_taps_;  // how many taps along x lie side by side in the input
};

}  // namespace edgedl::detail::conv
