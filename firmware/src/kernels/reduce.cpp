// Means, sums and extremes over any axes.
#include "fold.hpp"
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl::detail {
namespace {

enum class Operation : int32_t { mean, sum, max, min };

// Both walks step through the input: from one result to the next, and over what makes one.
struct Params {
  Operation operation;
  Walk kept;
  Walk reduced;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && maps_quantized(layer));
  const Params& p = layer.params<Params>();
  const int size = layer.input().size;
  EDGEDL_REQUIRE(p.kept.size() == layer.output().size &&
                 int64_t{p.kept.size()} * p.reduced.size() == size);
  EDGEDL_REQUIRE(p.reduced.stays_within(0, 0, size) &&
                 p.kept.stays_within(0, 0, size - p.reduced.reach(0, 1)));
  EDGEDL_REQUIRE(p.kept.stays_within(1, 0, 1) && p.reduced.stays_within(1, 0, 1));
  return nullptr;
}

int64_t merged(Operation operation, int64_t total, int32_t part) {
  if (operation == Operation::max) return part > total ? part : total;
  if (operation == Operation::min) return part < total ? part : total;
  return total + part;
}

// The totals of `count` neighbouring results. Pieces are short enough to sum in 32 bits.
void reduce(const Layer& layer, const View& x, int first, int count, int64_t* totals) {
  const Params& p = layer.params<Params>();
  const auto fold = with_quantized(x.type, [&](auto zero) {
    using T = decltype(zero);
    return p.operation == Operation::max   ? &fold_view<Highest<T>>
           : p.operation == Operation::min ? &fold_view<Lowest<T>>
                                           : &fold_view<Sum<T>>;
  });
  const int stride = p.reduced.row().strides[0];
  bool fresh = true;
  p.reduced.for_each_row([&](int offset, int) {
    in_pieces(layer, p.reduced.row().size, [&](int skipped, int length) {
      int32_t parts[lanes];
      fold(x, first + offset + skipped * stride, Window{1, 0, length, stride}, count, parts);
      for (int i = 0; i < count; ++i) {
        totals[i] = fresh ? parts[i] : merged(p.operation, totals[i], parts[i]);
      }
      fresh = false;
    });
  });
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int shift = y.exponent - x.exponent, terms = x.size / y.size;
  const Walk::Axis row = p.kept.row();
  const int width = row.strides[0] == 1 ? lanes : 1;
  const Bounds bounds = Bounds::of(y.type);
  int written = 0;
  p.kept.for_each_row([&](int offset, int) {
    for (int done = 0; done < row.size; done += width) {
      const int count = clamp<int>(row.size - done, 1, width);
      int64_t totals[lanes] = {};
      reduce(layer, x, offset + done * row.strides[0], count, totals);
      for (int i = 0; i < count; ++i) {
        const int64_t value = p.operation == Operation::mean
                                  ? divide_shift_round(totals[i], terms, shift, layer.rounding())
                                  : shift_round(totals[i], shift, layer.rounding());
        store(y, written++, bounds(value));
      }
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel reduce_kernel{check, run};

}  // namespace edgedl::detail
