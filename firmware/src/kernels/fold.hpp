// Sums and extremes over a window, for several neighbouring channels at once.
#pragma once

#include <limits>
#include <utility>

#include "kernel.hpp"

namespace edgedl::detail {

// As many totals as stay in a chip's registers.
constexpr int lanes = 8;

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
  template <typename U>
  static U fold(U total, U value) {
    return total + value;
  }
};

template <typename T>
struct Highest {
  using Element = T;
  using Total = T;
  static constexpr Total start = (std::numeric_limits<T>::min)();
  template <typename U>
  static U fold(U total, U value) {
    return value > total ? value : total;
  }
};

template <typename T>
struct Lowest {
  using Element = T;
  using Total = T;
  static constexpr Total start = (std::numeric_limits<T>::max)();
  template <typename U>
  static U fold(U total, U value) {
    return value < total ? value : total;
  }
};

template <typename Fold, typename Result, int... lane>
void fold_lanes(const typename Fold::Element* x, const Window& window, Result* results,
                std::integer_sequence<int, lane...>) {
  using Total = typename Fold::Total;
  // The pack unrolls the lanes at any optimisation level.
  Total totals[] = {(static_cast<void>(lane), Fold::start)...};
  for (int row = 0; row < window.rows; ++row) {
    for (int column = 0; column < window.columns; ++column) {
      const auto* values = x + row * window.row_stride + column * window.column_stride;
      ((totals[lane] = Fold::template fold<Total>(totals[lane], values[lane])), ...);
    }
  }
  ((results[lane] = totals[lane]), ...);
}

// Folds the windows that start at x[0] to x[count - 1].
template <typename Fold, typename Result>
void fold_windows(const typename Fold::Element* x, const Window& window, int count,
                  Result* results) {
  int done = 0;
  for (; done + lanes <= count; done += lanes) {
    fold_lanes<Fold>(x + done, window, results + done, std::make_integer_sequence<int, lanes>());
  }
  for (; done < count; ++done) {
    fold_lanes<Fold>(x + done, window, results + done, std::make_integer_sequence<int, 1>());
  }
}

}  // namespace edgedl::detail
