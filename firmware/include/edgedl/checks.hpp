// Checks for functions that return `const char*`, where null means fine. C++11.
//
// A failed check returns a message that names the expression and the values, and that lasts
// until the next one is made. Each argument is evaluated once. Negative axes count from the end.
#pragma once

#include "detail/text.hpp"

namespace edgedl {

// How the checks see a tensor. These serve every struct with such members, View among them;
// overload them beside any other kind of tensor.
template <typename T>
auto element_type_of(const T& tensor) -> decltype(static_cast<Type>(tensor.type)) {
  return static_cast<Type>(tensor.type);
}
template <typename T>
auto rank_of(const T& tensor) -> decltype(static_cast<int>(tensor.rank)) {
  return static_cast<int>(tensor.rank);
}
template <typename T>
auto dim_of(const T& tensor, int axis) -> decltype(static_cast<long>(tensor.shape[axis])) {
  return static_cast<long>(tensor.shape[axis]);
}

namespace detail {

template <typename T>
void write_shape_of(Text& out, const Part& part) {
  const T& tensor = *static_cast<const T*>(part.object);
  out << '(';
  for (int i = 0; i < rank_of(tensor); ++i) out << (i ? ", " : "") << dim_of(tensor, i);
  out << ')';
}

template <typename T>
Part shape_part(const T& tensor) {
  return Part(write_shape_of<T>, &tensor);
}

template <typename T>
long count_of(const T& tensor) {
  long count = 1;
  for (int i = 0; i < rank_of(tensor); ++i) count *= dim_of(tensor, i);
  return count;
}

template <typename T>
const char* read_dim(const char* name, const T& tensor, int axis, long* dim) {
  const int rank = rank_of(tensor);
  if (axis < -rank || axis >= rank) {
    return message("% has shape %, and no axis %", {name, shape_part(tensor), axis});
  }
  *dim = dim_of(tensor, axis < 0 ? axis + rank : axis);
  return nullptr;
}

inline const char* check_equal(const char* left, long a, const char* right, long b) {
  return a == b ? nullptr : message("% is %, but % is %", {left, a, right, b});
}

template <typename T>
const char* check_type(const char* name, const T& tensor, Type type) {
  if (element_type_of(tensor) == type) return nullptr;
  return message("% is %, but must be %", {name, element_type_of(tensor), type});
}

template <typename T>
const char* check_rank(const char* name, const T& tensor, int rank) {
  if (rank_of(tensor) == rank) return nullptr;
  return message("% has shape %, but must have rank %", {name, shape_part(tensor), rank});
}

template <typename T>
const char* check_dim(const char* name, const T& tensor, int axis, long size) {
  long dim = 0;
  if (const char* problem = read_dim(name, tensor, axis, &dim)) return problem;
  return dim == size ? nullptr
                     : message("axis % of % is %, but must be %", {axis, name, dim, size});
}

template <typename T>
const char* check_divisible(const char* name, const T& tensor, int axis, long divisor) {
  long dim = 0;
  if (const char* problem = read_dim(name, tensor, axis, &dim)) return problem;
  if (divisor != 0 && dim % divisor == 0) return nullptr;
  return message("axis % of % is %, but must be divisible by %", {axis, name, dim, divisor});
}

template <typename A, typename B>
const char* check_same_shape(const char* left, const A& a, const char* right, const B& b) {
  bool same = rank_of(a) == rank_of(b);
  for (int i = 0; same && i < rank_of(a); ++i) same = dim_of(a, i) == dim_of(b, i);
  if (same) return nullptr;
  return message("% has shape %, but % has shape %", {left, shape_part(a), right, shape_part(b)});
}

template <typename A, typename B>
const char* check_same_size(const char* left, const A& a, const char* right, const B& b) {
  if (count_of(a) == count_of(b)) return nullptr;
  return message("% has % elements, but % has %", {left, count_of(a), right, count_of(b)});
}

template <typename A, typename B>
const char* check_dim_multiple(const char* left, const A& a, int a_axis, const char* right,
                               const B& b, int b_axis, long factor) {
  long a_dim = 0, b_dim = 0;
  if (const char* problem = read_dim(left, a, a_axis, &a_dim)) return problem;
  if (const char* problem = read_dim(right, b, b_axis, &b_dim)) return problem;
  if (a_dim == static_cast<long long>(factor) * b_dim) return nullptr;
  return message("axis % of % is %, but must be % times axis % of %, which is %",
                 {a_axis, left, a_dim, factor, b_axis, right, b_dim});
}

}  // namespace detail
}  // namespace edgedl

