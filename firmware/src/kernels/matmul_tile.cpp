// Tiles of 4 by 4 sums in 32 bits.
#include "matmul_tile.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int side = 4;

const char* check(const Layer& layer) {
  EDGEDL_TRY(check_matrices(layer, side, side));
  const Matrices& p = layer.params<Matrices>();
  const int64_t largest = int64_t{p.depth} * Bounds::of(layer.input(0).type).magnitude() *
                          Bounds::of(layer.input(1).type).magnitude();
  EDGEDL_REQUIRE(largest <= 1 << Narrowing::bits && Narrowing::allows(p.shift));
  return nullptr;
}

struct Tile {
  int32_t values[side][side];
};

template <typename Y>
void write_tile(const Tile& tile, const Narrowing& narrowing, void* output, int first, int pitch) {
  const Narrowing narrow = narrowing;
  Y* y = static_cast<Y*>(output) + first;
  repeat<side>([&](int row) EDGEDL_INLINE {
    repeat<side>([&](int i) EDGEDL_INLINE { y[i] = static_cast<Y>(narrow(tile.values[row][i])); });
    y += pitch;
  });
}

// Rows of a strip of the output: where they start in each operand.
struct Strip {
  const Matrices& p;
  const void *a, *b;
  void* y;
  int in_a, in_b, in_y;
  Narrowing narrow;
  void (*write)(const Tile&, const Narrowing&, void*, int, int);
};

template <typename A, typename B>
EDGEDL_INLINE inline void multiply(const Matrices& p, const A* a, const B* b, Tile& tile) {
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

template <typename A, typename B>
EDGEDL_INNER_LOOP void multiply_strip(const Strip& strip) {
  const Matrices& p = strip.p;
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
  const Matrices& p = layer.params<Matrices>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const Loop loop =
      by_type(a.type, loop_with<uint8_t>, loop_with<int8_t>, loop_with<int16_t>)(b.type);
  const Narrowing narrow(p.shift, Bounds::of(y.type), layer.rounding());
  const auto write = by_width(y.type, write_tile<uint8_t>, write_tile<int16_t>);
  for_each_strip(layer, side, [&](int in_a, int in_b, int in_y) {
    loop({p, a.data, b.data, y.data, in_a, in_b, in_y, narrow, write});
  });
  return nullptr;
}

}  // namespace

extern const Kernel matmul_tile_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
