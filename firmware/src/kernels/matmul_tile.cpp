// Multiplies stacks of matrices of at least 4 rows and columns, a tile of sums at a time. A last
// tile that is not full moves back over the one before it.
#include "conv/conv_sums.hpp"
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int side = 4;
constexpr int most_wide_depth = 1 << 15, most_wide_shift = 45;  // as WideSum::shifted takes them

// The walk leads to each pair of matrices.
struct Params {
  int32_t rows, depth, columns;
  int32_t shift;
  Walk stack;
};

// Such sums need 64 bits, and their ties go up.
bool is_wide(const Layer& layer) {
  return layer.input(0).type == Type::int16 && layer.input(1).type == Type::int16;
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)) && maps_quantized(layer));
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1);
  int left = 1, right = 1, size = p.stack.size();
  EDGEDL_REQUIRE(is_quantized(b.type) && p.rows >= side && p.columns >= side);
  EDGEDL_REQUIRE(grow(left, p.rows) && grow(left, p.depth));
  EDGEDL_REQUIRE(grow(right, p.depth) && grow(right, p.columns));
  EDGEDL_REQUIRE(size && grow(size, p.rows) && grow(size, p.columns) &&
                 size == layer.output().size);
  EDGEDL_REQUIRE(p.stack.stays_within(0, 0, a.size - left + 1) &&
                 p.stack.stays_within(1, 0, b.size - right + 1));
  const int64_t largest =
      int64_t{p.depth} * Bounds::of(a.type).magnitude() * Bounds::of(b.type).magnitude();
  EDGEDL_REQUIRE(is_wide(layer) ? p.depth <= most_wide_depth && uint32_t(p.shift) <= most_wide_shift
                                : largest <= 1 << Narrowing::bits && Narrowing::allows(p.shift));
  return nullptr;
}

struct Tile {
  int32_t values[side][side];
};

template <typename Y, bool is_rounded>
void write_tile(const Tile& tile, const Narrowing& narrowing, void* output, int first, int pitch) {
  const Narrowing narrow = narrowing;
  Y* y = static_cast<Y*>(output) + first;
  repeat<side>([&](int row) EDGEDL_INLINE {
    repeat<side>([&](int i) EDGEDL_INLINE {
      const int32_t value = tile.values[row][i];
      y[i] = static_cast<Y>(is_rounded ? narrow.clamped(value) : narrow(value));
    });
    y += pitch;
  });
}

// Rows of a strip of the output: where they start in each operand.
struct Strip {
  const Params& p;
  const void *a, *b;
  void* y;
  int in_a, in_b, in_y;
  Narrowing narrow;
  void (*write)(const Tile&, const Narrowing&, void*, int, int);
};

template <typename A, typename B>
EDGEDL_INLINE inline void multiply(const Params& p, const A* a, const B* b, Tile& tile) {
  conv::NarrowSum sums[side][side] = {};
  const int depth = p.depth, pitch = p.columns;
  const A* const end = a + depth;
  do {
    int32_t held[side];
    const A* row = a;
    repeat<side>([&](int i) EDGEDL_INLINE {
      if (i) pin(row += depth);
      pin(held[i] = *row);
    });
    repeat<side>([&](int j) EDGEDL_INLINE {
      int32_t value = b[j];
      repeat<side>([&](int i) EDGEDL_INLINE {
        pin(value);
        sums[i][j].add(held[i] * value);
      });
    });
    pin(b += pitch);
  } while (pin(++a), a != end);
  repeat<side * side>([&](int i) EDGEDL_INLINE {
    tile.values[i / side][i % side] = sums[i / side][i % side].value;
  });
}

// Two rows at a time. The sum of two products may not fit in a term, but its negative does, so that
// is subtracted. The start lends each such term 2^16, which keeps the lower halves' sum positive.
EDGEDL_INLINE inline void multiply(const Params& p, const int16_t* a, const int16_t* first_b,
                                   Tile& tile) {
  const int depth = p.depth, pitch = p.columns, shift = p.shift;
  const int64_t bias = int64_t{1} << shift >> 1;
  const conv::WideSum start{static_cast<uint32_t>(bias),
                            static_cast<uint32_t>(bias >> 16) - depth / 2};
  for (int row = 0; row < side; row += 2) {
    conv::WideSum sums[2][side];
    repeat<2 * side>([&](int i) EDGEDL_INLINE { sums[i / side][i % side] = start; });
    const int16_t *left = a + row * depth, *const end = left + depth, *b = first_b;
    if (depth % 2) {
      const int32_t held[] = {left[0], left[depth]};
      repeat<side>([&](int j) EDGEDL_INLINE {
        const int32_t value = b[j];
        repeat<2>([&](int i) EDGEDL_INLINE { sums[i][j].add(held[i] * value); });
      });
      ++left;
      b += pitch;
    }
    for (; left != end; pin(left += 2)) {
      int32_t held[2][2];
      repeat<2>([&](int i) EDGEDL_INLINE {
        const int16_t* const pair = left + i * depth;
        pin(held[i][0] = -pair[0]);
        pin(held[i][1] = pair[1]);
      });
      const int16_t* next = b + pitch;
      repeat<side>([&](int j) EDGEDL_INLINE {
        int32_t one = b[j], other = next[j];
        repeat<2>([&](int i) EDGEDL_INLINE {
          pin(one);
          pin(other);
          sums[i][j].subtract(held[i][0] * one - held[i][1] * other);
        });
      });
      pin(b = next + pitch);
    }
    repeat<2 * side>([&](int i) EDGEDL_INLINE {
      tile.values[row + i / side][i % side] = sums[i / side][i % side].shifted(shift);
    });
  }
}

template <typename A, typename B>
EDGEDL_INNER_LOOP void multiply_strip(const Strip& strip) {
  const Params& p = strip.p;
  for (int next = 0; next < p.columns; next += side) {
    const int column = clamp<int>(next, 0, p.columns - side);
    Tile tile;
    multiply(p, static_cast<const A*>(strip.a) + strip.in_a,
             static_cast<const B*>(strip.b) + strip.in_b + column, tile);
    strip.write(tile, strip.narrow, strip.y, strip.in_y + column, p.columns);
  }
}

using Loop = void (*)(const Strip&);

template <typename A>
Loop loop_with(Type b) {
  return by_type(b, multiply_strip<A, uint8_t>, multiply_strip<A, int8_t>,
                 multiply_strip<A, int16_t>);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const Loop loop =
      by_type(a.type, loop_with<uint8_t>, loop_with<int8_t>, loop_with<int16_t>)(b.type);
  const Narrowing narrow(is_wide(layer) ? 0 : p.shift, Bounds::of(y.type), layer.rounding());
  const auto write = is_wide(layer)
                         ? by_width(y.type, write_tile<uint8_t, true>, write_tile<int16_t, true>)
                         : by_width(y.type, write_tile<uint8_t, false>, write_tile<int16_t, false>);
  Strip strip{p, a.data, b.data, y.data, 0, 0, 0, narrow, write};
  int written = 0;
  const auto multiply_pair = [&](int in_a, int in_b) {
    for (int next = 0; next < p.rows; next += side) {
      const int row = clamp<int>(next, 0, p.rows - side);
      strip.in_a = in_a + row * p.depth;
      strip.in_b = in_b;
      strip.in_y = written + row * p.columns;
      loop(strip);
      layer.keep_alive();
    }
    written += p.rows * p.columns;
  };
  p.stack.for_each_row(multiply_pair, 0);
  return nullptr;
}

}  // namespace

extern const Kernel matmul_tile_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
