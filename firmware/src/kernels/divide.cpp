// Divides in 32 bits. The factors bring the quotient to the output's exponent.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

bool fits(int32_t factor, Type type) {
  return factor > 0 && factor <= (1 << Narrowing::bits) / Bounds::of(type).magnitude();
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Scaled)));
  const Scaled& p = layer.params<Scaled>();
  EDGEDL_REQUIRE(broadcasts(layer, p.walk));
  EDGEDL_REQUIRE(fits(p.factor_a, layer.input(0).type) && fits(p.factor_b, layer.input(1).type));
  return nullptr;
}

EDGEDL_INNER_LOOP void divide(const Layer& layer, const Piece& piece) {
  const Scaled& p = layer.params<Scaled>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  const int32_t factor_a = p.factor_a, factor_b = p.factor_b;
  const Bounds bounds = p.bounds;
  const Rounding rounding = layer.rounding();
  for_each_pair(piece, [&](int in_a, int in_b, int in_y) EDGEDL_INLINE {
    int32_t top = load(a, in_a), bottom = load(b, in_b);
    if (bottom < 0) pin(top = -top), bottom = -bottom;
    const int32_t quotient = EDGEDL_UNLIKELY(bottom == 0)
                                 ? top * 65536
                                 : divide_round(top * factor_a, bottom * factor_b, rounding);
    store(y, in_y, bounded(quotient, bounds.low, bounds.high));
  });
}

const char* run(const Layer& layer) {
  for_each_piece(layer, layer.params<Scaled>().walk,
                 [&](const Piece& piece) { divide(layer, piece); });
  return nullptr;
}

}  // namespace

extern const Kernel divide_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
