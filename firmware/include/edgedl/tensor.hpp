// A dense, row-major tensor whose elements stand for `element * 2^exponent`. Header-only C++11.
//
// It has the methods of ESP-DL v1's dl::Tensor. None of them rescales: see quantize() below.
// A bad call goes to the failure handler (handlers.hpp), changes nothing, and returns the tensor,
// an empty one, false or 0.
#pragma once

#include <utility>

#include "detail/allocate.hpp"
#include "detail/convert.hpp"
#include "detail/copy.hpp"
#include "detail/printing.hpp"
#include "tracker.hpp"

namespace edgedl {

// T is uint8_t, int8_t, int16_t, int32_t or float.
template <typename T>
class Tensor {
  using Ints = std::vector<int>;

 public:
  T* element = nullptr;  // null: no storage
  int exponent = 0;
  Ints shape = Ints(1, 0);

  // ---- Construction and storage

  Tensor() = default;
  // A shallow copy shares the input's storage, and must not outlive it.
  Tensor(const Tensor& input, bool deep = true);
  Tensor(Tensor&& input) noexcept;
  ~Tensor() { free_element(); }

  // Both write into the present storage if it has the input's size, whoever owns it.
  Tensor& operator=(const Tensor& input);
  Tensor& operator=(Tensor&& input);

  static Tensor zeros(const Ints& dims, int exponent = 0);
  static Tensor arange(int size);

  // The data alone, from a tensor of the same size.
  Tensor& copy_element(const Tensor& input, bool deep);
  // Adopts a buffer, which the caller vouches is large enough. An owned one goes to free().
  Tensor& set_element(T* buffer, bool auto_free = false);
  Tensor& set_auto_free(bool auto_free);
  Tensor& set_exponent(int value) {
    exponent = value;
    return *this;
  }
  // False if there is storage already, or, after the failure handler, if there is no room.
  bool malloc_element(bool auto_free = true);
  bool calloc_element(bool auto_free = true);
  // Does nothing to storage that the tensor does not own.
  void free_element();

  // ---- Shape. Negative axes count from the end.

  // Leaves the storage alone, so it fails for a shape that outgrows what a tensor allocated.
  Tensor& set_shape(const Ints& dims);
  Tensor& flatten() { return set_shape({get_size()}); }
  // One size may be -1.
  Tensor& reshape(const Ints& dims) { return report("reshape", detail::reshape(&shape, dims)); }
  Tensor& squeeze(int axis = detail::kEveryAxis) {
    return report("squeeze", detail::squeeze(&shape, axis));
  }
  // Axes are positions in the result, as in NumPy.
  Tensor& expand_dims(int axis) { return expand_dims(Ints(1, axis)); }
  Tensor& expand_dims(const Ints& axes) {
    return report("expand_dims", detail::expand_dims(&shape, axes));
  }
  // Axis i of the result is axis perm[i] of the input. Empty reverses their order.
  Tensor& transpose(const Ints& perm = {}) { return transpose(*this, perm); }
  template <typename Same>  // deduced, so that transpose({}) is not ambiguous
  Tensor& transpose(const Tensor<Same>& input, const Ints& perm = {}) {
    return report("transpose", transpose_from(input, perm));
  }
  // Flips the given axes. Empty flips all.
  Tensor& reverse(const Ints& axes) { return report("reverse", flip(axes)); }
  bool is_same_shape(const Tensor& input) const { return shape == input.shape; }

  // ---- Elements. A range is {start0, end0, start1, end1, ...}, each end exclusive.

  int get_size() const { return detail::element_count(shape); }
  T* get_element_ptr() const { return element; }
  Ints get_axis_offset() const { return detail::strides_of(shape); }
  int get_element_index(const Ints& axis_index) const;
  Ints get_axis_index(int element_index) const;
  T get_element_value(const Ints& index) const;
  T get_element_value(int index) const;

  Tensor slice(const Ints& range) const;
  // A tensor is broadcast: it needs the same rank, and each size equal or 1.
  Tensor& set_value(T value) { return report("set_value", assign(nullptr, value)); }
  Tensor& set_value(const Tensor& value) { return report("set_value", assign(nullptr, value)); }
  Tensor& set_value(const Ints& range, T value) {
    return report("set_value", assign(&range, value));
  }
  Tensor& set_value(const Ints& range, const Tensor& value) {
    return report("set_value", assign(&range, value));
  }

  // ---- Text, which goes to the sink (handlers.hpp)

  void print_shape() const;
  void print_all(const char* message = "") const;
  void print(const Ints& range = {}, const char* message = "") const;
  // Whether each element is within `bias` of its counterpart. Prints up to `failed_number` + 1
  // that are not; `info` adds the shape and PASS.
  bool check_element(const T* gt_element, int bias = 2, bool info = true,
                     int failed_number = 0) const;

 private:
  Tensor& report(const char* call, const char* problem) {
    detail::failed(call, problem);
    return *this;
  }

  // `element` is public, so what is known of a buffer holds only while it points there.
  int capacity() const { return element && element == measured_ ? capacity_ : INT_MAX; }
  bool overlaps(const Tensor& other) const;
  void hold(T* buffer, int room, bool owned);
  void track();
  void take(Tensor& input);

  // These return null, or say what is wrong.
  const char* check_storage(const char* whose = "the tensor") const;
  const char* allocate();
  const char* copy_from(const Tensor& input);
  const char* run(const detail::CopyPlan& plan, const Tensor& source);
  const char* transpose_from(const Tensor& input, const Ints& perm);
  const char* flip(const Ints& axes);
  const char* assign(const Ints* range, T value);
  const char* assign(const Ints* range, const Tensor& value);
  const char* plan_assign(const Ints* range, const Ints& source, detail::CopyPlan* plan) const;

  const T* measured_ = nullptr;
  int capacity_ = INT_MAX;
  bool auto_free_ = true;
  Tracked tracked_{"tensor", type_of<T>(), 0, &shape};
};

// For checks.hpp.
template <typename T>
Type element_type_of(const Tensor<T>&) {
  return type_of<T>();
}
template <typename T>
int rank_of(const Tensor<T>& tensor) {
  return detail::length(tensor.shape);
}

// The same real values in the integer type `To` at another exponent: rounded, then saturated.
// NaN becomes 0.
template <typename To, typename From>
Tensor<To> requantize(const Tensor<From>& input, int exponent,
                      Rounding rounding = Rounding::half_up);

template <typename To>
Tensor<To> quantize(const Tensor<float>& real, int exponent,
                    Rounding rounding = Rounding::half_up) {
  return requantize<To>(real, exponent, rounding);
}

// At the lowest exponent at which nothing saturates. Every value must be finite.
template <typename To>
Tensor<To> quantize(const Tensor<float>& real, Rounding rounding = Rounding::half_up);

// The real values, at exponent 0.
template <typename From>
Tensor<float> dequantize(const Tensor<From>& input);

}  // namespace edgedl

#include "detail/tensor_methods.hpp"