// Passes on the failure of a call that itself returns a message or null.
#define EDGEDL_TRY(...)                                                      \
  do {                                                                       \
    if (const char* edgedl_problem_ = (__VA_ARGS__)) return edgedl_problem_; \
  } while (0)

#define EDGEDL_CHECK(...) EDGEDL_TRY((__VA_ARGS__) ? nullptr : #__VA_ARGS__ " does not hold")
#define EDGEDL_CHECK_EQUAL(a, b) EDGEDL_TRY(::edgedl::detail::check_equal(#a, a, #b, b))

#define EDGEDL_CHECK_TYPE(t, type) EDGEDL_TRY(::edgedl::detail::check_type(#t, t, type))
#define EDGEDL_CHECK_RANK(t, rank) EDGEDL_TRY(::edgedl::detail::check_rank(#t, t, rank))
#define EDGEDL_CHECK_DIM(t, axis, size) EDGEDL_TRY(::edgedl::detail::check_dim(#t, t, axis, size))
#define EDGEDL_CHECK_DIVISIBLE(t, axis, divisor) \
  EDGEDL_TRY(::edgedl::detail::check_divisible(#t, t, axis, divisor))
#define EDGEDL_CHECK_SAME_SHAPE(a, b) EDGEDL_TRY(::edgedl::detail::check_same_shape(#a, a, #b, b))
#define EDGEDL_CHECK_SAME_SIZE(a, b) EDGEDL_TRY(::edgedl::detail::check_same_size(#a, a, #b, b))
// Axis `a_axis` of `a` is `factor` times axis `b_axis` of `b`.
#define EDGEDL_CHECK_DIM_MULTIPLE(a, a_axis, b, b_axis, factor) \
  EDGEDL_TRY(::edgedl::detail::check_dim_multiple(#a, a, a_axis, #b, b, b_axis, factor))

// The same for a first tensor that may be absent: they take a pointer, and null passes.
#define EDGEDL_DETAIL_OPTIONAL(check, name, pointer, ...)                       \
  do {                                                                          \
    if (const auto* edgedl_present_ = (pointer)) {                              \
      EDGEDL_TRY(::edgedl::detail::check(name, *edgedl_present_, __VA_ARGS__)); \
    }                                                                           \
  } while (0)
#define EDGEDL_CHECK_OPTIONAL_TYPE(t, type) EDGEDL_DETAIL_OPTIONAL(check_type, #t, t, type)
#define EDGEDL_CHECK_OPTIONAL_RANK(t, rank) EDGEDL_DETAIL_OPTIONAL(check_rank, #t, t, rank)
#define EDGEDL_CHECK_OPTIONAL_DIM(t, axis, size) \
  EDGEDL_DETAIL_OPTIONAL(check_dim, #t, t, axis, size)
#define EDGEDL_CHECK_OPTIONAL_DIVISIBLE(t, axis, divisor) \
  EDGEDL_DETAIL_OPTIONAL(check_divisible, #t, t, axis, divisor)
#define EDGEDL_CHECK_OPTIONAL_SAME_SHAPE(a, b) \
  EDGEDL_DETAIL_OPTIONAL(check_same_shape, #a, a, #b, b)
#define EDGEDL_CHECK_OPTIONAL_SAME_SIZE(a, b) EDGEDL_DETAIL_OPTIONAL(check_same_size, #a, a, #b, b)
#define EDGEDL_CHECK_OPTIONAL_DIM_MULTIPLE(a, a_axis, b, b_axis, factor) \
  EDGEDL_DETAIL_OPTIONAL(check_dim_multiple, #a, a, a_axis, #b, b, b_axis, factor)
