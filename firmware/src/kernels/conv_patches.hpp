// Copies the inputs under each output pixel's window into a patch of int16, padding included.
#pragma once

#include "conv_variant.hpp"

namespace edgedl::detail::conv {

// The patches of a tile's pixels are interleaved:
// [y tap, x tap, channel, pixel].
class Patches {
 public:
  explicit Patches(const Layer& layer)
      : p_(layer.params<Params>()),
        input_(layer.input()),
        fill_(has_fill(layer) ? layer.constant(fill_constant).data : nullptr),
        channels_(p_.channels / p_.groups),
        merged_taps_(p_.groups == 1 && p_.dilation_x == 1 ? p_.taps_x : 1),
        depth_(p_.depth()),
        rows_begin_(p_.y().inner_begin()),
        rows_end_(p_.y().inner_end()),
        columns_begin_(p_.x().inner_begin()),
        columns_end_(p_.x().inner_end()) {}

  static constexpr int tile_pixels = 4;  // unless a tile is a single pixel

  // Fills tiles with the patches of `count` pixels, counting from pixel `first`.
  void gather(int first, int count, int group, int16_t* tiles) const {
    with_quantized(input_.type, [&](auto zero) {
      gather_as<decltype(zero)>(first, count, group * channels_, tiles);
    });
  }

 private:
  template <typename In>
  void gather_as(int first, int count, int channel, int16_t* tile) const {
    const Axis y = p_.y(), x = p_.x();
    const In* fill = fill_ ? static_cast<const In*>(fill_) + channel : nullptr;
    for (int done = 0; done < count;) {
      const int pixel = first + done, column = pixel % x.outputs,
                row = pixel / x.outputs % y.outputs;
      const int rows_before = pixel / x.outputs / y.outputs * y.inputs;
      const In* image =
          static_cast<const In*>(input_.data) + rows_before * x.inputs * p_.channels + channel;
      const int top = y.start(row), left = x.start(column), lane = done % p_.pixels;
      int16_t* const to = tile + (done - lane) * depth_ + lane;
      const bool inner = row >= rows_begin_ && row < rows_end_ && column >= columns_begin_;
      const int tiles = smaller(count - done, columns_end_ - column) / tile_pixels;
      if (inner && tiles > 0 && lane == 0 && p_.pixels == tile_pixels) {
        copy_tiles(image + (top * x.inputs + left) * p_.channels, tiles, to);
        done += tiles * tile_pixels;
      } else {
        copy_pixel(image, fill, top, left, to, p_.pixels);
        ++done;
      }
    }
  }

  // For neighbours in a row whose windows are all clear of the padding.
  template <typename In>
  EDGEDL_INNER_LOOP void copy_tiles(const In* corner, int tiles, int16_t* to) const {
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
  const int depth_;
  const int rows_begin_, rows_end_, columns_begin_,
      columns_end_;  // of outputs clear of the padding
};

}  // namespace edgedl::detail::conv
