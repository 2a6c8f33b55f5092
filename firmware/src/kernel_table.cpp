#include "kernel.hpp"
#include "kernel_numbers.hpp"
#include "kernels/esp32/mac16.h"
#include "kernels/esp32s3/pie.h"

#define EDGEDL_IF_any(...) __VA_ARGS__
#define EDGEDL_IF_unused(...)  // by an exported model
#ifdef EDGEDL_HOST_KERNELS
#define EDGEDL_IF_avx2(...) __VA_ARGS__
#else
#define EDGEDL_IF_avx2(...)
#endif
#if defined(EDGEDL_HOST) || EDGEDL_MAC16
#define EDGEDL_IF_mac16(...) __VA_ARGS__
#else
#define EDGEDL_IF_mac16(...)
#endif
#if defined(EDGEDL_HOST) || EDGEDL_PIE
#define EDGEDL_IF_pie(...) __VA_ARGS__
#else
#define EDGEDL_IF_pie(...)
#endif

namespace edgedl {
namespace detail {

#define EDGEDL_KERNEL(name, feature, ...) extern const Kernel name##_kernel;
#include "kernels.def"
#undef EDGEDL_KERNEL

const Kernel* find_kernel(uint32_t number) {
  switch (number) {
#define EDGEDL_KERNEL(name, feature, ...) \
  EDGEDL_IF_##feature(case name##_number : return &name##_kernel;)
#include "kernels.def"
#undef EDGEDL_KERNEL
    default:
      return nullptr;
  }
}

}  // namespace detail
}  // namespace edgedl
