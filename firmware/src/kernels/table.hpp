// What lookup and interpolate share. edgedl/ops/table.py explains the tables.
#pragma once

#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {

// A table with rows has one more constant after its `usual` ones: where each channel's row starts.
// The kernel reads this many `entries` from there.
inline const char* check_rows(const Layer& layer, int usual, int entries) {
  const int size = layer.constant(0).size;
  EDGEDL_REQUIRE(entries <= size);
  if (layer.constant_count() == usual) return nullptr;
  const View starts = layer.constant(usual);
  EDGEDL_CHECK_TYPE(starts, Type::int16);
  EDGEDL_REQUIRE(layer.output().size % starts.size == 0);
  for (int channel = 0; channel < starts.size; ++channel) {
    const int start = starts.as<int16_t>()[channel];
    EDGEDL_REQUIRE(start >= 0 && start <= size - entries);
  }
  return nullptr;
}

// Stores result(input, the start of its row) for each element, in order.
template <typename X, typename Y, typename Result>
void map_by_rows(const Layer& layer, int usual, Result result) {
  const X* x = static_cast<const X*>(layer.input().data);
  Y* y = static_cast<Y*>(layer.output().data);
  const int size = layer.output().size;
  if (layer.constant_count() == usual) {
    in_pieces(layer, size, [=](int first, int count) {
      const X *from = x + first, *const end = from + count;
      Y* to = y + first;
      const auto map = [&](int i) EDGEDL_INLINE { to[i] = static_cast<Y>(result(from[i], 0)); };
      for (; from != end - (count & 3); pin(from += 4), pin(to += 4)) repeat<4>(map);
      for (; from != end; ++from, ++to) map(0);
    });
    return;
  }
  const int16_t* const starts = layer.constant(usual).as<int16_t>();
  const int channels = layer.constant(usual).size;
  for (int pixel = 0; pixel < size / channels; ++pixel, x += channels, y += channels) {
    for (int i = 0; i < channels; ++i) y[i] = static_cast<Y>(result(x[i], starts[i]));
    if (pixel % 16 == 0) layer.keep_alive();
  }
}

}  // namespace detail
}  // namespace edgedl
