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

const char* run(const Layer& layer) {
  const bool decays = layer.input_count() == 3;
  const View total = layer.input(), added = layer.input(1), y = layer.output();
  const View kept = decays ? layer.input(2) : View{};
  const int old_shift = y.exponent - total.exponent - kept.exponent;
  const int new_shift = y.exponent - added.exponent;
  const Rounding rounding = layer.rounding();
  for (int i = 0; i < y.size; ++i) {
    const int64_t old = int64_t{load_carried(total, i)} * (decays ? load(kept, i) : 1);
    const int64_t stays = saturate<int32_t>(shift_round(old, old_shift, rounding));
    store_carried(y, i,
                  stays + saturate<int32_t>(shift_round(load(added, i), new_shift, rounding)));
  }
  return nullptr;
}

}  // namespace

extern const Kernel accumulate_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
