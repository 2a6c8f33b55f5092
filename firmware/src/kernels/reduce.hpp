// What the kernels that reduce over any axes share.
#pragma once

#include "fold.hpp"
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

// Both walks step through the input: from one result to the next, and over what makes one.
struct Reduction {
  int32_t variant;  // 0 or 1: which of its two operators a kernel computes
  Walk kept;
  Walk reduced;
};

inline const char* check_reduction(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Reduction)) && maps_quantized(layer));
  const Reduction& p = layer.params<Reduction>();
  const int size = layer.input().size;
  EDGEDL_REQUIRE(p.kept.size() == layer.output().size &&
                 int64_t{p.kept.size()} * p.reduced.size() == size);
  EDGEDL_REQUIRE(p.reduced.stays_within(0, 0, size) &&
                 p.kept.stays_within(0, 0, size - p.reduced.reach(0, 1)));
  EDGEDL_REQUIRE(p.reduced.row().strides[0] > 0);
  EDGEDL_REQUIRE(p.kept.stays_within(1, 0, 1) && p.reduced.stays_within(1, 0, 1));
  return nullptr;
}

// Whether each result comes from one piece of one row.
inline bool is_short(const Reduction& p) {
  return p.reduced.rank == 1 && p.reduced.row().size <= piece_size;
}

// For those. finish(values, count) turns what `fold` gives into outputs.
template <typename Finish>
void reduce_short(const Layer& layer, ViewFold fold, Finish finish) {
  constexpr int block = 32;  // results at a time
  const Reduction& p = layer.params<Reduction>();
  const View x = layer.input(), y = layer.output();
  const Walk::Axis kept = p.kept.row();
  const Window window{1, 0, p.reduced.row().size, p.reduced.row().strides[0]};
  int written = 0;
  p.kept.for_each_row([&](int row, int) {
    for (int done = 0; done < kept.size; done += block) {
      const int count = clamp<int>(kept.size - done, 1, block);
      const int at_once = kept.strides[0] == 1 ? count : 1;
      int32_t values[block];
      for (int i = 0; i < count; i += at_once) {
        fold(x, row + (done + i) * kept.strides[0], window, at_once, values + i);
      }
      finish(values, count);
      store_all(values, count, y, written);
      written += count;
      layer.keep_alive();
    }
  });
}

// For any other. `fold` gets pieces short enough to sum in 32 bits. merge(total, piece's)
// joins those, from `start` on, and finish(total) gives the output.
template <typename Merge, typename Finish>
void reduce(const Layer& layer, ViewFold fold, int64_t start, Merge merge, Finish finish) {
  const Reduction& p = layer.params<Reduction>();
  const View x = layer.input(), y = layer.output();
  const Walk::Axis kept = p.kept.row(), reduced = p.reduced.row();
  const int width = kept.strides[0] == 1 ? lanes : 1, stride = reduced.strides[0];
  int written = 0;
  p.kept.for_each_row([&](int row, int) {
    for (int done = 0; done < kept.size; done += width) {
      const int first = row + done * kept.strides[0],
                count = clamp<int>(kept.size - done, 1, width);
      int64_t totals[lanes];
      for (int64_t& total : totals) total = start;
      p.reduced.for_each_row([&](int offset, int) {
        in_pieces(layer, reduced.size, [&](int skipped, int length) {
          int32_t parts[lanes];
          fold(x, first + offset + skipped * stride, Window{1, 0, length, stride}, count, parts);
          for (int i = 0; i < count; ++i) totals[i] = merge(totals[i], parts[i]);
        });
      });
      for (int i = 0; i < count; ++i) store(y, written++, finish(totals[i]));
    }
  });
}

}  // namespace detail
}  // namespace edgedl
