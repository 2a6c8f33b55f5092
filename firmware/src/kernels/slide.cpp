// Drops the first elements of each of a window's `outer` runs, and appends new ones.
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
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)) && keeps_type(layer));
  const int32_t outer = layer.params<Params>().outer;
  const View fresh = layer.input(1), y = layer.output();
  EDGEDL_REQUIRE(layer.input().size == y.size && fresh.size <= y.size);
  EDGEDL_REQUIRE(outer > 0 && y.size % outer == 0 && fresh.size % outer == 0);
  EDGEDL_REQUIRE(alike(fresh, y) || (is_quantized(fresh.type) && is_quantized(y.type)));
  return nullptr;
}

// The fresh input's runs of `count` elements end the output's, which are `length` long.
EDGEDL_OUT_OF_LINE const char* convert(const Layer& layer, int count, int length) {
  const View fresh = layer.input(1), y = layer.output();
  const Requantizer convert_run(fresh, y, Bounds::of(y.type), layer.rounding());
  for (int from = 0, to = length - count; from < fresh.size; from += count, to += length)
    convert_run(from, to, count);
  return nullptr;
}

const char* run(const Layer& layer) {
  const int outer = layer.params<Params>().outer;
  const View window = layer.input(), fresh = layer.input(1), y = layer.output();
  const int count = fresh.size / outer, length = y.size / outer;
  // A window that slides through the arena finds its history in place.
  if (y.data != static_cast<uint8_t*>(window.data) + count * size_of(y.type)) {
    copy(window, count, y, 0, y.size - count);
  }
  if (!alike(fresh, y)) return convert(layer, count, length);
  for (int from = 0, to = length - count; from < fresh.size; from += count, to += length) {
    copy(fresh, from, y, to, count);
  }
  return nullptr;
}

}  // namespace

extern const Kernel slide_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
