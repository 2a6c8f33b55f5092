#include <cstring>

#include "kernel.hpp"

namespace edgedl::detail {

#define EDGEDL_KERNEL(module, name) extern const Kernel name##_kernel;
#include "kernels.def"
#undef EDGEDL_KERNEL

const Kernel* find_kernel(const char* wanted) {
  static constexpr struct {
    const char* name;
    const Kernel* kernel;
  } rows[] = {
#define EDGEDL_KERNEL(module, name) {#name, &name##_kernel},
#include "kernels.def"
#undef EDGEDL_KERNEL
      {nullptr, nullptr}};
  auto row = rows;
  while (row->name && (*row->name != *wanted || std::strcmp(row->name, wanted) != 0)) ++row;
  return row->kernel;
}

}  // namespace edgedl::detail
