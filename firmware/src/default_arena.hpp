// Where an exported model's begin() finds its arena.
#pragma once

#include <stdlib.h>

#include <type_traits>

#include "edgedl/model.hpp"
#ifdef ESP_PLATFORM
#include "esp_heap_caps.h"
#include "sdkconfig.h"
#endif

namespace edgedl {
namespace detail {

// A static arena is certain to be there, but a large one does not link: the classic ESP32 has
// 176 KB for all static data, and 121 KB with Bluetooth's reserve. Only on the C3, whose heap is in
// two parts, can a static arena be larger than a block of the heap.
#ifdef CONFIG_IDF_TARGET_ESP32C3
constexpr size_t largest_static_arena = 240 * 1024;
#else
constexpr size_t largest_static_arena = 48 * 1024;
#endif

// These blocks are never released.
inline void* take_from_psram(size_t bytes) {
#ifdef ESP_PLATFORM
  return heap_caps_aligned_alloc(alignment, bytes, MALLOC_CAP_SPIRAM);
#else
  uint8_t* block = static_cast<uint8_t*>(malloc(bytes + alignment));
  return block ? block + -reinterpret_cast<uintptr_t>(block) % alignment : nullptr;
#endif
}

// Internal RAM first.
inline void* take_from_heap(size_t bytes) {
#ifdef ESP_PLATFORM
  void* block = heap_caps_aligned_alloc(alignment, bytes, MALLOC_CAP_INTERNAL | MALLOC_CAP_8BIT);
  if (block) return block;
#endif
  return take_from_psram(bytes);
}

// The same memory at each call, or null if the heap has no room.
template <size_t Bytes>
typename std::enable_if<(Bytes <= largest_static_arena), void*>::type default_arena() {
  alignas(alignment) static uint8_t arena[Bytes];
  return arena;
}

template <size_t Bytes>
typename std::enable_if<(Bytes > largest_static_arena), void*>::type default_arena() {
  static void* arena = nullptr;
  if (!arena) arena = take_from_heap(Bytes);
  return arena;
}

}  // namespace detail
}  // namespace edgedl
