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
  EDGEDL_REQUIRE(p.kept.stays_within(1, 0, 1) && p.reduced.stays_within(1, 0, 1));
  return nullptr;
}

// `fold` gets pieces short enough to sum in 32 bits. merge(total, piece's)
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
