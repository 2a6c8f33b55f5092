// Folds windows, as pools and most reductions do. edgedl/ops/windows.py is the other side.
#pragma once

#include "../scaling.hpp"
#include "fold.hpp"

namespace edgedl {
namespace detail {

constexpr int max_taps = 1 << 16;

// Neighbouring windows along one axis, of which the padding cuts off equally much.
struct Run {
  int32_t windows;
  int32_t first;    // element under the first one
  int32_t taps;     // that lie on the input
  int32_t counted;  // taps that a mean divides by
};

// The windows' way along one axis, in elements.
struct Way {
  int32_t stride;  // from a window to the next
  int32_t step;    // from a tap to the next
  int32_t run_count;
};

struct Runs {
  const Run *first, *last;

  const Run* begin() const { return first; }
  const Run* end() const { return last; }
};

// What runs add up to. No window fits if one is malformed.
struct Extent {
  int64_t windows = 0, furthest = 0;
  int32_t fewest_taps = max_taps, most_taps = 1;

  EDGEDL_OUT_OF_LINE Extent(const Way& way, Runs runs) {
    const auto within = [](int32_t value, int32_t low) {
      return value >= low && value <= max_elements;
    };
    for (const Run& run : runs) {
      if (!(within(way.stride, 0) && within(way.step, 1) && within(run.windows, 1) &&
            within(run.first, 0) && within(run.taps, 0) && within(run.counted, 1))) {
        furthest = max_elements;
        return;
      }
      const int64_t last = run.first + int64_t{run.windows - 1} * way.stride;
      const int32_t steps = larger(run.taps - 1, 0);
      furthest = clamp<int64_t>(last + int64_t{steps} * way.step, furthest, max_elements);
      fewest_taps = smaller(fewest_taps, run.taps);
      most_taps = larger(most_taps, larger(run.taps, run.counted));
      windows += run.windows;
    }
  }
};

// The runs follow it: those down, and then those across.
struct Pool {
  int32_t channels;  // neighbouring elements that each have a result
  int32_t line;      // elements that a way across stays within
  Way down, across;

  Runs runs_down() const {
    const Run* first = reinterpret_cast<const Run*>(this + 1);
    return {first, first + down.run_count};
  }
  Runs runs_across() const { return {runs_down().last, runs_down().last + across.run_count}; }
};

// How totals become results. One of these is made for each run, and told what it counts.
struct Unchanged {
  static bool allows(const Layer& layer, int) { return layer.input().type == layer.output().type; }

  Unchanged() = default;
  explicit Unchanged(const Layer&) {}
  Unchanged over(int) const { return *this; }
  int32_t operator()(int32_t total) const { return total; }
};

template <typename Finish>
const char* check_pool(const Layer& layer) {
  EDGEDL_REQUIRE(layer.record.params.count * sizeof(int32_t) >= sizeof(Pool));
  const Pool& p = layer.params<Pool>();
  EDGEDL_REQUIRE(uint32_t(p.down.run_count | p.across.run_count) < max_elements);
  EDGEDL_REQUIRE(
      layer.takes(1, 1, 0, sizeof(Pool) + (p.down.run_count + p.across.run_count) * sizeof(Run)));
  EDGEDL_REQUIRE(maps_quantized(layer));
  const Extent down(p.down, p.runs_down()), across(p.across, p.runs_across());
  EDGEDL_REQUIRE(p.channels > 0 && across.furthest + p.channels <= p.line &&
                 down.furthest + p.line <= layer.input().size);
  EDGEDL_REQUIRE(is_product(layer.output().size, down.windows, across.windows, p.channels));
  EDGEDL_REQUIRE(down.most_taps <= max_taps / across.most_taps &&
                 Finish::allows(layer, down.most_taps * across.most_taps));
  return nullptr;
}

struct Window {
  int rows, row_step;
  int row_size, step;  // a row's taps lie within so many elements
};

template <typename Fold, int Lanes>
EDGEDL_INLINE inline Totals<Fold, Lanes> fold_window(const typename Fold::Element* x,
                                                     const Window& window) {
  Totals<Fold, Lanes> totals;
  for (int row = window.rows; row != 0; --row, x += window.row_step) {
    const auto *values = x, *const end = x + window.row_size;
    do totals.add(values);
    while (pin(values += window.step), values != end);
  }
  return totals;
}

// Extremes keep their type.
template <typename Fold, int Lanes>
EDGEDL_INLINE inline void write(const Totals<Fold, Lanes>& totals, Unchanged, const View& y,
                                int first) {
  totals.write(static_cast<typename Fold::Element*>(y.data) + first, Unchanged());
}

// Sums take much code to finish, so that is not unrolled.
template <typename X, int Lanes, typename Finish>
EDGEDL_INLINE inline void write(const Totals<Sum<X>, Lanes>& totals, const Finish& finish,
                                const View& y, int first) {
  int32_t sums[Lanes];
  totals.write(sums, Unchanged());
  for (const int32_t sum : sums) store(y, first++, finish(sum));
}

// Each window by itself.
template <typename Fold, typename Finish>
EDGEDL_INNER_LOOP const char* fold_windows(const Layer& layer) {
  const Pool& p = layer.params<Pool>();
  const auto* const x = static_cast<const typename Fold::Element*>(layer.input().data);
  const View y = layer.output();
  int written = 0;
  const Finish any_count(layer);
  for (const Run& down : p.runs_down()) {
    for (int row = 0; row < down.windows; ++row) {
      for (const Run& across : p.runs_across()) {
        const Finish finish = any_count.over(down.counted * across.counted);
        const Window window{across.taps ? down.taps : 0, p.down.step, across.taps * p.across.step,
                            p.across.step};
        const auto* corner = x + down.first + row * p.down.stride + across.first;
        for (int left = across.windows; left != 0; --left, corner += p.across.stride) {
          const auto *from = corner, *const end = from + p.channels;
          const auto pass = [&](int count) EDGEDL_INLINE { from += count, written += count; };
          for (; end - from >= lanes; pass(lanes))
            write(fold_window<Fold, lanes>(from, window), finish, y, written);
          for (; lanes > chip_lanes && end - from >= chip_lanes; pass(chip_lanes))
            write(fold_window<Fold, chip_lanes>(from, window), finish, y, written);
          for (; from != end; pass(1))
            write(fold_window<Fold, 1>(from, window), finish, y, written);
        }
      }
      layer.keep_alive();
    }
  }
  return nullptr;
}

template <template <typename> class Fold, typename Finish>
const char* run_pool(const Layer& layer) {
  return by_type(layer.input().type, fold_windows<Fold<uint8_t>, Finish>,
                 fold_windows<Fold<int8_t>, Finish>, fold_windows<Fold<int16_t>, Finish>)(layer);
}

template <template <typename> class Fold, typename Finish>
constexpr Kernel pool_kernel() {
  return {check_pool<Finish>, run_pool<Fold, Finish>};
}

}  // namespace detail
}  // namespace edgedl
