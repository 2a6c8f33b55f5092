// Multiplies stacks of matrices, one row of the output at a time.
#include "scaling.hpp"
#include "unroll.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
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

template <typename Sum, int Columns, typename A, typename B>
void dot_columns(const A* a, const B* b, const Params& p, int64_t* results) {
  Sum sums[Columns];
  repeat<Columns>([&](int column) EDGEDL_INLINE { sums[column] = 0; });
  const int depth = p.depth, stride = p.columns;
  for (int k = 0; k < depth; ++k) {
    const int32_t left = a[k];
    const B* right = b + k * stride;
    repeat<Columns>([&](int column) EDGEDL_INLINE { sums[column] += left * right[column]; });
  }
  repeat<Columns>([&](int column) EDGEDL_INLINE { results[column] = sums[column]; });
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
    dot_columns<Sum, 1>(row, columns, p, results);
    return 1;
  }
  dot_columns<Sum, width>(row, columns, p, results);
  return width;
}

using Dot = int (*)(const View&, int, const View&, int, const Params&, int, int64_t*);

template <typename Sum, typename A>
Dot dot_with(Type b) {
  return by_type(b, dot<Sum, A, uint8_t>, dot<Sum, A, int8_t>, dot<Sum, A, int16_t>);
}

template <typename Sum>
Dot dot_for(Type a, Type b) {
  return by_type(a, dot_with<Sum, uint8_t>, dot_with<Sum, int8_t>, dot_with<Sum, int16_t>)(b);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const int64_t largest =
      int64_t{p.depth} * Bounds::of(a.type).magnitude() * Bounds::of(b.type).magnitude();
  const Dot typed_dot =
      largest <= INT32_MAX ? dot_for<int32_t>(a.type, b.type) : dot_for<int64_t>(a.type, b.type);
  const int shift = y.exponent - a.exponent - b.exponent;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  const bool is_narrow = largest <= 1 << Narrowing::bits && Narrowing::allows(shift);
  const Narrowing narrow(is_narrow ? shift : 0, bounds, rounding);
  const Walk::Axis rows = p.rows.row();
  int written = 0;
  p.rows.for_each_row([&](int first_a, int first_b) {
    for (int row = 0; row < rows.size;
         ++row, first_a += rows.strides[0], first_b += rows.strides[1]) {
      for (int column = 0; column < p.columns;) {
        int64_t sums[tile];
        const int count = typed_dot(a, first_a, b, first_b + column, p, p.columns - column, sums);
        for (int i = 0; i < count; ++i) {
          store(y, written++,
                is_narrow ? narrow(static_cast<int32_t>(sums[i]))
                          : bounds(shift_round(sums[i], shift, rounding)));
        }
        column += count;
      }
      layer.keep_alive();
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel matmul_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
