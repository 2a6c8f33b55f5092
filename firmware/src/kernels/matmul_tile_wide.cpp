// Tiles of 2 by 4 sums in 64 bits, for two int16 inputs and ties up. A matrix of one row has tiles
// of 1 by 4.
#include "matmul_tile.hpp"

namespace edgedl {
namespace detail {
namespace {

using conv::WideSum;

constexpr int columns = 4;
constexpr int most_depth = 1 << 15, most_shift = 45;  // as WideSum::shifted takes them

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_matrices(layer, 1, columns));
  EDGEDL_CHECK_TYPE(layer.input(0), Type::int16);
  EDGEDL_CHECK_TYPE(layer.input(1), Type::int16);
  const Matrices& p = layer.params<Matrices>();
  EDGEDL_REQUIRE(p.depth <= most_depth && uint32_t(p.shift) <= most_shift);
  return nullptr;
}

// The sum of two products may not fit in a term, but its negative does, so that is subtracted.
template <int rows>
EDGEDL_INLINE inline void multiply(const int16_t* a, int depth, const int16_t* b, int pitch,
                                   WideSum (&sums)[rows][columns]) {
  const int16_t* const end = a + depth;
  if (depth % 2) {
    int32_t held[rows];
    repeat<rows>([&](int i) EDGEDL_INLINE { held[i] = a[i * depth]; });
    repeat<columns>([&](int j) EDGEDL_INLINE {
      const int32_t value = b[j];
      repeat<rows>([&](int i) EDGEDL_INLINE { sums[i][j].add(held[i] * value); });
    });
    ++a;
    b += pitch;
  }
  for (; a != end; pin(a += 2)) {
    int32_t held[rows][2];
    repeat<rows>([&](int i) EDGEDL_INLINE {
      const int16_t* const pair = a + i * depth;
      pin(held[i][0] = -pair[0]);
      pin(held[i][1] = pair[1]);
    });
    const int16_t* next = b + pitch;
    repeat<columns>([&](int j) EDGEDL_INLINE {
      int32_t one = b[j], other = next[j];
      repeat<rows>([&](int i) EDGEDL_INLINE {
        pin(one);
        pin(other);
        sums[i][j].subtract(held[i][0] * one - held[i][1] * other);
      });
    });
    pin(b = next + pitch);
  }
}

template <int rows, typename Y>
EDGEDL_INNER_LOOP void multiply_strip(const Layer& layer, int in_a, int in_b, int in_y) {
  const Matrices& p = layer.params<Matrices>();
  const int16_t* const a = static_cast<const int16_t*>(layer.input(0).data) + in_a;
  const int16_t* const b = static_cast<const int16_t*>(layer.input(1).data) + in_b;
  Y* const y = static_cast<Y*>(layer.output().data) + in_y;
  const Bounds bounds = Bounds::of(layer.output().type);
  const int depth = p.depth, pitch = p.columns, shift = p.shift;
  // It lends each subtracted term 2^16, which keeps the lower halves' sum positive.
  const int64_t half = int64_t{1} << shift >> 1;
  const WideSum start{static_cast<uint32_t>(half), static_cast<uint32_t>(half >> 16) - depth / 2};
  for (int next = 0; next < pitch; next += columns) {
    const int column = smaller(next, pitch - columns);
    WideSum sums[rows][columns];
    repeat<rows * columns>([&](int i) EDGEDL_INLINE { sums[i / columns][i % columns] = start; });
    multiply(a, depth, b + column, pitch, sums);
    repeat<rows>([&](int i) EDGEDL_INLINE {
      Y* to = y + i * pitch + column;
      repeat<columns>([&](int j) EDGEDL_INLINE {
        to[j] = static_cast<Y>(bounded(sums[i][j].shifted(shift), bounds.low, bounds.high));
      });
    });
  }
}

template <int rows>
const char* multiply_strips(const Layer& layer) {
  const auto loop =
      by_width(layer.output().type, multiply_strip<rows, uint8_t>, multiply_strip<rows, int16_t>);
  for_each_strip(layer, rows, [&](int in_a, int in_b, int in_y) { loop(layer, in_a, in_b, in_y); });
  return nullptr;
}

const char* run(const Layer& layer) {
  return layer.params<Matrices>().rows == 1 ? multiply_strips<1>(layer) : multiply_strips<2>(layer);
}

}  // namespace

extern const Kernel matmul_tile_wide_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
