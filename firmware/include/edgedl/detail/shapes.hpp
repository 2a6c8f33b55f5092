// The tensor's rules for shapes, axes and ranges, shared by every element type and by Python.
// Each function returns null, or says what is wrong and leaves its output alone. C++11.
#pragma once

#include <climits>
#include <vector>

#include "../checks.hpp"

namespace edgedl {
namespace detail {

using Ints = std::vector<int>;

constexpr int kEveryAxis = INT_MAX;

inline void write_ints(Text& out, const Part& part) {
  const Ints& numbers = *static_cast<const Ints*>(part.object);
  (out << '(').list(numbers.data(), numbers.size()) << ')';
}

inline Part listed(const Ints& numbers) { return Part(write_ints, &numbers); }

inline int length(const Ints& numbers) { return static_cast<int>(numbers.size()); }

// For a shape that has passed check_shape.
inline int element_count(const Ints& shape) {
  int count = 1;
  for (int dim : shape) count *= dim;
  return count;
}

inline Ints strides_of(const Ints& shape) {
  Ints strides(shape.size(), 1);
  for (int i = length(shape) - 1; i > 0; --i) strides[i - 1] = strides[i] * shape[i];
  return strides;
}

inline const char* check_shape(const Ints& shape) {
  if (shape.empty()) return "a shape needs at least one axis";
  int64_t count = 1;  // zeros aside, so that every stride fits too
  for (int dim : shape) {
    if (dim < 0) return message("the shape % has a negative size", {listed(shape)});
    count *= dim ? dim : 1;
    if (count > INT_MAX) return message("the shape % has too many elements", {listed(shape)});
  }
  return nullptr;
}

inline const char* check_capacity(const Ints& shape, int capacity) {
  EDGEDL_TRY(check_shape(shape));
  if (element_count(shape) <= capacity) return nullptr;
  return message("the shape % needs % elements, but the storage holds %",
                 {listed(shape), element_count(shape), capacity});
}

inline const char* check_same_count(const Ints& own, const Ints& input) {
  if (element_count(own) == element_count(input)) return nullptr;
  return message("the shapes % and % differ in size", {listed(own), listed(input)});
}

// Sets `chosen[axis]` to 1 for each of the axes, and to 0 for the others.
inline const char* choose_axes(const Ints& axes, int rank, Ints* chosen) {
  Ints marks(rank, 0);
  for (int axis : axes) {
    if (axis < -rank || axis >= rank) return message("rank % has no axis %", {rank, axis});
    if (marks[axis < 0 ? axis + rank : axis]++) {
      return message("the axes % repeat one", {listed(axes)});
    }
  }
  chosen->swap(marks);
  return nullptr;
}

inline const char* reshape(Ints* shape, Ints wanted) {
  const int count = element_count(*shape);
  int* inferred = nullptr;
  int64_t known = 1;
  for (int& dim : wanted) {
    if (dim == -1 && !inferred) {
      inferred = &dim;
    } else if (dim <= 0) {
      return message("the sizes in % must be positive, but for one -1", {listed(wanted)});
    } else if (known <= INT_MAX) {
      known *= dim;
    }
  }
  if (known > INT_MAX || (inferred ? count % static_cast<int>(known) != 0 : count != known)) {
    return message("the % elements of shape % do not make %",
                   {count, listed(*shape), listed(wanted)});
  }
  if (inferred) *inferred = count / static_cast<int>(known);
  EDGEDL_TRY(check_shape(wanted));
  shape->swap(wanted);
  return nullptr;
}

inline const char* squeeze(Ints* shape, int axis) {
  Ints chosen(shape->size(), 1), kept;
  if (axis != kEveryAxis) EDGEDL_TRY(choose_axes({axis}, length(*shape), &chosen));
  for (int i = 0; i < length(*shape); ++i) {
    if (chosen[i] && (*shape)[i] == 1) continue;
    if (chosen[i] && axis != kEveryAxis) {
      return message("axis % of shape % is not 1", {axis, listed(*shape)});
    }
    kept.push_back((*shape)[i]);
  }
  if (kept.empty()) return message("no axis of shape % would remain", {listed(*shape)});
  shape->swap(kept);
  return nullptr;
}

inline const char* expand_dims(Ints* shape, const Ints& axes) {
  if (axes.empty()) return "no axis is given";
  Ints expanded;
  EDGEDL_TRY(choose_axes(axes, length(*shape) + length(axes), &expanded));
  const int* old = shape->data();
  for (int& dim : expanded) dim = dim ? 1 : *old++;
  shape->swap(expanded);
  return nullptr;
}

inline const char* flat_index(const Ints& shape, const Ints& coordinates, int* index) {
  bool inside = coordinates.size() == shape.size();
  int flat = 0;
  for (int i = 0; inside && i < length(shape); ++i) {
    inside = coordinates[i] >= 0 && coordinates[i] < shape[i];
    if (inside) flat = flat * shape[i] + coordinates[i];
  }
  if (!inside) return message("shape % has no element %", {listed(shape), listed(coordinates)});
  *index = flat;
  return nullptr;
}

inline const char* check_index(const Ints& shape, int index) {
  if (index >= 0 && index < element_count(shape)) return nullptr;
  return message("shape % has no element %", {listed(shape), index});
}

inline const char* coordinates_of(const Ints& shape, int index, Ints* coordinates) {
  EDGEDL_TRY(check_index(shape, index));
  *coordinates = shape;
  for (int i = length(shape) - 1; i >= 0; index /= shape[i--]) (*coordinates)[i] = index % shape[i];
  return nullptr;
}

// A box within a tensor.
struct Region {
  Ints start;
  Ints shape;
};

inline Region whole(const Ints& shape) { return Region{Ints(shape.size(), 0), shape}; }

// `range` is {start0, end0, start1, end1, ...}. Negatives count from the end.
inline const char* resolve_range(const Ints& shape, const Ints& range, Region* region) {
  if (range.size() != 2 * shape.size()) {
    return message("the range % needs a start and an end for each axis of shape %",
                   {listed(range), listed(shape)});
  }
  Region box = whole(shape);
  for (int i = 0; i < length(shape); ++i) {
    int start = range[2 * i], end = range[2 * i + 1];
    if (start < 0) start = start < -shape[i] ? 0 : start + shape[i];
    end = end < 0 ? end + shape[i] : end > shape[i] ? shape[i] : end;
    if (start > end) {
      return message("the range %:% starts after its end on axis % of shape %",
                     {range[2 * i], range[2 * i + 1], i, listed(shape)});
    }
    box.start[i] = start;
    box.shape[i] = end - start;
  }
  *region = box;
  return nullptr;
}

inline const char* check_not_empty(const Region& region) {
  if (element_count(region.shape) > 0) return nullptr;
  return message("the range is empty: its shape is %", {listed(region.shape)});
}

}  // namespace detail
}  // namespace edgedl
