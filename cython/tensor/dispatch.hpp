// From run-time choices to compiled loops.
#pragma once

#include "cpu.hpp"
#include "edgedl/element.hpp"

namespace edgedl::host {

// Calls `body` with a zero of the element type, for uint8, int8 and int16.
template <typename Body>
auto with_quantized_type(Type type, Body body) {
  if (type == Type::uint8) return body(uint8_t{});
  return type == Type::int8 ? body(int8_t{}) : body(int16_t{});
}

// The same for every type of tensor.
template <typename Body>
auto with_type(Type type, Body body) {
  if (type == Type::float32) return body(float{});
  return type == Type::int32 ? body(int32_t{}) : with_quantized_type(type, body);
}

#ifdef EDGEDL_AVX2
template <typename Loop>
EDGEDL_AVX2 __attribute__((flatten)) auto with_avx2(Loop loop) {
  return loop();
}
#endif

// Runs a plain loop that the compiler vectorises, built for AVX2 as well where that exists.
// It should capture by value, or else each byte that it stores might change what it captured.
template <typename Loop>
auto vectorised(Loop loop) {
#ifdef EDGEDL_AVX2
  if (has_avx2()) return with_avx2(loop);
#endif
  return loop();
}

}  // namespace edgedl::host
