// Adds a border. Rows run along the last axis that has one, and consist of blocks that move whole.
#include "bytes.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

enum class Mode : int32_t { constant, reflect, edge };

struct Axis {
  int32_t size, padded;
  int32_t before;
};

struct Params {
  Mode mode;
  uint32_t fill;  // the constant's bits
  int32_t block;  // elements
  int32_t rank;
  Axis axes[max_rank];
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && keeps_type(layer));
  const Params& p = layer.params<Params>();
  int inputs = 1, outputs = 1;
  EDGEDL_REQUIRE(p.rank > 0 && p.rank <= max_rank && grow(inputs, p.block) &&
                 grow(outputs, p.block));
  for (const Axis* axis = p.axes; axis != p.axes + p.rank; ++axis) {
    EDGEDL_REQUIRE(grow(inputs, axis->size) && grow(outputs, axis->padded));
    EDGEDL_REQUIRE(axis->before >= 0 && axis->before <= axis->padded - axis->size);
  }
  EDGEDL_REQUIRE(inputs == layer.input().size && outputs == layer.output().size);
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

// Where an output row comes from, counted in rows, or -1 for the constant.
int source_row(const Params& p, int row) {
  int found = 0, stride = 1;
  for (const Axis* axis = p.axes + p.rank - 1; axis != p.axes;
       stride *= axis->size, row /= axis->padded) {
    --axis;
    const int entry = source(row % axis->padded - axis->before, axis->size, p.mode);
    if (entry < 0) return -1;
    found += entry * stride;
  }
  return found;
}

template <typename T>
const char* pad(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const Axis along = p.axes[p.rank - 1];
  const int end = along.padded - along.before;
  const T* const x = static_cast<const T*>(layer.input().data);
  T *y = static_cast<T*>(layer.output().data), *const last = y + layer.output().size;
  for (int row = 0; y != last; ++row) {
    const int from_row = source_row(p, row);
    for (int position = -along.before; position < end;) {
      const int border = p.mode != Mode::constant ? 1 : position < 0 ? -position : end - position;
      const int blocks = position == 0 ? along.size : border, count = blocks * p.block;
      const int entry = source(position, along.size, p.mode);
      if (from_row < 0 || entry < 0) {
        const T fill = static_cast<T>(p.fill);
        for (int i = 0; i < count; ++i) y[i] = fill;
      } else {
        copy_run(x + (from_row * along.size + entry) * p.block, y, count);
      }
      position += blocks;
      y += count;
    }
    layer.keep_alive();
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  return by_size(layer.output().type, pad<uint8_t>, pad<uint16_t>, pad<uint32_t>)(layer);
}

}  // namespace

extern const Kernel pad_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
