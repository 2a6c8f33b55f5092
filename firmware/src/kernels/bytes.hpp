// Elements of any type, for kernels that only move them.
#pragma once

#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {

inline bool keeps_type(const Layer& layer) {
  return layer.input().type == layer.output().type && layer.input().type != Type::int64;
}

// The choice for elements as large as `type`, of up to 4 bytes.
template <typename Choice>
constexpr Choice by_size(Type type, Choice for_1, Choice for_2, Choice for_4) {
  return size_of(type) == 1 ? for_1 : size_of(type) == 2 ? for_2 : for_4;
}

// For runs that are often short. `count` is positive.
template <typename T>
EDGEDL_INLINE inline void copy_run(const T* from, T* to, int count) {
  constexpr int worth_a_call = 12;
  if (count >= worth_a_call) {
    std::memmove(to, from, count * sizeof(T));
    return;
  }
  T* const end = to + count;
  do *to = *from++;
  while (pin(++to), to != end);
}

// Between views of one type. It is memmove, because a forged image can make them overlap.
inline void copy(const View& from, int first_from, const View& to, int first_to, int count) {
  const size_t size = size_of(to.type);
  std::memmove(static_cast<uint8_t*>(to.data) + first_to * size,
               static_cast<const uint8_t*>(from.data) + first_from * size, count * size);
}

}  // namespace detail
}  // namespace edgedl
