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
  uint32_t tally;   // what its columns have added to the lister's

  template <typename Weight>
  EDGEDL_INLINE const Weight* weights_of(const Entry* entry) const {
    const Weight* weights = reinterpret_cast<const Weight*>(block + entry->offset);
    pin(weights);
    return weights;
  }
};

// Lists a column's inputs, one pixel after another. conv_paired.hpp has the other lister.
template <typename In>
class Lister {
 public:
  using Input = In;
  static constexpr bool has_pointwise_loop = false;  // not worth its code for three types

  static bool takes(const Layer& layer) {
    return layer.input().type == type_of<In>() && !has_extra(layer);
  }

  Lister(const void*, int tap_bytes) : tap_bytes_(tap_bytes) {}

  // `first` is the index, within a column, of the first input that is not in the padding.
  EDGEDL_INLINE void begin_column(int offset, int first) { offset_ = offset + first * tap_bytes_; }
  EDGEDL_INLINE void end_column() {}
  EDGEDL_INLINE void advance(int) {}
  uint32_t tally() const { return 0; }

  EDGEDL_INLINE void take(int value, int, Entry*& to) {
    if (value) {
      to->offset = static_cast<uint16_t>(offset_);
      to->value = static_cast<int16_t>(value);
      pin(++to);
    }
    pin(offset_ += tap_bytes_);
  }

 private:
  const int tap_bytes_;
  int offset_ = 0;
};

// One more entry, with a negative value, follows the list.
class List {
 public:
  static constexpr int max_columns = 40;
  static constexpr int max_offset = 1 << 16;

  // `tap_bytes` is the size of the weights that one input has in a block.
  EDGEDL_OUT_OF_LINE List(const Layer& layer, int tap_bytes)
      : p_(layer.params<Params>()),
        input_(layer.input().data),
        extra_(has_extra(layer) ? layer.constant(extra_constant).data : nullptr),
        tap_bytes_(tap_bytes),
        column_bytes_(p_.taps_y * p_.channels * tap_bytes),
        most_columns_(smaller(max_columns, max_offset / column_bytes_)),
        capacity_(static_cast<int>(layer.scratch_bytes() / sizeof(Entry)) - 1) {
    columns_[0] = {static_cast<Entry*>(layer.scratch()), 0};
  }

  // Lists as many pixels as there is room for, and at least one. Rows count through the batch.
  template <typename Lister>
  EDGEDL_INNER_LOOP void fill(int row, int first_pixel) {
    using In = typename Lister::Input;
    const Axis y = p_.y(), x = p_.x();
    const Taps rows(y, row % y.outputs);
    const int channels = p_.channels, left = x.start(first_pixel);
    const uintptr_t pixel_bytes = channels * sizeof(In), row_bytes = x.inputs * pixel_bytes;
    const uintptr_t corner = uintptr_t(input_) + left * pixel_bytes +
                             (row / y.outputs * y.inputs + rows.input) * row_bytes;
    const int most_pixels =
        smaller(x.outputs - first_pixel, (most_columns_ - x.taps) / x.stride + 1);
    Entry* end = columns_[0].first;
    const Entry* const full = end + (capacity_ - smaller(x.stride, x.taps) * y.taps * channels);
    Lister lister(extra_, tap_bytes_);
    int pixels = 0, column = 0, window = 0;
    const auto is_full = [&]() EDGEDL_INLINE { return ++pixels == most_pixels || end > full; };
    const bool is_pointwise = x.taps * y.taps == 1 && x.stride == 1;
    if (Lister::has_pointwise_loop && is_pointwise && rows.count && left >= 0 &&
        left + most_pixels <= x.inputs) {
      const In* from = reinterpret_cast<const In*>(corner);
      do {
        lister.begin_column(pixels * column_bytes_, 0);
        from = append(from, channels, lister, end);
        lister.end_column();
        columns_[pixels + 1] = {end, lister.tally()};
      } while (!is_full());
      return close(end, pixels);
    }
    do {
      do {
        if (column >= window && x.holds(left + column)) {
          lister.begin_column(column * column_bytes_, rows.first * channels);
          uintptr_t from = corner + column * pixel_bytes;
          for (int tap = rows.count; tap != 0; --tap, from += y.dilation * row_bytes) {
            append(reinterpret_cast<const In*>(from), channels, lister, end);
          }
          lister.end_column();
        }
        columns_[++column] = {end, lister.tally()};
      } while (column != window + x.taps);
      window += x.stride;
    } while (!is_full());
    close(end, pixels);
  }

  int depth() const { return p_.taps_x * p_.taps_y * p_.channels; }
  int pixels() const { return pixels_; }

  // Calls body(window, pixel) for each listed pixel.
  template <typename Body>
  EDGEDL_INLINE void for_each(const Block& block, Body body) const {
    const int stride = p_.stride_x, taps = p_.taps_x, pixels = pixels_;
    const uintptr_t step = uintptr_t(stride) * column_bytes_;
    uintptr_t weights = uintptr_t(block.weights);
    for (int pixel = 0, column = 0; pixel != pixels; ++pixel, column += stride, weights -= step) {
      const Column *first = columns_ + column, *end = first + taps;
      body(Window{first->first, end->first, weights, end->tally - first->tally}, pixel);
    }
  }

 private:
  struct Column {
    Entry* first;
    uint32_t tally;  // the lister's, before it
  };

  EDGEDL_INLINE void close(Entry* end, int pixels) {
    end->value = -1;
    pixels_ = pixels;
  }

  // Returns the input after those.
  template <typename In, typename Lister>
  EDGEDL_INLINE static const In* append(const In* from, int count, Lister& lister, Entry*& to) {
    for (const In* const end = from + (count & ~7); from != end; pin(from += 8)) {
      repeat<8>([&](int i) EDGEDL_INLINE { lister.take(from[i], i, to); });
      lister.advance(8);
    }
    for (count &= 7; count != 0; --count) {
      lister.take(*from++, 0, to);
      lister.advance(1);
    }
    return from;
  }

  const Params& p_;
  const void *const input_, *const extra_;
  const int tap_bytes_, column_bytes_;
  const int most_columns_;
  const int capacity_;  // in entries
  int pixels_ = 0;
  Column columns_[max_columns + 1];
};

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
