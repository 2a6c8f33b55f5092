// Multiplies stacks of matrices, a tile of sums at a time. A last tile that is not full moves back
// over the one before it.
#pragma once

#include "conv/conv_sums.hpp"
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

// The walk leads to each pair of matrices.
struct Matrices {
  int32_t rows, depth, columns;
  int32_t shift;
  Walk stack;
};

inline const char* check_matrices(const Layer& layer, int tile_rows, int tile_columns) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Matrices)) && maps_quantized(layer));
  const Matrices& p = layer.params<Matrices>();
  const View a = layer.input(0), b = layer.input(1);
  int left = 1, right = 1, size = p.stack.size();
  EDGEDL_REQUIRE(is_quantized(b.type) && p.rows >= tile_rows && p.columns >= tile_columns);
  EDGEDL_REQUIRE(grow(left, p.rows) && grow(left, p.depth));
  EDGEDL_REQUIRE(grow(right, p.depth) && grow(right, p.columns));
  EDGEDL_REQUIRE(size && grow(size, p.rows) && grow(size, p.columns) &&
                 size == layer.output().size);
  EDGEDL_REQUIRE(p.stack.stays_within(0, 0, a.size - left + 1) &&
                 p.stack.stays_within(1, 0, b.size - right + 1));
  return nullptr;
}

// Calls body(index in a, index in b, index in the output) at the start of each row of tiles.
template <typename Body>
void for_each_strip(const Layer& layer, int tile_rows, Body body) {
  const Matrices& p = layer.params<Matrices>();
  int written = 0;
  const auto multiply_pair = [&](int in_a, int in_b) {
    for (int next = 0; next < p.rows; next += tile_rows) {
      const int row = smaller(next, p.rows - tile_rows);
      body(in_a + row * p.depth, in_b, written + row * p.columns);
      layer.keep_alive();
    }
    written += p.rows * p.columns;
  };
  p.stack.for_each_row(multiply_pair, 0);
}

}  // namespace detail
}  // namespace edgedl
