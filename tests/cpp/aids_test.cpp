// The checks and the debugging aids.
#include "edgedl/checks.hpp"
#include "edgedl/debug.hpp"
#include "edgedl/view.hpp"
#include "expect.hpp"

using edgedl::Type;

#define EXPECT_MESSAGE(text, ...)                    \
  EXPECT(std::string(text) == [&]() -> const char* { \
    __VA_ARGS__;                                     \
    return "";                                       \
  }())

void checks_name_expressions_and_values() {
  const auto x = edgedl::Tensor<int8_t>::zeros({2, 6});
  int32_t dims[] = {4, 3};
  edgedl::View w{};
  w.type = Type::int16, w.rank = 2, w.shape = dims;
  const edgedl::View *bias = &w, *absent = nullptr;
  int calls = 0;

  EXPECT_MESSAGE("", EDGEDL_CHECK_TYPE(x, Type::int8); EDGEDL_CHECK_RANK(w, 2);
                 EDGEDL_CHECK_DIM(x, -1, 6); EDGEDL_CHECK_DIVISIBLE(x, 1, 3);
                 EDGEDL_CHECK_SAME_SHAPE(x, x); EDGEDL_CHECK_SAME_SIZE(x, w);
                 EDGEDL_CHECK_DIM_MULTIPLE(x, 1, w, 1, 2); EDGEDL_CHECK_OPTIONAL_RANK(absent, 9));
  EXPECT_MESSAGE("calls % 2 == 1 does not hold", EDGEDL_CHECK(calls % 2 == 1));
  EXPECT_MESSAGE("++calls is 1, but 5 % 3 is 2", EDGEDL_CHECK_EQUAL(++calls, 5 % 3));
  EXPECT_MESSAGE("w is int16, but must be int8", EDGEDL_CHECK_TYPE(w, Type::int8));
  EXPECT_MESSAGE("x has shape (2, 6), but must have rank 4", EDGEDL_CHECK_RANK(x, 4));
  EXPECT_MESSAGE("axis 0 of w is 4, but must be 5", EDGEDL_CHECK_DIM(w, 0, 5));
  EXPECT_MESSAGE("w has shape (4, 3), and no axis 2", EDGEDL_CHECK_DIM(w, 2, 1));
  EXPECT_MESSAGE("axis 1 of x is 6, but must be divisible by 0", EDGEDL_CHECK_DIVISIBLE(x, 1, 0));
  EXPECT_MESSAGE("axis 1 of x is 6, but must be divisible by 4", EDGEDL_CHECK_DIVISIBLE(x, 1, 4));
  EXPECT_MESSAGE("axis 1 of x is 6, but must be 2 times axis 0 of w, which is 4",
                 EDGEDL_CHECK_DIM_MULTIPLE(x, 1, w, 0, 2));
  EXPECT_MESSAGE("bias has shape (4, 3), but x has shape (2, 6)",
                 EDGEDL_CHECK_OPTIONAL_SAME_SHAPE(bias, x));
  dims[0] = 5;
  EXPECT_MESSAGE("x has 12 elements, but w has 15", EDGEDL_CHECK_SAME_SIZE(x, w));
  EXPECT(calls == 1);
}

void print_names_each_value() {
  const int8_t small = -2;
  const std::vector<int> shape = {1, 16};
  EXPECT_PRINTED("small = -2, std::min(1, 2) = 1, shape = (1, 16), 0.5 = 0.5, \"a,b\" = a,b\n",
                 EDGEDL_PRINT(small, std::min(1, 2), shape, 0.5, "a,b"));
  EXPECT_PRINTED("small < 0 = true, Type::int8 = int8\n", EDGEDL_PRINT(small < 0, Type::int8));
  EXPECT_PRINTED("small = 0xfe, shape = (0x1, 0x10), 1.0f = 0x3f800000\n",
                 EDGEDL_PRINT_HEX(small, shape, 1.0f));
}

void the_timer_survives_a_wrap() {
  static uint32_t now = 0xffffff00;
  const auto clock = []() -> uint32_t { return now += 200; };
  const auto timed = [=] { const edgedl::ScopedTimer timer("conv", clock, "cycles"); };
  EXPECT_PRINTED("conv: 200 cycles\n", timed());
}

void constants_are_picked_at_run_time() {
  size_t size = 0;
  const auto body = [&](auto count) { size += sizeof(char[count]); };
  EXPECT(edgedl::with_constant<1, 3, 5>(3, body) && size == 3);
  EXPECT(edgedl::with_constant<1, 3, 5>(5, body) && size == 8);
  EXPECT(!edgedl::with_constant<1, 3, 5>(4, body) && size == 8);
}

int main() {
  return run_tests({checks_name_expressions_and_values, print_names_each_value,
                    the_timer_survives_a_wrap, constants_are_picked_at_run_time});
}
