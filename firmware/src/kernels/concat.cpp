// Joins inputs, each of which is `outer` runs of elements.
#include "bytes.hpp"
#include "requantize.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  int32_t outer;
};

bool alike(const View& x, const View& y) { return x.type == y.type && x.exponent == y.exponent; }

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(layer.input_count(), 1, 0, sizeof(Params)));
  const int32_t outer = layer.params<Params>().outer;
  const View y = layer.output();
  int64_t size = 0;
  for (int index = 0; index < layer.input_count(); ++index) {
    const View x = layer.input(index);
    EDGEDL_REQUIRE(outer > 0 && x.size % outer == 0);
    EDGEDL_REQUIRE(alike(x, y) || (is_quantized(x.type) && is_quantized(y.type)));
    size += x.size;
  }
  EDGEDL_REQUIRE(size == y.size);
  return nullptr;
}

// Copies an input's runs of `count` elements into the output, where they lie `pitch` apart.
template <typename T>
void place(const Layer& layer, const View& x, void* y, int offset, int count, int pitch) {
  const T *from = static_cast<const T*>(x.data), *const end = from + x.size;
  for (T* to = static_cast<T*>(y) + offset; from != end; from += count, to += pitch) {
    copy_run(from, to, count);
    layer.keep_alive();
  }
}

const char* run(const Layer& layer) {
  const int outer = layer.params<Params>().outer;
  const View y = layer.output();
  const int pitch = y.size / outer;
  const auto copy_runs = by_size(y.type, place<uint8_t>, place<uint16_t>, place<uint32_t>);
  for (int index = 0, offset = 0; index < layer.input_count(); ++index) {
    const View x = layer.input(index);
    const int count = x.size / outer;
    if (alike(x, y)) {
      copy_runs(layer, x, y.data, offset, count, pitch);
    } else {
      for (int from = 0, to = offset; from < x.size; from += count, to += pitch) {
        requantize(x, from, y, to, count, Bounds::of(y.type), layer.rounding());
        layer.keep_alive();
      }
    }
    offset += count;
  }
  return nullptr;
}

}  // namespace

extern const Kernel concat_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
