// Exact arithmetic and comparisons on two int32 inputs, which broadcast.
#include "elementwise.hpp"

namespace edgedl {
namespace detail {
namespace {

enum class Operation : int32_t { add, sub, mul, min, max, less, equal, div, floor_div };

struct Params {
  Operation operation;
  Walk walk;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(2, 1, 0, sizeof(Params)));
  const Walk& walk = layer.params<Params>().walk;
  const View a = layer.input(0), b = layer.input(1), y = layer.output();
  EDGEDL_REQUIRE(a.type == Type::int32 && b.type == Type::int32 && y.type == Type::int32);
  EDGEDL_REQUIRE(walk.size() == y.size && walk.stays_within(0, 0, a.size) &&
                 walk.stays_within(1, 0, b.size));
  return nullptr;
}

int64_t quotient(int32_t a, int32_t b, bool floored) {
  if (b == 0 || b == -1) return int64_t{a} * b;  // the two that a division would trap on
  return a / b - (floored && a % b != 0 && (a < 0) != (b < 0));
}

int64_t result(Operation operation, int32_t a, int32_t b) {
  switch (operation) {
    case Operation::add:
      return int64_t{a} + b;
    case Operation::sub:
      return int64_t{a} - b;
    case Operation::mul:
      return int64_t{a} * b;
    case Operation::min:
      return a < b ? a : b;
    case Operation::max:
      return a < b ? b : a;
    case Operation::less:
      return a < b;
    case Operation::equal:
      return a == b;
    default:
      return quotient(a, b, operation == Operation::floor_div);
  }
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const int32_t *a = layer.input(0).as<int32_t>(), *b = layer.input(1).as<int32_t>();
  int32_t* y = layer.output().as<int32_t>();
  const Bounds bounds{INT32_MIN, INT32_MAX};
  for_each_pair(layer, p.walk, [&](int in_a, int in_b, int in_y) {
    y[in_y] = bounds(result(p.operation, a[in_a], b[in_b]));
  });
  return nullptr;
}

}  // namespace

extern const Kernel integer_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
