// ESP-DL v1's header of the same name, for programs that were written against it. C++11.
#pragma once

// Those programs count on getting these from here.
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <vector>
#ifndef EDGEDL_NO_IOSTREAM  // it costs flash even if unused; edgedl/tensor.hpp does without
#include <iostream>
#endif

#include "edgedl/tensor.hpp"

namespace dl {

using edgedl::Tensor;

namespace tool {

// Null if there is no room, or if the alignment cannot be had. 0 asks for none in particular.
inline void* malloc_aligned_prefer(int number, int size, int align = 0) {
  if (number < 0 || size <= 0 || align < 0 || (align & (align - 1))) return nullptr;
  if (static_cast<size_t>(align) <= edgedl::detail::kStorageAlignment) {
    return edgedl::detail::allocate(number, size);
  }
  if (number > PTRDIFF_MAX / size) return nullptr;
  const size_t bytes = static_cast<size_t>(number) * size;
  void* buffer = nullptr;
#if defined(ESP_PLATFORM)
  buffer = memalign(align, bytes);
#elif defined(__unix__) || defined(__APPLE__)
  if (posix_memalign(&buffer, align, bytes) != 0) return nullptr;
#else
  (void)bytes;
#endif
  return buffer;
}

inline void* calloc_aligned_prefer(int number, int size, int align = 0) {
  void* buffer = malloc_aligned_prefer(number, size, align);
  return buffer ? memset(buffer, 0, static_cast<size_t>(number) * size) : nullptr;
}

inline void free_aligned_prefer(void* buffer) { free(buffer); }

inline void copy_memory(void* to, const void* from, int bytes) {
  if (bytes > 0) memcpy(to, from, bytes);
}

}  // namespace tool
}  // namespace dl
