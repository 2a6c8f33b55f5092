// Multiplies stacks of matrices, a tile of sums at a time. A last tile that is not full moves back
// over the one before it.
#pragma once

#include "conv/conv_sums.hpp"
#include "matrices.hpp"
#include "scaling.hpp"

namespace edgedl {
namespace detail {

// The walk leads to each pair of matrices.
struct Matrices {
  int32_t rows, depth, columns;
  int32_t shift;
  Walk stack;
};

inline const char* check_matrices(const Layer& layer, int tile_rows, int tile_columns) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Matrices)));
  const Matrices& p = layer.params<Matrices>();
  EDGEDL_REQUIRE(p.rows >= tile_rows && p.columns >= tile_columns);
  return check_pairs(layer, p.stack, p.rows, p.depth, p.columns);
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
