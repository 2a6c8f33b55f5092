// Exact arithmetic and comparisons on two int32 inputs, which broadcast.
#include "carry.hpp"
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
  EDGEDL_REQUIRE(uint32_t(layer.params<Params>().operation) <= uint32_t(Operation::floor_div));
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

EDGEDL_INLINE inline int32_t result(Operation operation, int32_t a, int32_t b) {
  switch (operation) {
    case Operation::add:
      return saturated(int64_t{a} + b);
    case Operation::sub:
      return saturated(int64_t{a} - b);
    case Operation::mul:
      return saturated(int64_t{a} * b);
    case Operation::min:
      return a < b ? a : b;
    case Operation::max:
      return a < b ? b : a;
    case Operation::less:
      return a < b;
    case Operation::equal:
      return a == b;
    default:
      return saturated(quotient(a, b, operation == Operation::floor_div));
  }
}

template <Operation operation>
void compute(const Piece& piece, const int32_t* a, const int32_t* b, int32_t* y) {
  for_each_pair(piece, [=](int in_a, int in_b, int in_y)
                           EDGEDL_INLINE { y[in_y] = result(operation, a[in_a], b[in_b]); });
}

constexpr decltype(&compute<Operation::add>) loops[] = {
    compute<Operation::add>,   compute<Operation::sub>, compute<Operation::mul>,
    compute<Operation::min>,   compute<Operation::max>, compute<Operation::less>,
    compute<Operation::equal>, compute<Operation::div>, compute<Operation::floor_div>};

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const void *a = layer.input(0).data, *b = layer.input(1).data;
  void* y = layer.output().data;
  for_each_piece(layer, p.walk, [&](const Piece& piece) {
    loops[static_cast<int>(p.operation)](piece, static_cast<const int32_t*>(a),
                                         static_cast<const int32_t*>(b), static_cast<int32_t*>(y));
  });
  return nullptr;
}

}  // namespace

extern const Kernel integer_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
