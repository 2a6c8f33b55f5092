// Slides a window over [N, H, W, C].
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

struct Pool {
  Slide down;
  Slide across;

  bool fits(const Layer& layer) const {
    const View x = layer.input(), y = layer.output();
    return maps_quantized(layer) && x.rank == 4 && y.rank == 4 && x.shape[0] == y.shape[0] &&
           x.shape[3] == y.shape[3] && down.is_bounded(y.shape[1]) &&
           across.is_bounded(y.shape[2]) && down.taps <= max_taps / across.taps;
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
