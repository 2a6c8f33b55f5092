// Stages the inputs of consecutive output pixels as int16, with their padding.
//
// The order is [column, y tap, channel], for one output row after another. So a window is one run
// of the strip, and neighbours share the columns that they have in common.
#pragma once

#include "conv_variant.hpp"

namespace edgedl {
namespace detail {
namespace conv {

class Strip {
 public:
  static constexpr int most_pixels = 64;
  static constexpr int most_tile_pixels = 4;

  static bool fits(const Layer& layer) {
    const Params& p = layer.params<Params>();
    const int pixels = p.strip_pixels, step = window_step(p);
    if (pixels < 1 || pixels > most_pixels) return false;
    if (stays_in_place(layer)) return true;
    const int rows = smaller((pixels + p.out_width - 2) / p.out_width + 1, p.batch * p.out_height);
    const int64_t columns = int64_t{pixels} * step + int64_t{rows} * (p.taps_x - step);
    const int64_t size = columns * p.taps_y * (p.channels / p.groups);
    return size <= smaller(layer.scratch_bytes() / sizeof(int16_t), max_elements);
  }

  // A layer without a fill has no padding. If a forged one has, the input stands in for it.
  explicit Strip(const Layer& layer)
      : p_(layer.params<Params>()),
        input_(uintptr_t(layer.input().data)),
        fill_(has_extra(layer) ? uintptr_t(layer.constant(extra_constant).data) : input_),
        scratch_(static_cast<int16_t*>(layer.scratch())),
        copy_(by_type(layer.input().type, copy_for<uint8_t>(p_), copy_for<int8_t>(p_),
                      copy_for<int16_t>(p_))),
        element_bytes_(layer.input().type == Type::int16 ? 2 : 1),
        channels_(p_.channels / p_.groups),
        depth_(p_.depth()),
        in_place_(stays_in_place(layer)) {}

  int depth() const { return depth_; }
  int pixels() const { return pixels_; }

  // Those that fill up a last tile repeat the first pixel's.
  const int16_t* window(int pixel) const { return windows_[pixel]; }

  // Pixels count through the rows and the batch.
  EDGEDL_OUT_OF_LINE void stage(int first, int pixels, int group) {
    const int step = window_step(p_), column_size = p_.taps_y * channels_;
    int16_t* to = scratch_;
    const int16_t** window = windows_;
    pixels_ = pixels;
    if (in_place_)
      to = reinterpret_cast<int16_t*>(input_) + first * p_.channels + group * channels_;
    repeat<most_tile_pixels - 1>([&](int i) EDGEDL_INLINE { windows_[pixels + i] = to; });
    if (in_place_) {
      for (int i = 0; i < pixels; ++i) window[i] = to + i * p_.channels;
      return;
    }
    if (is_pointwise(p_)) {
      for (int i = 0; i < pixels; ++i) window[i] = to + i * column_size;
      const uintptr_t from = input_ + (first * p_.channels + group * channels_) * element_bytes_;
      return copy_(from, p_.channels * element_bytes_, uintptr_t(to), channels_ * sizeof(int16_t),
                   pixels, channels_);
    }
    for (int row = first / p_.out_width, column = first % p_.out_width; pixels > 0; ++row) {
      const int count = smaller(pixels, p_.out_width - column), left = p_.x().start(column);
      const int columns = (count - 1) * step + p_.taps_x;
      for (int i = 0; i < count; ++i) *window++ = to + i * step * column_size;
      if (shares_columns(p_)) {
        stage_columns(row, group, left, 1, columns, to, column_size);
      } else {
        for (int tap = 0; tap < p_.taps_x; ++tap) {
          stage_columns(row, group, left + tap * p_.dilation_x, p_.stride_x, count,
                        to + tap * column_size, depth_);
        }
      }
      to += columns * column_size;
      pixels -= count;
      column = 0;
    }
  }

 private:
  // Steps are in bytes, and addresses are integers, since the last steps go past the ends.
  using Copy = void (*)(uintptr_t from, uintptr_t from_step, uintptr_t to, uintptr_t to_step,
                        int pixels, int channels);

  // Each output pixel's window is the input pixel of the same number, so rows do not matter.
  static bool is_pointwise(const Params& p) {
    const auto keeps = [](const Axis& axis) {
      return axis.taps == 1 && axis.stride == 1 && axis.pad == 0 && axis.inputs == axis.outputs;
    };
    return keeps(p.x()) && keeps(p.y());
  }

  // Such windows need no copy. But a layer that has one can overwrite its input sooner.
  static bool stays_in_place(const Layer& layer) {
    return layer.scratch_bytes() == 0 && layer.input().type == Type::int16 &&
           is_pointwise(layer.params<Params>());
  }

