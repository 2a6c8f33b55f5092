// Sums and extremes over a window, for several neighbouring channels at once.
#pragma once

#include <limits>

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {

// As many totals as stay in a chip's registers, or as fill a PC's vectors.
constexpr int chip_lanes = 8;
constexpr int lanes = sizeof(void*) > 4 ? 16 : chip_lanes;

// Strides count elements.
struct Window {
  int rows, row_stride;
  int columns, column_stride;
};

template <typename T>
struct Sum {  // of up to 2^16 elements
  using Element = T;
  using Total = int32_t;
  static constexpr Total start = 0;
  static Total fold(Total total, Element value) { return total + value; }
};

template <typename T>
struct Highest {
  using Element = T;
  using Total = T;
  static constexpr Total start = (std::numeric_limits<T>::min)();
  static Total fold(Total total, Element value) { return value > total ? value : total; }
};

template <typename T>
struct Lowest {
  using Element = T;
  using Total = T;
  static constexpr Total start = (std::numeric_limits<T>::max)();
  static Total fold(Total total, Element value) { return value < total ? value : total; }
};

template <typename Fold, int Lanes, typename Result>
void fold_lanes(const typename Fold::Element* x, const Window& window, Result* results) {
  typename Fold::Total totals[Lanes];
  repeat<Lanes>([&](int lane) EDGEDL_INLINE { totals[lane] = Fold::start; });
  for (int row = 0; row < window.rows; ++row) {
    for (int column = 0; column < window.columns; ++column) {
      const auto* values = x + row * window.row_stride + column * window.column_stride;
      repeat<Lanes>([&](int lane)
                        EDGEDL_INLINE { totals[lane] = Fold::fold(totals[lane], values[lane]); });
    }
  }
  repeat<Lanes>([&](int lane) EDGEDL_INLINE { results[lane] = totals[lane]; });
}

// Folds the windows that start at x[0] to x[count - 1].
template <typename Fold, int width = lanes, typename Result>
void fold_windows(const typename Fold::Element* x, const Window& window, int count,
                  Result* results) {
  for (; count >= width; count -= width, x += width, results += width) {
    fold_lanes<Fold, width>(x, window, results);
  }
  if (width > 1)
    fold_windows<Fold, (width > chip_lanes ? chip_lanes : 1)>(x, window, count, results);
}

// The same behind one signature, so that a kernel chooses its types once.
template <typename Fold>
void fold_view(const View& x, int first, const Window& window, int count, int32_t* results) {
  fold_windows<Fold>(static_cast<const typename Fold::Element*>(x.data) + first, window, count,
                     results);
}

using ViewFold = void (*)(const View&, int, const Window&, int, int32_t*);

template <template <typename> class Fold>
ViewFold fold_for(Type type) {
  return by_type(type, fold_view<Fold<uint8_t>>, fold_view<Fold<int8_t>>, fold_view<Fold<int16_t>>);
}

}  // namespace detail
}  // namespace edgedl
