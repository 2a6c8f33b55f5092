// Adds a border. The shapes say how much of it comes after each axis.
#include "bytes.hpp"

namespace edgedl {
namespace detail {
namespace {

enum class Mode : int32_t { constant, reflect, edge };

struct Params {
  Mode mode;
  uint32_t fill;  // the constant's bits
  int32_t before[max_rank];
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && keeps_type(layer));
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(x.rank == y.rank && x.rank > 0);
  for (int axis = 0; axis < x.rank; ++axis) {
    const int32_t before = layer.params<Params>().before[axis];
    EDGEDL_REQUIRE(before >= 0 && before <= y.shape[axis] - x.shape[axis]);
  }
  return nullptr;
}

// The entry of an axis that stands for `position`, or -1 for the constant.
int source(int position, int size, Mode mode) {
  if (position >= 0 && position < size) return position;
  if (mode == Mode::constant) return -1;
  if (mode == Mode::edge || size == 1) return position < 0 ? 0 : size - 1;
  const int period = 2 * (size - 1);
  const int phase = (position < 0 ? -position : position) % period;
  return phase < size ? phase : period - phase;
}

// Where an output row comes from, counted in rows that start at `axis`, or -1 for the constant.
int source_row(const Params& p, const View& x, const View& y, int axis, int row) {
  int found = 0;
  for (int stride = 1; axis-- > 0; stride *= x.shape[axis], row /= y.shape[axis]) {
    const int entry = source(row % y.shape[axis] - p.before[axis], x.shape[axis], p.mode);
    if (entry < 0) return -1;
    found += entry * stride;
  }
  return found;
}

template <typename T>
void fill_as(const View& y, int first, int count, uint32_t bits) {
  T* to = static_cast<T*>(y.data) + first;
  for (int i = 0; i < count; ++i) to[i] = static_cast<T>(bits);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const auto fill = by_size(y.type, fill_as<uint8_t>, fill_as<uint16_t>, fill_as<uint32_t>);
  // Rows run along the last axis that has a border, and consist of blocks that move whole.
  int axis = x.rank - 1, block = 1;
  for (; axis > 0 && x.shape[axis] == y.shape[axis]; --axis) block *= x.shape[axis];
  const int size = x.shape[axis], end = y.shape[axis] - p.before[axis];
  for (int row = 0, written = 0; written < y.size; ++row) {
    const int from_row = source_row(p, x, y, axis, row);
    for (int position = -p.before[axis]; position < end;) {
      const int border = p.mode != Mode::constant ? 1 : position < 0 ? -position : end - position;
      const int blocks = position == 0 ? size : border;
      const int entry = source(position, size, p.mode);
      if (from_row < 0 || entry < 0) {
        fill(y, written, blocks * block, p.fill);
      } else {
        copy(x, (from_row * size + entry) * block, y, written, blocks * block);
      }
      position += blocks;
      written += blocks * block;
    }
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel pad_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
