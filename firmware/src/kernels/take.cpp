// Picks entries along an axis by the second input. Negative indices count from the end.
#include "bytes.hpp"
#include "walk.hpp"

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
  const Lines from = layer.params<Lines>();
  const View x = layer.input(), y = layer.output(), indices = layer.input(1);
  const int32_t* picks = indices.as<int32_t>();
  for (int block = 0, written = 0; block < from.outer; ++block) {
    for (int i = 0; i < indices.size; ++i, written += from.inner) {
      const int32_t pick = clamp<int32_t>(picks[i], -from.length, from.length - 1);
      const int entry = pick < 0 ? pick + from.length : pick;
      copy(x, (block * from.length + entry) * from.inner, y, written, from.inner);
    }
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel take_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
