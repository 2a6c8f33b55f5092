// The highest value in each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Pool)) && layer.params<Pool>().fits(layer));
  EDGEDL_CHECK_TYPE(layer.input(), layer.output().type);
  EDGEDL_REQUIRE(layer.scratch_bytes() == 0 ||
                 layer.params<Pool>().fits_passes(layer, size_of(layer.input().type)));
  return nullptr;
}

template <typename T>
void pool_pixel(const View& x, int first, const Window& window, const View& y, int written) {
  fold_windows<Highest<T>>(static_cast<const T*>(x.data) + first, window, x.shape[3],
                           static_cast<T*>(y.data) + written);
}

template <typename T>
void pool_in_passes(const Layer& layer) {
  const void* const x = layer.input().data;
  T *const line = static_cast<T*>(layer.scratch()), *y = static_cast<T*>(layer.output().data);
  layer.params<Pool>().for_each_pass(
      layer, [&](const Pass& pass) { fold_pass<Highest<T>>(x, pass, line); },
      [&](const Pass& pass, int, int, int) {
        fold_pass<Highest<T>>(line, pass, y);
        y += pass.count;
      });
}

const char* run(const Layer& layer) {
  const View x = layer.input(), y = layer.output();
  if (layer.scratch_bytes() != 0) {
    by_type(x.type, pool_in_passes<uint8_t>, pool_in_passes<int8_t>,
            pool_in_passes<int16_t>)(layer);
    return nullptr;
  }
  const auto typed = by_type(x.type, pool_pixel<uint8_t>, pool_pixel<int8_t>, pool_pixel<int16_t>);
  int written = 0;
  layer.params<Pool>().for_each(layer, [&](int first, const Window& window, int, int) {
    typed(x, first, window, y, written);
    written += x.shape[3];
  });
  return nullptr;
}

}  // namespace

extern const Kernel max_pool_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
