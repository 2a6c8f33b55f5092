// Picks entries along an axis. The constant holds their indices.
#include "bytes.hpp"
#include "walk.hpp"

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
  const Lines from = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), indices = layer.constant(0);
  const int32_t* picks = indices.as<int32_t>();
  for (int block = 0, written = 0; block < from.outer; ++block) {
    for (int i = 0; i < indices.size; ++i, written += from.inner) {
      copy(x, (block * from.length + picks[i]) * from.inner, y, written, from.inner);
    }
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel gather_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
