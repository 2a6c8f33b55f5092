// Picks entries along an axis. The constant holds their indices.
#include "pick.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 1, sizeof(Lines)) && keeps_type(layer));
  const Lines& from = layer.params<Lines>();
  const View indices = layer.constant(0);
  const Lines to{from.outer, indices.size, from.inner};
  EDGEDL_REQUIRE(from.cover(layer.input()) && to.cover(layer.output()));
  const int32_t* picks = indices.as<int32_t>();
  EDGEDL_REQUIRE(picks != nullptr);
  for (int i = 0; i < indices.size; ++i) EDGEDL_REQUIRE(picks[i] >= 0 && picks[i] < from.length);
  return nullptr;
}

const char* run(const Layer& layer) {
  pick(layer, layer.constant(0), [](int32_t index) { return index; });
  return nullptr;
}

}  // namespace

extern const Kernel gather_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