  static bool shares_columns(const Params& p) {
    return p.dilation_x == 1 && p.stride_x <= p.taps_x;
  }

  // Columns of the strip from one pixel's window to the next.
  static int window_step(const Params& p) { return shares_columns(p) ? p.stride_x : p.taps_x; }

  // Stages `count` input columns, which start at `left` and lie `stride` apart.
  EDGEDL_OUT_OF_LINE void stage_columns(int row, int group, int left, int stride, int count,
                                        int16_t* first, int pitch) const {
    const Axis y = p_.y();
    const auto before = [=](int edge) {
      return clamp((edge - left + stride - 1) / stride, 0, count);
    };
    const int begin = before(0), end = before(p_.width);
    const uintptr_t pixel_bytes = p_.channels * element_bytes_, row_bytes = p_.width * pixel_bytes;
    const uintptr_t channel = group * channels_ * element_bytes_, fill = fill_ + channel;
    const uintptr_t image = input_ + row / y.outputs * y.inputs * row_bytes +
                            (left + begin * stride) * pixel_bytes + channel;
    const uintptr_t step = pitch * sizeof(int16_t);
    uintptr_t to = uintptr_t(first);
    for (int tap = 0, at = y.start(row % y.outputs); tap < y.taps; ++tap, at += y.dilation) {
      if (y.holds(at) && begin < end) {
        if (begin > 0) copy_(fill, 0, to, step, begin, channels_);
        copy_(image + at * row_bytes, stride * pixel_bytes, to + begin * step, step, end - begin,
              channels_);
        if (end < count) copy_(fill, 0, to + end * step, step, count - end, channels_);
      } else {
        copy_(fill, 0, to, step, count, channels_);
      }
      to += channels_ * sizeof(int16_t);
    }
  }

  template <typename In, int Size>
  EDGEDL_INLINE static void copy_pieces(uintptr_t from, uintptr_t from_step, uintptr_t to,
                                        uintptr_t to_step, int count) {
    const uintptr_t end = to + count * to_step;
    do {
      repeat<Size>([&](int i) EDGEDL_INLINE {
        reinterpret_cast<int16_t*>(to)[i] = reinterpret_cast<const In*>(from)[i];
      });
      pin(from += from_step);
      pin(to += to_step);
    } while (to != end);
  }

  // Many channels go pixel by pixel, and the few that are left go along the row.
  template <typename In>
  EDGEDL_INNER_LOOP static void copy(uintptr_t from, uintptr_t from_step, uintptr_t to,
                                     uintptr_t to_step, int pixels, int channels) {
    const auto skip = [&](int count) EDGEDL_INLINE {
      from += count * sizeof(In);
      to += count * sizeof(int16_t);
      channels -= count;
    };
    if (channels >= 8 && from_step == channels * sizeof(In) &&
        to_step == channels * sizeof(int16_t)) {
      channels *= pixels;  // they run on, as in a pointwise layer
      pixels = 1;
      if (channels >= 16) {
        copy_pieces<In, 16>(from, 16 * sizeof(In), to, 16 * sizeof(int16_t), channels >> 4);
        skip(channels & ~15);
      }
    }
    if (channels >= 8) {
      for (int pixel = 0; pixel < pixels; ++pixel) {
        copy_pieces<In, 8>(from + pixel * from_step, 8 * sizeof(In), to + pixel * to_step,
                           8 * sizeof(int16_t), channels >> 3);
      }
      skip(channels & ~7);
    }
    for (; channels >= 3; skip(3)) copy_pieces<In, 3>(from, from_step, to, to_step, pixels);
    for (; channels > 0; skip(1)) copy_pieces<In, 1>(from, from_step, to, to_step, pixels);
  }

  template <typename In>
  EDGEDL_INNER_LOOP static void copy_gray(uintptr_t from, uintptr_t from_step, uintptr_t to,
                                          uintptr_t to_step, int pixels, int) {
    copy_pieces<In, 1>(from, from_step, to, to_step, pixels);
  }

  template <typename In>
  static Copy copy_for(const Params& p) {
    return p.channels == p.groups ? copy_gray<In> : copy<In>;
  }

  const Params& p_;
  const uintptr_t input_, fill_;
  int16_t* const scratch_;
  const Copy copy_;
  const int element_bytes_;
  const int channels_;  // in a group
  const int depth_;
  const bool in_place_;
  int pixels_ = 0;
  const int16_t* windows_[most_pixels + most_tile_pixels - 1];
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
