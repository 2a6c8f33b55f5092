// Reduces over any axes, plainly. It takes the layers whose terms are no pool's window.
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

enum Kind : int32_t { sum, mean, lowest, highest };

// Both walks step through the input: from one result to the next, and over what makes one.
struct Params {
  Kind kind;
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

struct Summary {
  int64_t sum;
  int32_t lowest, highest;
};

// For few enough elements to sum in 32 bits.
template <typename X>
EDGEDL_INNER_LOOP void summarize(const void* input, int first, int count, int stride,
                                 Summary& summary) {
  int32_t sum = 0, lowest = summary.lowest, highest = summary.highest;
  for (const X* x = static_cast<const X*>(input) + first; count != 0; --count, x += stride) {
    sum += *x;
    if (EDGEDL_UNLIKELY(*x < lowest)) pin(lowest = *x);
    if (EDGEDL_UNLIKELY(*x > highest)) pin(highest = *x);
  }
  summary = {summary.sum + sum, lowest, highest};
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const Walk::Axis row = p.reduced.row();
  const auto add = by_type(x.type, summarize<uint8_t>, summarize<int8_t>, summarize<int16_t>);
  const int shift = y.exponent - x.exponent;
  int written = 0;
  const auto reduce = [&](int first, int) {
    Summary all{0, INT32_MAX, INT32_MIN};
    p.reduced.for_each_row([&](int offset, int) {
      in_pieces(layer, row.size, [&](int skipped, int count) {
        add(x.data, first + offset + skipped * row.strides[0], count, row.strides[0], all);
      });
    });
    const int64_t result =
        p.kind == sum      ? shift_round(all.sum, shift, layer.rounding())
        : p.kind == mean   ? divide_shift_round(all.sum, x.size / y.size, shift, layer.rounding())
        : p.kind == lowest ? all.lowest
                           : all.highest;
    store(y, written++, Bounds::of(y.type)(result));
  };
  p.kept.for_each_row(reduce, 0);
  return nullptr;
}

}  // namespace

extern const Kernel reduce_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
