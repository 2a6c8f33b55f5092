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

// An input's runs of `count` elements lie `pitch` apart in the output.
template <typename T>
const char* join(const Layer& layer) {
  const int outer = layer.params<Params>().outer;
  const View y = layer.output();
  const int pitch = y.size / outer;
  for (int index = 0, offset = 0, inputs = layer.input_count(); index < inputs; ++index) {
    const View x = layer.input(index);
    const int count = x.size / outer;
    if (alike(x, y)) {
      const T *from = static_cast<const T*>(x.data), *const end = from + x.size;
      for (T* to = static_cast<T*>(y.data) + offset; from != end; from += count, to += pitch) {
        copy_run(from, to, count);
        layer.keep_alive();
      }
    } else {
      const Requantizer convert(x, y, Bounds::of(y.type), layer.rounding());
      for (int from = 0, to = offset; from != x.size; from += count, to += pitch) {
        convert(from, to, count);
        layer.keep_alive();
      }
    }
    offset += count;
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  return by_size(layer.output().type, join<uint8_t>, join<uint16_t>, join<uint32_t>)(layer);
}

}  // namespace

extern const Kernel concat_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
