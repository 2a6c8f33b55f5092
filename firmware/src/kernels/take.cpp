// Picks entries along an axis by the second input. Negative indices count from the end.
#include "pick.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Lines)) && keeps_type(layer));
  const Lines& from = layer.params<Lines>();
  const View indices = layer.input(1);
  EDGEDL_CHECK_TYPE(indices, Type::int32);
  const Lines to{from.outer, indices.size, from.inner};
  EDGEDL_REQUIRE(from.cover(layer.input()) && to.cover(layer.output()));
  return nullptr;
}

const char* run(const Layer& layer) {
  const int32_t length = layer.params<Lines>().length;
  pick(layer, layer.input(1), [=](int32_t index) {
    const int32_t entry = clamp<int32_t>(index, -length, length - 1);
    return entry < 0 ? entry + length : entry;
  });
  return nullptr;
}

}  // namespace

extern const Kernel take_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
