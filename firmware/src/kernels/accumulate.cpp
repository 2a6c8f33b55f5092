// total * kept + added, with a total of up to 32 bits.
#include "carry.hpp"

namespace edgedl {
namespace detail {
namespace {

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, 0) || layer.takes(3, 1, 0, 0));
  EDGEDL_REQUIRE(can_carry(layer.output().type));
  for (int index = 0; index < layer.input_count(); ++index) {
    const View x = layer.input(index);
    EDGEDL_REQUIRE(x.size == layer.output().size);
    EDGEDL_REQUIRE(index == 0 ? can_carry(x.type) : is_quantized(x.type));
  }
  return nullptr;
}

template <bool decays, bool usual>
EDGEDL_INNER_LOOP const char* accumulate(const Layer& layer) {
  const View total = typed_if(usual, layer.input(), Type::int32),
             y = typed_if(usual, layer.output(), Type::int32);
  const View added = typed_if(usual, layer.input(1), Type::int16);
  const View kept = decays ? typed_if(usual, layer.input(2), Type::int16) : View{};
  const Shifter of_total(y.exponent - total.exponent - kept.exponent, layer.rounding());
  const Shifter of_added(y.exponent - added.exponent, layer.rounding());
  for (int i = 0; i < y.size; ++i) {
    const int32_t old = load_carried(total, i);
    const int32_t stays = decays ? of_total(int64_t{old} * load(kept, i)) : of_total(old);
    store_carried(y, i, saturated_sum(stays, of_added(load(added, i))));
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  const int last = layer.input_count() - 1;
  const bool usual = layer.input().type == Type::int32 && layer.output().type == Type::int32 &&
                     layer.input(1).type == Type::int16 && layer.input(last).type == Type::int16;
  if (last == 2) return usual ? accumulate<true, true>(layer) : accumulate<true, false>(layer);
  return usual ? accumulate<false, true>(layer) : accumulate<false, false>(layer);
}

}  // namespace

extern const Kernel accumulate_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
