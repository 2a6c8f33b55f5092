// Running sums, which are quantized values or else int32.
#pragma once

#include "scaling.hpp"

namespace edgedl {
namespace detail {

constexpr bool can_carry(Type type) { return is_quantized(type) || type == Type::int32; }

inline int32_t load_carried(const View& view, int index) {
  return view.type == Type::int32 ? view.as<int32_t>()[index] : load(view, index);
}

inline void store_carried(const View& view, int index, int64_t value) {
  if (view.type == Type::int32) {
    view.as<int32_t>()[index] = saturate<int32_t>(value);
  } else {
    store(view, index, Bounds::of(view.type)(value));
  }
}

}  // namespace detail
}  // namespace edgedl
