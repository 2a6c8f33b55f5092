// Transposing, reversing, slicing, filling and broadcasting are all one strided copy. C++11.
#pragma once

#include "shapes.hpp"

namespace edgedl {
namespace detail {

// Offsets and steps count elements. Axes of 1 are left out, and neighbours that run on are joined.
struct CopyPlan {
  struct Axis {
    int count, to_step, from_step;
  };

  Axis axes[31];  // outermost first; more axes of 2 would overflow the element count
  int rank = 0;
  int to_offset = 0;
  int from_offset = 0;
  bool empty = false;

  void add(int count, int to_step, int from_step) {
    empty |= count == 0;
    if (count <= 1) return;
    Axis* outer = rank ? &axes[rank - 1] : nullptr;
    if (outer && outer->to_step == count * to_step && outer->from_step == count * from_step) {
      *outer = Axis{outer->count * count, to_step, from_step};
    } else {
      axes[rank++] = Axis{count, to_step, from_step};
    }
  }
};

inline const char* plan_transpose(const Ints& shape, const Ints& perm, Ints* result,
                                  CopyPlan* plan) {
  const int rank = length(shape);
  if (!perm.empty() && length(perm) != rank) {
    return message("% is no order of the axes of shape %", {listed(perm), listed(shape)});
  }
  Ints order;
  EDGEDL_TRY(choose_axes(perm, rank, &order));
  *result = shape;
  for (int i = 0; i < rank; ++i) {
    order[i] = perm.empty() ? rank - 1 - i : perm[i] < 0 ? perm[i] + rank : perm[i];
    (*result)[i] = shape[order[i]];
  }
  const Ints to = strides_of(*result), from = strides_of(shape);
  for (int i = 0; i < rank; ++i) plan->add((*result)[i], to[i], from[order[i]]);
  return nullptr;
}

inline const char* plan_reverse(const Ints& shape, const Ints& axes, CopyPlan* plan) {
  Ints flipped;
  EDGEDL_TRY(choose_axes(axes, length(shape), &flipped));
  const Ints strides = strides_of(shape);
  for (int i = 0; i < length(shape); ++i) {
    const bool flip = axes.empty() || flipped[i];
    if (flip) plan->from_offset += (shape[i] - 1) * strides[i];
    plan->add(shape[i], strides[i], flip ? -strides[i] : strides[i]);
  }
  return nullptr;
}

inline const char* plan_slice(const Ints& shape, const Region& region, CopyPlan* plan) {
  EDGEDL_TRY(check_not_empty(region));
  const Ints to = strides_of(region.shape), from = strides_of(shape);
  for (int i = 0; i < length(shape); ++i) {
    plan->from_offset += region.start[i] * from[i];
    plan->add(region.shape[i], to[i], from[i]);
  }
  return nullptr;
}

// Broadcasts `source` into the region. An axis on which that is empty takes any size.
inline const char* plan_assign(const Ints& shape, const Region& region, const Ints& source,
                               CopyPlan* plan) {
  bool fits = source.size() == shape.size();
  for (int i = 0; fits && i < length(shape); ++i) {
    fits = source[i] == 1 || source[i] == region.shape[i] || region.shape[i] == 0;
  }
  if (!fits) {
    return message("shape % does not broadcast to %: it needs that rank, and each size equal or 1",
                   {listed(source), listed(region.shape)});
  }
  plan->empty = element_count(region.shape) == 0;
  const Ints to = strides_of(shape), from = strides_of(source);
  for (int i = 0; i < length(shape) && !plan->empty; ++i) {
    plan->to_offset += region.start[i] * to[i];
    plan->add(region.shape[i], to[i], source[i] == 1 ? 0 : from[i]);
  }
  return nullptr;
}

// The last axis of a plan.
template <typename T>
void copy_row(const CopyPlan::Axis axis, T* to, const T* from) {
  if (axis.to_step == 1 && axis.from_step == 1) {
    std::memcpy(to, from, axis.count * sizeof(T));
  } else {
    for (ptrdiff_t i = 0; i < axis.count; ++i) to[i * axis.to_step] = from[i * axis.from_step];
  }
}

template <typename T>
void copy_axes(const CopyPlan::Axis* axis, int rank, T* to, const T* from) {
  if (rank <= 1) return copy_row(rank ? *axis : CopyPlan::Axis{1, 0, 0}, to, from);
  for (int i = 0; i < axis->count; ++i) {
    copy_axes(axis + 1, rank - 1, to + i * axis->to_step, from + i * axis->from_step);
  }
}

// The two buffers must not overlap.
template <typename T>
void run_copy(const CopyPlan& plan, T* to, const T* from) {
  if (!plan.empty) copy_axes(plan.axes, plan.rank, to + plan.to_offset, from + plan.from_offset);
}

}  // namespace detail
}  // namespace edgedl
