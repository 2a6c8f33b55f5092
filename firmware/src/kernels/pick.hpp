// What gather and take share.
#pragma once

#include "bytes.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

template <typename T, typename Entry>
void pick_as(const Layer& layer, const View& indices, Entry entry) {
  const Lines from = layer.params<Lines>();
  const T* x = static_cast<const T*>(layer.input().data);
  T* y = static_cast<T*>(layer.output().data);
  const int32_t *const begin = indices.as<int32_t>(), *const end = begin + indices.size;
  for (int block = 0; block < from.outer; ++block, x += from.length * from.inner) {
    for (const int32_t* index = begin; index != end; ++index, y += from.inner) {
      copy_run(x + entry(*index) * from.inner, y, from.inner);
    }
    layer.keep_alive();
  }
}

// Copies entry(index) of the axis that the layer's `Lines` run along, for each of the indices.
template <typename Entry>
void pick(const Layer& layer, const View& indices, Entry entry) {
  by_size(layer.output().type, pick_as<uint8_t, Entry>, pick_as<uint16_t, Entry>,
          pick_as<uint32_t, Entry>)(layer, indices, entry);
}

}  // namespace detail
}  // namespace edgedl
