// What the front ends' kernels share. edgedl/ops/bands.py is the other side.
#pragma once

#include "kernel.hpp"

namespace edgedl {
namespace detail {

// The bins of one band. Its gains follow those of the band before.
struct Bins {
  int32_t first;
  int32_t count;
};

// Constant 0 is the window, 1 the spans and 2 their gains. The output is [frames, bands].
inline const char* check_bank(const Layer& layer, int size, int gain_bits) {
  const View y = layer.output(), spans = layer.constant(1), gains = layer.constant(2);
  EDGEDL_REQUIRE(layer.input().type == Type::int16 && layer.constant(0).size <= size);
  EDGEDL_REQUIRE(spans.type == Type::int32 && gains.type == Type::int32);
  EDGEDL_REQUIRE(y.rank == 2 && spans.size / 2 == y.shape[1]);
  int left = gains.size;
  for (int band = 0; band < y.shape[1]; ++band) {
    const Bins span = static_cast<const Bins*>(spans.data)[band];
    EDGEDL_REQUIRE(span.first >= 0 && span.count > 0 && span.count <= size / 2 + 1 - span.first);
    EDGEDL_REQUIRE((left -= span.count) >= 0);
  }
  for (int i = 0; i < gains.size; ++i) {
    EDGEDL_REQUIRE(gains.as<int32_t>()[i] >= 0 && gains.as<int32_t>()[i] <= 1 << gain_bits);
  }
  return nullptr;
}

// The ESP32-C3 has no instruction for it.
inline int bit_length(uint32_t value) {
  static const uint8_t of_nibble[16] = {0, 1, 2, 2, 3, 3, 3, 3, 4, 4, 4, 4, 4, 4, 4, 4};
  const auto of_byte = [](uint32_t x) { return x >> 4 ? 4 + of_nibble[x >> 4] : of_nibble[x]; };
  if (value >> 16) return value >> 24 ? 24 + of_byte(value >> 24) : 16 + of_byte(value >> 16);
  return value >> 8 ? 8 + of_byte(value >> 8) : of_byte(value);
}

inline int bit_length(uint64_t value) {
  const uint32_t high = value >> 32;
  return high != 0 ? 32 + bit_length(high) : bit_length(static_cast<uint32_t>(value));
}

// Rounded down, for values below 2^62.
inline uint32_t square_root(uint64_t value) {
  if (value == 0) return 0;
  // Newton's method on the top 31 or 32 bits, from a tangent that lies above the root.
  const int excess = (bit_length(value) - 31) >> 1;
  const uint32_t top =
      excess > 0 ? value >> 2 * excess : static_cast<uint32_t>(value) << -2 * excess;
  uint32_t root = (top >> 17) + (1 << 15);
  for (int step = 0; step < 3; ++step) root = (root + top / root) >> 1;
  if (root > 0xffff || root * root > top) --root;
  if (excess <= 0) return root >> -excess;
  // One more step gives the bits below those, or one too many.
  const uint32_t next = static_cast<uint32_t>(value) >> excess & ((1u << excess) - 1);
  root = (root << excess) + ((top - root * root) << excess | next) / (2 * root);
  return root - (uint64_t{root} * root > value);
}

}  // namespace detail
}  // namespace edgedl
