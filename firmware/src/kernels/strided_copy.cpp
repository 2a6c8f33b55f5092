// Transposes and slices: fills the output in order, from a walk through the input.
#include "bytes.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  int32_t first;
  Walk walk;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)) && keeps_type(layer));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(p.walk.size() == layer.output().size);
  EDGEDL_REQUIRE(p.walk.stays_within(0, p.first, layer.input().size));
  EDGEDL_REQUIRE(p.walk.stays_within(1, 0, 1));
  return nullptr;
}

template <typename T>
void copy_rows(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View x = layer.input(), y = layer.output();
  const int count = p.walk.row().size, stride = p.walk.row().strides[0];
  int written = 0;
  p.walk.for_each_row([&](int offset, int) {
    if (stride == 1) {
      copy(x, p.first + offset, y, written, count);
    } else {
      const T* from = static_cast<const T*>(x.data) + p.first + offset;
      T* to = static_cast<T*>(y.data) + written;
      for (int i = 0; i < count; ++i) to[i] = from[i * stride];
    }
    written += count;
    layer.keep_alive();
  });
}

const char* run(const Layer& layer) {
  by_size(layer.output().type, copy_rows<uint8_t>, copy_rows<uint16_t>, copy_rows<uint32_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel strided_copy_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
