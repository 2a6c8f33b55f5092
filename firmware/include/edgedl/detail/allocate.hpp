// Storage for tensors. All of it is released by free(), so malloc's can be adopted too. C++11.
#pragma once

#include <cstdint>
#include <cstdlib>
#ifdef ESP_PLATFORM
#include <malloc.h>
#endif

namespace edgedl {
namespace detail {

constexpr size_t kStorageAlignment = 16;

// Null only if there is no room, even for a count of 0.
inline void* allocate(size_t count, size_t element_size) {
  if (count > PTRDIFF_MAX / element_size) return nullptr;
  const size_t bytes = count ? count * element_size : 1;
#ifdef ESP_PLATFORM
  return memalign(kStorageAlignment, bytes);
#else
  return std::malloc(bytes);  // aligned to 16 on 64-bit hosts and on RISC-V
#endif
}

}  // namespace detail
}  // namespace edgedl
