// An image names a kernel by its row in kernels.def.
#pragma once

#include <cstdint>

namespace edgedl {
namespace detail {

enum KernelNumber : uint32_t {
#define EDGEDL_KERNEL(name, ...) name##_number,
#include "kernels.def"
#undef EDGEDL_KERNEL
};

}  // namespace detail
}  // namespace edgedl
