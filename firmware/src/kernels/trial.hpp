// Tries a kernel's assembly against its twin in C++, while a model loads.
#pragma once

#include <initializer_list>

#include "edgedl/detail/crc32.hpp"
#include "kernel.hpp"
#include "trust.hpp"

namespace edgedl {
namespace detail {

// Mostly small values, so that few outputs saturate, in bytes and in int16 alike.
inline void fill_with_noise(void* target, size_t bytes, uint32_t seed) {
  for (size_t index = 0; index < bytes; ++index) {
    seed = seed * 1664525 + 1013904223;
    const uint32_t mask = seed >> 29 ? 0x3f >> 2 * (index & 1) : 0xff;
    static_cast<uint8_t*>(target)[index] = uint8_t(seed >> 20 & mask);
  }
}

// A number of its own for each way through a routine, so that each is tried once.
inline int variant_of(int routine, std::initializer_list<bool> traits) {
  for (const bool trait : traits) routine = 2 * routine + trait;
  return routine;
}

// The part of a layer that is tried: how many bytes it reads of each input, and how many it writes.
struct Corner {
  size_t inputs[2], output;
};

// Has `compute(in_assembly)` do the corner both ways in the arena, which holds nothing yet.
template <typename Compute>
bool equals_twin(const Layer& layer, const Corner& corner, Compute compute) {
  const auto digest = [&](bool in_assembly) -> uint32_t {
    fill_with_noise(layer.output().data, corner.output, 0);
    for (int index = 0; index < layer.input_count(); ++index) {
      if (layer.image.tensor(layer.record.operands, index).place == in_image) continue;
      fill_with_noise(layer.input(index).data, corner.inputs[index], index + 1);
    }
    compute(in_assembly);
    return crc32(layer.output().data, corner.output);
  };
  const uint32_t got = digest(true);
  return got == digest(false);
}

}  // namespace detail
}  // namespace edgedl
