// For `pio test`: a quick look at what a new compiler or SDK may get wrong. `edgedl verify` is the
// full check.
#include <cstdio>

#include "edgedl/detail/crc32.hpp"
#include "edgedl/detail/rounding.hpp"
#include "edgedl/tensor.hpp"

#define REPORT(...) std::printf("%s: %s\n", (__VA_ARGS__) ? "PASSED" : "FAILED", #__VA_ARGS__)

extern "C" void app_main() {
  using edgedl::Rounding;
  using namespace edgedl::detail;
  REPORT(shift_round(-5, 1, Rounding::half_up) == -2);
  REPORT(shift_round(5, 1, Rounding::half_even) == 2);
  REPORT(saturate<int8_t>(round_real(1.5f, -7, Rounding::half_up)) == 127);
  REPORT(crc32("123456789", 9) == 0xcbf43926);

  auto tensor = edgedl::Tensor<int16_t>::arange(6);
  REPORT(reinterpret_cast<uintptr_t>(tensor.element) % 16 == 0);
  REPORT(tensor.reshape({2, 3}).transpose().get_element_value(1) == 3);
  std::puts("DONE");
}
