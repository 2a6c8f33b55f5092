// Every operator on two broadcasting inputs, in 64 bits and for any exponents.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

enum class Operation : int32_t { add, sub, min, max, mul, div, prelu };

struct Params {
  Operation operation;
  int32_t lift_a;  // left shifts to a common exponent
  int32_t lift_b;
  int32_t shift;
  Bounds bounds;
  Walk walk;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(broadcasts(layer, p.walk) && p.shift > -1024 && p.shift < 1024);
  EDGEDL_REQUIRE(p.lift_a >= 0 && p.lift_a <= 40 && p.lift_b >= 0 && p.lift_b <= 40);
  return nullptr;
}

int64_t rounded(const Params& p, int32_t a, int32_t b, int exponent_b, Rounding rounding) {
  switch (p.operation) {
    case Operation::div:
      if (b == 0) return int64_t{a} * 65536;
      return divide_shift_round(b < 0 ? -a : a, b < 0 ? -b : b, p.shift, rounding);
    case Operation::prelu:
      return a >= 0 ? shift_round(a, p.shift + exponent_b, rounding)
                    : shift_round(a * b, p.shift, rounding);
    case Operation::mul:
      return shift_round(a * b, p.shift, rounding);
    default:
      break;
  }
  const int64_t left = a * (int64_t{1} << p.lift_a), right = b * (int64_t{1} << p.lift_b);
  const int64_t value = p.operation == Operation::add                       ? left + right
                        : p.operation == Operation::sub                     ? left - right
                        : (p.operation == Operation::min) == (left < right) ? left
                                                                            : right;
  return shift_round(value, p.shift, rounding);
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  for_each_pair(layer, p.walk, [&](int in_a, int in_b, int in_y) {
    store(y, in_y,
          p.bounds(rounded(p, load(a, in_a), load(b, in_b), b.exponent, layer.rounding())));
  });
  return nullptr;
}

}  // namespace

extern const Kernel binary_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
