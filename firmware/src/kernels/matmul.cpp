// Multiplies stacks of matrices, one row of the output at a time.
#include <utility>

#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl::detail {
namespace {

constexpr int tile = 8;  // columns whose sums stay in registers

// The walk leads to each row of a, and to the [depth, columns] matrix of b that it meets.
struct Params {
  int32_t depth;
  int32_t columns;
  Walk rows;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)) && maps_quantized(layer));
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1);
  int matrix = 1;
  EDGEDL_REQUIRE(is_quantized(b.type) && grow(matrix, p.depth) && grow(matrix, p.columns));
  EDGEDL_REQUIRE(int64_t{p.rows.size()} * p.columns == layer.output().size);
  EDGEDL_REQUIRE(p.rows.stays_within(0, 0, a.size - p.depth + 1) &&
                 p.rows.stays_within(1, 0, b.size - matrix + 1));
  return nullptr;
}

template <typename Sum, typename A, typename B, int... column>
void dot_columns(const A* a, const B* b, const Params& p, int64_t* results,
                 std::integer_sequence<int, column...>) {
  Sum sums[sizeof...(column)] = {};
  const int depth = p.depth, stride = p.columns;
  for (int k = 0; k < depth; ++k) {
    const int32_t left = a[k];
    const B* right = b + k * stride;
    ((sums[column] += left * right[column]), ...);
  }
  ((results[column] = sums[column]), ...);
}

// The sums of the next `tile` columns, or of the next one if fewer are left. Returns how many.
template <typename Sum, typename A, typename B>
int dot(const View& a, int first_a, const View& b, int first_b, const Params& p, int left,
        int64_t* results) {
  // Wide sums take two registers each.
  constexpr int width = tile * sizeof(int32_t) / sizeof(Sum);
  const A* row = static_cast<const A*>(a.data) + first_a;
  const B* columns = static_cast<const B*>(b.data) + first_b;
  if (left < width) {
    dot_columns<Sum>(row, columns, p, results, std::make_integer_sequence<int, 1>());
    return 1;
  }
  dot_columns<Sum>(row, columns, p, results, std::make_integer_sequence<int, width>());
  return width;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const int64_t largest =
      int64_t{p.depth} * Bounds::of(a.type).magnitude() * Bounds::of(b.type).magnitude();
  const auto typed_dot = with_quantized(a.type, [&](auto zero_a) {
    return with_quantized(b.type, [&](auto zero_b) {
      using A = decltype(zero_a);
      using B = decltype(zero_b);
      return largest <= INT32_MAX ? &dot<int32_t, A, B> : &dot<int64_t, A, B>;
    });
  });
  const int shift = y.exponent - a.exponent - b.exponent;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  const Walk::Axis rows = p.rows.row();
  int written = 0;
  p.rows.for_each_row([&](int first_a, int first_b) {
    for (int row = 0; row < rows.size;
         ++row, first_a += rows.strides[0], first_b += rows.strides[1]) {
      for (int column = 0; column < p.columns;) {
        int64_t sums[tile];
        const int count = typed_dot(a, first_a, b, first_b + column, p, p.columns - column, sums);
        for (int i = 0; i < count; ++i)
          store(y, written++, bounds(shift_round(sums[i], shift, rounding)));
        column += count;
      }
      layer.keep_alive();
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel matmul_kernel{check, run};

}  // namespace edgedl::detail
