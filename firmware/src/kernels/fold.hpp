// Sums and extremes over a window, for several neighbouring channels at once.
#pragma once

#include <limits>
#include <type_traits>

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {

// As many totals as stay in a chip's registers, or as fill a PC's vectors.
constexpr int chip_lanes = 8;
constexpr int lanes = sizeof(void*) > 4 ? 16 : chip_lanes;

// Strides count elements, and are positive.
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

// A PC's vectors hold more narrow elements, but a chip would have to extend them at each step.
template <typename T>
using Extreme = typename std::conditional<(lanes > chip_lanes), T, int32_t>::type;

template <typename T>
struct Highest {
  using Element = T;
  using Total = Extreme<T>;
  static constexpr Total start = (std::numeric_limits<T>::min)();
  static Total fold(Total total, Element value) { return value > total ? value : total; }
};

template <typename T>
struct Lowest {
  using Element = T;
  using Total = Extreme<T>;
  static constexpr Total start = (std::numeric_limits<T>::max)();
  static Total fold(Total total, Element value) { return value < total ? value : total; }
};

template <typename Fold, int Lanes, typename Result>
EDGEDL_INLINE inline void fold_lanes(const typename Fold::Element* x, const Window& window,
                                     Result* results) {
  typename Fold::Total totals[Lanes];
  repeat<Lanes>([&](int lane) EDGEDL_INLINE { totals[lane] = Fold::start; });
  for (int row = window.columns ? window.rows : 0; row != 0; --row, x += window.row_stride) {
    const auto *values = x, *const end = x + window.columns * window.column_stride;
    do {
      repeat<Lanes>([&](int lane) EDGEDL_INLINE {
        pin(totals[lane] = Fold::fold(totals[lane], values[lane]));
      });
    } while ((values += window.column_stride) != end);
  }
  repeat<Lanes>([&](int lane) EDGEDL_INLINE { results[lane] = static_cast<Result>(totals[lane]); });
}

// Folds the windows that start at x[0] to x[count - 1].
template <typename Fold, int width = lanes, typename Result>
void fold_windows(const typename Fold::Element* x, const Window& given, int count,
                  Result* results) {
  const Window window = given;  // a copy, which no store can change
  for (; count >= width; count -= width, x += width, results += width) {
    fold_lanes<Fold, width>(x, window, results);
  }
  if (width > 1 && count > 0)
    fold_windows<Fold, (width > chip_lanes ? chip_lanes
                        : width > 2        ? 2
                                           : 1)>(x, given, count, results);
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
