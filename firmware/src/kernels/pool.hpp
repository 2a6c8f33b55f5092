// Slides a window over [N, H, W, C]. With a scratch, which holds a row, windows that overlap share
// their work: a first pass folds down every column, and a second one across those results.
#pragma once

#include <initializer_list>

#include "fold.hpp"
#include "scaling.hpp"

namespace edgedl {
namespace detail {

constexpr int max_taps = 1 << 16;

// A window's way along one axis.
struct Slide {
  int32_t taps;
  int32_t stride;
  int32_t dilation;
  int32_t before;
  int32_t after;

  struct Taps {
    int first;  // its position
    int count;
  };

  // Whether every position of this many windows is a harmless int.
  bool is_bounded(int windows) const {
    for (const int32_t value : {taps, stride, dilation}) {
      if (value < 1 || value > max_taps) return false;
    }
    return before >= 0 && before <= max_taps && after >= 0 && after <= max_taps &&
           int64_t{windows - 1} * stride + int64_t{taps - 1} * dilation < 1 << 30;
  }

  // The taps of a window that lie within low..end.
  Taps within(int window, int low, int end) const {
    const int start = window * stride - before, last = start + (taps - 1) * dilation;
    const int skipped = start < low ? (low - start + dilation - 1) / dilation : 0;
    const int count = taps - skipped - (last >= end ? (last - end) / dilation + 1 : 0);
    return count > 0 ? Taps{start + skipped * dilation, count} : Taps{0, 0};
  }
};

// A pass: `count` neighbouring results, each of `taps` elements that lie `stride` apart.
struct Pass {
  int first;
  int taps, stride;
  int count;
};

struct Unchanged {
  int32_t operator()(int32_t total) const { return total; }
};

// Stores finish(total) for whole groups of results, and then for the rest one by one.
template <typename Fold, int width = lanes, typename Result, typename Finish = Unchanged>
EDGEDL_INNER_LOOP void fold_pass(const void* input, Pass pass, Result* results,
                                 const Finish& given = Finish()) {
  const Finish finish = given;  // a copy, which no store can change
  if (pass.taps == 0) {
    for (int i = 0; i < pass.count; ++i) results[i] = static_cast<Result>(finish(Fold::start));
    return;
  }
  const auto* x = static_cast<const typename Fold::Element*>(input) + pass.first;
  const int stride = pass.stride, span = (pass.taps - 1) * stride, rest = pass.count % width;
  for (Result* const end = results + (pass.count - rest); results != end; pin(results += width)) {
    typename Fold::Total totals[width];
    repeat<width>([&](int lane) EDGEDL_INLINE { pin(totals[lane] = x[lane]); });
    for (const auto* values = x + span; values != x; pin(values -= stride)) {
      repeat<width>([&](int lane) EDGEDL_INLINE {
        pin(totals[lane] = Fold::fold(totals[lane], values[lane]));
      });
    }
    repeat<width>([&](int lane)
                      EDGEDL_INLINE { results[lane] = static_cast<Result>(finish(totals[lane])); });
    pin(x += width);
  }
  if (rest) fold_pass<Fold, 1>(x, Pass{0, pass.taps, stride, rest}, results, given);
}

struct Pool {
  Slide down;
  Slide across;

  bool fits(const Layer& layer) const {
    const View x = layer.input(), y = layer.output();
    return maps_quantized(layer) && x.rank == 4 && y.rank == 4 && x.shape[0] == y.shape[0] &&
           x.shape[3] == y.shape[3] && down.is_bounded(y.shape[1]) &&
           across.is_bounded(y.shape[2]) && down.taps <= max_taps / across.taps;
  }

  bool fits_passes(const Layer& layer, size_t total_bytes) const {
    const int32_t* from = layer.input().shape;
    return across.stride == 1 && layer.scratch_bytes() / total_bytes >= size_t(from[2] * from[3]);
  }

  // For each row of the output, calls fold_down(pass over the input), and then
  // fold_across(pass over its results, the window's rows, row, column) from left to right.
  template <typename Down, typename Across>
  void for_each_pass(const Layer& layer, Down&& fold_down, Across&& fold_across) const {
    const int32_t *from = layer.input().shape, *to = layer.output().shape;
    const int height = from[1], width = from[2], channels = from[3], line = width * channels;
    const int row_stride = clamp<int>(down.dilation, 1, height) * line;
    const int column_stride = clamp<int>(across.dilation, 1, width) * channels;
    const int span = (across.taps - 1) * across.dilation;
    for (int image = 0; image < to[0]; ++image) {
      for (int row = 0; row < to[1]; ++row) {
        const Slide::Taps rows = down.within(row, 0, height);
        fold_down(Pass{(image * height + rows.first) * line, rows.count, row_stride, line});
        for (int column = 0, pixels; column < to[2]; column += pixels) {
          const Slide::Taps columns = across.within(column, 0, width);
          // The windows that are clear of the padding make one pass.
          const int clear = columns.count == across.taps ? width - span - columns.first : 1;
          pixels = clamp<int>(clear, 1, to[2] - column);
          const Pass pass{columns.first * channels, columns.count, column_stride,
                          pixels * channels};
          fold_across(pass, rows.count, row, column);
        }
        layer.keep_alive();
      }
    }
  }

  // Calls body(index of the window's first element, window, row, column) for each output pixel.
  template <typename Body>
  void for_each(const Layer& layer, Body&& body) const {
    const int32_t *from = layer.input().shape, *to = layer.output().shape;
    const int height = from[1], width = from[2], channels = from[3];
    // A dilation beyond the input is never stepped, but its stride could overflow.
    const int row_stride = clamp<int>(down.dilation, 1, height) * width * channels;
    const int column_stride = clamp<int>(across.dilation, 1, width) * channels;
    for (int image = 0; image < to[0]; ++image) {
      for (int row = 0; row < to[1]; ++row) {
        const Slide::Taps rows = down.within(row, 0, height);
        for (int column = 0; column < to[2]; ++column) {
          const Slide::Taps columns = across.within(column, 0, width);
          const int first = ((image * height + rows.first) * width + columns.first) * channels;
          body(first, Window{rows.count, row_stride, columns.count, column_stride}, row, column);
        }
        layer.keep_alive();
      }
    }
  }
};

}  // namespace detail
}  // namespace edgedl
