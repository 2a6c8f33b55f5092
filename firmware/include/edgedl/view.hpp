// A tensor that lives in a model's arena or image. C++11.
#pragma once

#include "element.hpp"

namespace edgedl {

// Dense and row-major. An element stands for element * 2^exponent. A View owns nothing.
struct View {
  void* data;
  Type type;
  int exponent;
  int rank;
  const int32_t* shape;
  int size;  // elements

  size_t bytes() const { return size * size_of(type); }

  // The elements, or null if they are not of type T.
  template <typename T>
  T* as() const {
    return type == type_of<T>() ? static_cast<T*>(data) : nullptr;
  }
};

}  // namespace edgedl
