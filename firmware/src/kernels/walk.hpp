// How kernels step through dense tensors. edgedl/ops/layout.py is the other side.
#pragma once

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {

constexpr int piece_size = 4096;  // elements between two calls of the hook

// Calls body(first, count) on pieces of 0..size, and keeps the watchdog fed between them.
template <typename Body>
void in_pieces(const Layer& layer, int size, Body&& body) {
  for (int first = 0; first < size; first += piece_size) {
    body(first, size - first < piece_size ? size - first : piece_size);
    layer.keep_alive();
  }
}

// Multiplies `product` by a size from an image, if that is positive and the result not too large.
inline bool grow(int& product, int32_t size) {
  if (size < 1 || size > max_elements / product) return false;
  product *= size;
  return true;
}

// Nested loops, with the strides of two operands in elements. The last axis is called a row.
struct Walk {
  struct Axis {
    int32_t size;
    int32_t strides[2];
  };
  int32_t rank;
  Axis axes[max_rank];

  const Axis& row() const { return axes[rank - 1]; }

  // How many steps it takes, or 0 if it is malformed.
  EDGEDL_OUT_OF_LINE int size() const {
    if (rank < 1 || rank > max_rank) return 0;
    int product = 1;
    for (int axis = 0; axis < rank; ++axis) {
      if (!grow(product, axes[axis].size)) return 0;
    }
    return product;
  }

  // The furthest that a well-formed walk takes an operand, forwards (1) or backwards (-1).
  EDGEDL_OUT_OF_LINE int64_t reach(int operand, int direction) const {
    int64_t total = 0;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t stride = int64_t{axes[axis].strides[operand]} * direction;
      if (stride > max_elements) return stride;  // too far, even if it is never taken
      if (stride > 0) total += stride * (axes[axis].size - 1);
    }
    return total;
  }

  // Whether an operand that starts at `first` stays within 0..end.
  bool stays_within(int operand, int64_t first, int64_t end) const {
    return first >= reach(operand, -1) && first + reach(operand, 1) < end;
  }

  // Calls body(offset of operand 0, offset of operand 1) at the start of each row, or else of each
  // block of the `inner` last axes.
  template <typename Body>
  void for_each_row(Body&& body, int inner = 1) const {
    int index[max_rank];
    for (int axis = 0; axis < rank - inner; ++axis) pin(index[axis] = 0);
    int a = 0, b = 0;
    for (;;) {
      body(a, b);
      int axis = rank - 1 - inner;
      for (; axis >= 0 && index[axis] == axes[axis].size - 1; --axis) {
        a -= index[axis] * axes[axis].strides[0];
        b -= index[axis] * axes[axis].strides[1];
        index[axis] = 0;
      }
      if (axis < 0) return;
      ++index[axis];
      a += axes[axis].strides[0];
      b += axes[axis].strides[1];
    }
  }
};

// Some rows of a walk, or a part of a long one. Short rows cost little if one loop takes many.
struct Piece {
  int a, b, y;  // where it starts in the two operands and in the output
  Walk::Axis rows, row;
};

template <typename Body>
void for_each_piece(const Layer& layer, const Walk& walk, Body&& body) {
  const Walk::Axis& row = walk.row();
  const Walk::Axis rows = walk.rank > 1 ? walk.axes[walk.rank - 2] : Walk::Axis{1, {0, 0}};
  Piece piece{0, 0, 0, rows, row};
  if (walk.rank <= 2 && rows.size * row.size <= piece_size) return body(piece);
  const int most_rows = row.size < piece_size ? piece_size / row.size : 1;
  const auto cut = [&](int a, int b) {
    for (int down = 0; down < rows.size; down += most_rows) {
      piece.rows.size = clamp<int>(rows.size - down, 1, most_rows);
      in_pieces(layer, row.size, [&](int across, int count) {
        piece.a = a + down * rows.strides[0] + across * row.strides[0];
        piece.b = b + down * rows.strides[1] + across * row.strides[1];
        piece.row.size = count;
        body(piece);
        piece.y += piece.rows.size * count;
      });
    }
  };
  walk.for_each_row(cut, 2);
}

// A tensor seen as [outer, length, inner], for work along its middle axis.
struct Lines {
  int32_t outer;
  int32_t length;
  int32_t inner;

  bool cover(const View& view) const {
    int product = 1;
    return grow(product, outer) && grow(product, length) && grow(product, inner) &&
           product == view.size;
  }

  // Calls body(index of the line's first element). Its elements lie `inner` apart.
  template <typename Body>
  void for_each(const Layer& layer, Body&& body) const {
    const int block = length * inner, size = outer * block;
    int index = 0, block_end = inner;
    do {
      body(index);
      layer.keep_alive();
      if (++index == block_end) index = (block_end += block) - inner;
    } while (index < size);
  }
};

}  // namespace detail
}  // namespace edgedl
