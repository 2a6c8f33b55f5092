// Windows that overlap share their work: a first pass folds down every column into the scratch,
// and a second one across those results. The scratch holds one line or two.
#pragma once

#include "pool.hpp"

namespace edgedl {
namespace detail {

// Folds the taps from `first` to `last`.
template <typename Fold, int Lanes>
EDGEDL_INLINE inline Totals<Fold, Lanes> fold_taps(const typename Fold::Element* first,
                                                   const typename Fold::Element* last, int step) {
  Totals<Fold, Lanes> totals(first);
  if (last == first) return totals;
  do totals.add(last);
  while (pin(last -= step), last != first);
  return totals;
}

// `count` neighbouring results, each of `taps` elements that lie `step` apart.
template <typename Fold, typename Y, typename Finish>
EDGEDL_INNER_LOOP void fold_pass(const typename Fold::Element* x, int taps, int step, Y* y,
                                 int count, const Finish& given) {
  const Finish finish = given;  // a copy, which no store can change
  const int span = (taps - 1) * step;
  Y* const end = y + count;
  // Two results that lie a step apart have all taps in common but one.
  if (taps > 2 && step % lanes == 0) {
    for (; end - y >= 2 * step; x += step, y += step) {
      const Y* const half = y + step;
      do {
        auto common = fold_taps<Fold, lanes>(x + step, x + span, step);
        common.write_with(x, y, finish);
        common.add(x + span + step);
        common.write(y + step, finish);
      } while (pin(x += lanes), pin(y += lanes), y != half);
    }
  }
  for (const Y* const rest = end - size_t(end - y) % lanes; y != rest;
       pin(x += lanes), pin(y += lanes))
    fold_taps<Fold, lanes>(x, x + span, step).write(y, finish);
  for (; y != end; ++x, ++y) fold_taps<Fold, 1>(x, x + span, step).write(y, finish);
}

// For a layer that has passed check_pool.
inline const char* check_passes(const Layer& layer, size_t total_bytes) {
  const Pool& p = layer.params<Pool>();
  EDGEDL_REQUIRE(Extent(p.down, p.runs_down()).fewest_taps > 0 &&
                 Extent(p.across, p.runs_across()).fewest_taps > 0);
  EDGEDL_REQUIRE(p.across.stride == p.channels &&
                 layer.scratch_bytes() / total_bytes >= size_t(p.line));
  return nullptr;
}

// `Down` folds the input into lines of what `Across` folds.
template <typename Down, typename Across, typename Y, typename Finish>
const char* fold_in_passes(const Layer& layer) {
  using Total = typename Across::Element;
  const Pool& p = layer.params<Pool>();
  const auto* const x = static_cast<const typename Down::Element*>(layer.input().data);
  Y* y = static_cast<Y*>(layer.output().data);
  Total* const scratch = static_cast<Total*>(layer.scratch());
  const bool holds_two =
      p.down.stride == p.line && layer.scratch_bytes() / sizeof(Total) >= 2 * size_t(p.line);
  const Finish any_count(layer);
  for (const Run& down : p.runs_down()) {
    for (int row = 0; row < down.windows;) {
      const int lines = holds_two && row + 1 < down.windows ? 2 : 1;
      fold_pass<Down>(x + down.first + row * p.down.stride, down.taps, p.down.step, scratch,
                      lines * p.line, Unchanged());
      for (const Total *line = scratch, *const end = line + lines * p.line; line != end;
           line += p.line) {
        for (const Run& across : p.runs_across()) {
          const int count = across.windows * p.channels;
          fold_pass<Across>(line + across.first, across.taps, p.across.step, y, count,
                            any_count.over(down.counted * across.counted));
          y += count;
        }
      }
      row += lines;
      layer.keep_alive();
    }
  }
  return nullptr;
}

}  // namespace detail
}  // namespace edgedl
