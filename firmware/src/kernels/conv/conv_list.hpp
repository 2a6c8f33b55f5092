// Lists the inputs that are not zero, for some neighbouring pixels of one output row.
//
// The list runs along the row, one input column after another. So a pixel's window is a range of
// it, and a column is listed once for all the windows that it is in.
#pragma once

#include "conv_variant.hpp"

namespace edgedl {
namespace detail {
namespace conv {

struct Entry {
  uint16_t offset;  // of its weights in a block, in bytes, for the list's first window
  int16_t value;
};

struct Window {
  const Entry* begin;
  const Entry* end;
  uintptr_t block;  // less the window's distance from the first

  template <typename Weight>
  EDGEDL_INLINE const Weight* weights_of(const Entry* entry) const {
    const Weight* weights = reinterpret_cast<const Weight*>(block + entry->offset);
    pin(weights);
    return weights;
  }
};

class List {
 public:
  static constexpr int max_columns = 40;
  static constexpr int max_offset = 1 << 16;

  // `tap_bytes` is the size of the weights that one input has in a block.
  List(const Layer& layer, int tap_bytes)
      : p_(layer.params<Params>()),
        input_(layer.input().data),
        tap_bytes_(tap_bytes),
        column_bytes_(p_.taps_y * p_.channels * tap_bytes),
        columns_(smaller(max_columns, max_offset / column_bytes_)),
        capacity_(static_cast<int>(layer.scratch_bytes() / sizeof(Entry))) {
    starts_[0] = static_cast<Entry*>(layer.scratch());
  }

  // Lists as many pixels as there is room for, and at least one. Rows count through the batch.
  template <typename In>
  EDGEDL_INNER_LOOP void fill(int row, int first_pixel) {
    const Axis y = p_.y(), x = p_.x();
    const int channels = p_.channels, top = y.start(row % y.outputs), left = x.start(first_pixel);
    const int most_for_a_pixel = smaller(x.stride, x.taps) * y.taps * channels;
    const In* const image =
        static_cast<const In*>(input_) + row / y.outputs * y.inputs * x.inputs * channels;
    Entry* end = starts_[0];
    int pixels = 0, column = 0, window = 0;
    do {
      for (; column < window + x.taps; starts_[++column] = end) {
        if (column < window || !x.holds(left + column)) continue;
        int offset = column * column_bytes_;
        for (int tap = 0, at = top; tap < y.taps; ++tap, at += y.dilation) {
          if (y.holds(at)) {
            end = append(image + (at * x.inputs + left + column) * channels, channels, offset, end);
          }
          offset += channels * tap_bytes_;
        }
      }
      window += x.stride;
    } while (++pixels < x.outputs - first_pixel && window + x.taps <= columns_ &&
             end - starts_[0] + most_for_a_pixel <= capacity_);
    pixels_ = pixels;
  }

  int pixels() const { return pixels_; }

  EDGEDL_INLINE Window window(int pixel, const Block& block) const {
    const int column = pixel * p_.stride_x;
    return {starts_[column], starts_[column + p_.taps_x],
            reinterpret_cast<uintptr_t>(block.weights) - column * column_bytes_};
  }

 private:
  template <typename In>
  EDGEDL_INLINE Entry* append(const In* from, int count, int offset, Entry* to) const {
    const int step = tap_bytes_;
    const auto take = [&](int i) EDGEDL_INLINE {
      if (const int value = from[i]) {
        to->offset = static_cast<uint16_t>(offset);
        to->value = static_cast<int16_t>(value);
        pin(++to);
      }
      pin(offset += step);
    };
    const In* const end = from + count;
    for (const In* stop = end - (count & 7); from != stop; from += 8) repeat<8>(take);
    for (; from != end; ++from) take(0);
    return to;
  }

  const Params& p_;
  const void* const input_;
  const int tap_bytes_, column_bytes_;
  const int columns_;   // that the list may span
  const int capacity_;  // in entries
  int pixels_ = 0;
  Entry* starts_[max_columns + 1];  // each column's first entry
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
