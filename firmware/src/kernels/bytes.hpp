// Elements of any type, for kernels that only move them.
#pragma once

#include "kernel.hpp"

namespace edgedl::detail {

inline bool keeps_type(const Layer& layer) {
  return layer.input().type == layer.output().type && layer.input().type != Type::int64;
}

// Calls `body` with a zero of the unsigned type that is as large as `type`, of up to 4 bytes.
template <typename Body>
void with_size_of(Type type, Body&& body) {
  const size_t size = size_of(type);
  size == 1 ? body(uint8_t{}) : size == 2 ? body(uint16_t{}) : body(uint32_t{});
}

// Between views of one type. It is memmove, because a forged image can make them overlap.
inline void copy(const View& from, int first_from, const View& to, int first_to, int count) {
  const size_t size = size_of(to.type);
  std::memmove(static_cast<uint8_t*>(to.data) + first_to * size,
               static_cast<const uint8_t*>(from.data) + first_from * size, count * size);
}

}  // namespace edgedl::detail
