// What the kernels check that multiply whole pairs of matrices.
#pragma once

#include "walk.hpp"

namespace edgedl {
namespace detail {

// Whether each pair that `stack` leads to lies in the inputs, and their products fill the output.
inline const char* check_pairs(const Layer& layer, const Walk& stack, int rows, int depth,
                               int columns) {
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  EDGEDL_REQUIRE(is_quantized(a.type) && is_quantized(b.type) && is_quantized(y.type));
  int left = 1, right = 1;
  EDGEDL_REQUIRE(grow(left, rows) && grow(left, depth));
  EDGEDL_REQUIRE(grow(right, depth) && grow(right, columns));
  EDGEDL_REQUIRE(is_product(y.size, stack.size(), rows, columns));
  EDGEDL_REQUIRE(stack.stays_within(0, 0, a.size - left + 1) &&
                 stack.stays_within(1, 0, b.size - right + 1));
  return nullptr;
}

}  // namespace detail
}  // namespace edgedl
