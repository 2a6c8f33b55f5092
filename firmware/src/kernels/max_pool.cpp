// The highest value in each window.
#include "pool.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Pool)) && layer.params<Pool>().fits(layer));
  EDGEDL_CHECK_TYPE(layer.input(), layer.output().type);
  return nullptr;
}

template <typename T>
void pool_pixel(const View& x, int first, const Window& window, const View& y, int written) {
  fold_windows<Highest<T>>(static_cast<const T*>(x.data) + first, window, x.shape[3],
                           static_cast<T*>(y.data) + written);
}

const char* run(const Layer& layer) {
  const View x = layer.input(), y = layer.output();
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
