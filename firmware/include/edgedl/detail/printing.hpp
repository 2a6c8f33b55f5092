// The tensor's text and comparison, in ESP-DL's forms. C++11.
#pragma once

#include "../handlers.hpp"
#include "shapes.hpp"

namespace edgedl {
namespace detail {

inline void print_shape(Text& out, const Ints& shape) {
  (out << "shape = (").list(shape.data(), shape.size()) << ")\n";
}

template <typename T>
void print_all(Text& out, const T* data, const Ints& shape, const char* title) {
  print_shape(out << '\n' << title << " | ", shape);
  for (int i = 0, count = element_count(shape); i < count; ++i) out << data[i] << ' ';
  out << '\n';
}

// For a region that is not empty.
template <typename T>
void print_region(Text& out, const T* data, const Ints& shape, int exponent, const Region& region,
                  const char* title) {
  const int rank = length(shape);
  out << title << " [";
  for (int i = 0; i < rank; ++i) {
    out << (i ? ", " : "") << region.start[i] << ':' << region.start[i] + region.shape[i];
  }
  print_shape(out << "] | exponent:" << exponent << " | ", shape);
  out.repeat('[', rank);
  for (Ints at(rank, 0);;) {
    int flat = 0, closed = 0;
    for (int i = 0; i < rank; ++i) flat = flat * shape[i] + region.start[i] + at[i];
    out << data[flat];
    for (int i = rank - 1; i >= 0 && ++at[i] == region.shape[i]; --i, ++closed) at[i] = 0;
    out.repeat(']', closed);
    if (closed == rank) break;
    out.repeat('\n', closed).repeat(' ', closed ? rank - closed : 1).repeat('[', closed);
  }
  out << '\n';
}

template <typename T>
bool is_within(T a, T b, int bias) {
  return (a < b ? int64_t(b) - a : int64_t(a) - b) <= bias;
}

// NaN matches only NaN, and an infinity only itself.
inline bool is_within(float a, float b, int bias) {
  const float distance = a == b || (a != a && b != b) ? 0 : a < b ? b - a : a - b;
  return distance <= static_cast<float>(bias);
}

// The index of the first pair that is further apart than `bias`, or `count`.
template <typename T>
int first_mismatch(const T* a, const T* b, int count, int bias) {
  int i = 0;
  while (i < count && is_within(a[i], b[i], bias)) ++i;
  return i;
}

template <typename T>
bool check_elements(Text& out, const T* data, const T* expected, const Ints& shape, int bias,
                    bool info, int failed_number,
                    int (*find)(const T*, const T*, int, int) = first_mismatch<T>) {
  if (info) print_shape(out, shape);
  const int count = element_count(shape);
  int failures = 0;
  for (int i = 0; (i += find(data + i, expected + i, count - i, bias)) < count; ++i) {
    Ints at;
    coordinates_of(shape, i, &at);
    (out << "element[").list(at.data(), at.size()) << "]: ";
    out << data[i] << " v.s. " << expected[i] << '\n';
    if (++failures > failed_number) break;
  }
  if (info && failures == 0) out << "PASS\n";
  return failures == 0;
}

}  // namespace detail
}  // namespace edgedl
