// The indices of the highest or the lowest values along an axis, in order.
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Params {
  Lines lines;
  int32_t count;
  int32_t lowest;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)));
  const Params& p = layer.params<Params>();
  const Lines kept{p.lines.outer, p.count, p.lines.inner};
  const View x = layer.input(), y = layer.output();
  EDGEDL_CHECK_TYPE(y, Type::int32);
  EDGEDL_REQUIRE(is_quantized(x.type) && p.lines.cover(x));
  EDGEDL_REQUIRE(kept.cover(y) && p.count <= p.lines.length);
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params p = layer.params<Params>();
  const View x = layer.input();
  const int inner = p.lines.inner, block = p.lines.length * inner, sign = p.lowest ? -1 : 1;
  p.lines.for_each(layer, [&](int first) {
    int32_t* best = layer.output().as<int32_t>() + first / block * p.count * inner + first % block;
    const auto merit = [&](int index) { return sign * load(x, first + index * inner); };
    int32_t to_beat = INT32_MIN;
    in_pieces(layer, p.lines.length, [&](int index, int count) {
      for (const int end = index + count; index != end; ++index) {
        const int32_t own = merit(index);
        if (!EDGEDL_UNLIKELY(own > to_beat)) continue;
        int place = index < p.count ? index : p.count;
        for (; place > 0 && merit(best[(place - 1) * inner]) < own; --place) {
          if (place < p.count) best[place * inner] = best[(place - 1) * inner];
        }
        if (place < p.count) best[place * inner] = index;
        if (index >= p.count - 1) to_beat = merit(best[(p.count - 1) * inner]);
        if (index % 64 == 63) layer.keep_alive();
      }
    });
  });
  return nullptr;
}

}  // namespace

extern const Kernel top_k_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
