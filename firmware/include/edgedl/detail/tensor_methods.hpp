// The bodies of what tensor.hpp declares; include that. C++11.
#pragma once

namespace edgedl {

// ---- Storage

template <typename T>
void Tensor<T>::track() {
  const int count = capacity() == INT_MAX ? get_size() : capacity();
  tracked_.set_bytes(element && auto_free_ ? count * sizeof(T) : 0);
}

template <typename T>
void Tensor<T>::hold(T* buffer, int room, bool owned) {
  measured_ = element = buffer;
  capacity_ = room;
  auto_free_ = owned;
  track();
}

template <typename T>
void Tensor<T>::take(Tensor& input) {
  T* const buffer = input.element;
  const int room = input.capacity();
  const bool owned = input.auto_free_;
  free_element();
  exponent = input.exponent;
  shape.swap(input.shape);
  input.shape.assign(1, 0);
  input.hold(nullptr, 0, true);
  hold(buffer, room, owned);
}

template <typename T>
bool Tensor<T>::overlaps(const Tensor& other) const {
  const uintptr_t a = reinterpret_cast<uintptr_t>(element);
  const uintptr_t b = reinterpret_cast<uintptr_t>(other.element);
  return a < b ? b - a < get_size() * sizeof(T) : a - b < other.get_size() * sizeof(T);
}

template <typename T>
const char* Tensor<T>::check_storage(const char* whose) const {
  if (!element) return detail::message("% has no storage", {whose});
  return detail::check_capacity(shape, capacity());
}

// Unless there is storage.
template <typename T>
const char* Tensor<T>::allocate() {
  if (element) return check_storage();
  EDGEDL_TRY(detail::check_shape(shape));
  void* buffer = detail::allocate(get_size(), sizeof(T));
  if (!buffer) {
    return detail::message("out of memory for % of shape %", {type_of<T>(), detail::listed(shape)});
  }
  hold(static_cast<T*>(buffer), get_size(), true);
  return nullptr;
}

template <typename T>
const char* Tensor<T>::copy_from(const Tensor& input) {
  EDGEDL_TRY(input.check_storage("the input"));
  EDGEDL_TRY(detail::check_same_count(shape, input.shape));
  EDGEDL_TRY(allocate());
  std::memmove(element, input.element, get_size() * sizeof(T));
  return nullptr;
}

template <typename T>
Tensor<T>::Tensor(const Tensor& input, bool deep) : exponent(input.exponent), shape(input.shape) {
  if (!input.element) return;
  if (!deep) {
    hold(input.element, input.capacity(), false);
  } else if (detail::failed("copy", copy_from(input))) {
    shape.assign(1, 0);
  }
}

template <typename T>
Tensor<T>::Tensor(Tensor&& input) noexcept {
  take(input);
  tracked_.inherit_age(input.tracked_);
}

template <typename T>
Tensor<T>& Tensor<T>::operator=(const Tensor& input) {
  if (element && input.element && get_size() == input.get_size()) {
    if (detail::failed("assign", copy_from(input))) return *this;
    shape = input.shape;
    return set_exponent(input.exponent);
  }
  Tensor copy(input);
  if (copy.element || !input.element) take(copy);
  return *this;
}

template <typename T>
Tensor<T>& Tensor<T>::operator=(Tensor&& input) {
  if (!input.auto_free_ || (element && get_size() == input.get_size())) return *this = input;
  if (this != &input) take(input);
  return *this;
}

template <typename T>
Tensor<T> Tensor<T>::zeros(const Ints& dims, int exponent) {
  Tensor result;
  result.set_exponent(exponent).shape = dims;
  if (detail::failed("zeros", result.allocate())) return Tensor();
  std::memset(result.element, 0, result.get_size() * sizeof(T));
  return result;
}

template <typename T>
Tensor<T> Tensor<T>::arange(int size) {
  Tensor result;
  result.shape[0] = size;
  if (detail::failed("arange", result.allocate())) return Tensor();
  for (int i = 0; i < size; ++i) result.element[i] = static_cast<T>(i);
  return result;
}

template <typename T>
Tensor<T>& Tensor<T>::copy_element(const Tensor& input, bool deep) {
  if (deep) return report("copy_element", copy_from(input));
  if (detail::failed("copy_element", input.check_storage("the input")) ||
      detail::failed("copy_element", detail::check_same_count(shape, input.shape)) ||
      element == input.element) {
    return *this;
  }
  free_element();
  hold(input.element, input.capacity(), false);
  return *this;
}

template <typename T>
Tensor<T>& Tensor<T>::set_element(T* buffer, bool auto_free) {
  if (element) return report("set_element", "the tensor has storage already");
  hold(buffer, INT_MAX, auto_free);
  return *this;
}

template <typename T>
Tensor<T>& Tensor<T>::set_auto_free(bool auto_free) {
  hold(element, capacity(), auto_free);
  return *this;
}

template <typename T>
bool Tensor<T>::malloc_element(bool auto_free) {
  if (element || detail::failed("malloc_element", allocate())) return false;
  set_auto_free(auto_free);
  return true;
}

template <typename T>
bool Tensor<T>::calloc_element(bool auto_free) {
  if (element || detail::failed("calloc_element", allocate())) return false;
  std::memset(set_auto_free(auto_free).element, 0, get_size() * sizeof(T));
  return true;
}

template <typename T>
void Tensor<T>::free_element() {
  if (!auto_free_ || !element) return;
  T* const buffer = element;
  hold(nullptr, 0, true);
  std::free(buffer);
}

// ---- Shape

template <typename T>
Tensor<T>& Tensor<T>::set_shape(const Ints& dims) {
  if (detail::failed("set_shape", detail::check_capacity(dims, capacity()))) return *this;
  shape = dims;
  track();
  return *this;
}

// The data stays at its address, which others may share, so an overlap takes a temporary copy.
template <typename T>
const char* Tensor<T>::run(const detail::CopyPlan& plan, const Tensor& source) {
  if (!overlaps(source)) {
    detail::run_copy(plan, element, source.element);
    return nullptr;
  }
  Tensor snapshot;
  snapshot.shape = source.shape;
  EDGEDL_TRY(snapshot.copy_from(source));
  detail::run_copy(plan, element, snapshot.element);
  return nullptr;
}

template <typename T>
const char* Tensor<T>::transpose_from(const Tensor& input, const Ints& perm) {
  Ints transposed;
  detail::CopyPlan plan;
  EDGEDL_TRY(input.check_storage(this == &input ? "the tensor" : "the input"));
  EDGEDL_TRY(detail::check_same_count(shape, input.shape));
  EDGEDL_TRY(detail::plan_transpose(input.shape, perm, &transposed, &plan));
  EDGEDL_TRY(allocate());
  EDGEDL_TRY(run(plan, input));
  shape.swap(transposed);
  return nullptr;
}

template <typename T>
const char* Tensor<T>::flip(const Ints& axes) {
  detail::CopyPlan plan;
  EDGEDL_TRY(check_storage());
  EDGEDL_TRY(detail::plan_reverse(shape, axes, &plan));
  return run(plan, *this);
}

// ---- Elements

template <typename T>
int Tensor<T>::get_element_index(const Ints& axis_index) const {
  int index = 0;
  detail::failed("get_element_index", detail::flat_index(shape, axis_index, &index));
  return index;
}

template <typename T>
std::vector<int> Tensor<T>::get_axis_index(int element_index) const {
  Ints coordinates;
  detail::failed("get_axis_index", detail::coordinates_of(shape, element_index, &coordinates));
  return coordinates;
}

template <typename T>
T Tensor<T>::get_element_value(const Ints& index) const {
  int flat = 0;
  if (detail::failed("get_element_value", detail::flat_index(shape, index, &flat))) return 0;
  return get_element_value(flat);
}

template <typename T>
T Tensor<T>::get_element_value(int index) const {
  if (detail::failed("get_element_value", check_storage()) ||
      detail::failed("get_element_value", detail::check_index(shape, index))) {
    return 0;
  }
  return element[index];
}

template <typename T>
Tensor<T> Tensor<T>::slice(const Ints& range) const {
  detail::Region region;
  detail::CopyPlan plan;
  if (detail::failed("slice", check_storage()) ||
      detail::failed("slice", detail::resolve_range(shape, range, &region)) ||
      detail::failed("slice", detail::plan_slice(shape, region, &plan))) {
    return Tensor();
  }
  Tensor result;
  result.set_exponent(exponent).shape = region.shape;
  if (detail::failed("slice", result.allocate())) return Tensor();
  detail::run_copy(plan, result.element, element);
  return result;
}

template <typename T>
const char* Tensor<T>::plan_assign(const Ints* range, const Ints& source,
                                   detail::CopyPlan* plan) const {
  EDGEDL_TRY(check_storage());
  detail::Region region = detail::whole(shape);
  if (range) EDGEDL_TRY(detail::resolve_range(shape, *range, &region));
  return detail::plan_assign(shape, region, source, plan);
}

template <typename T>
const char* Tensor<T>::assign(const Ints* range, T value) {
  detail::CopyPlan plan;
  EDGEDL_TRY(plan_assign(range, Ints(shape.size(), 1), &plan));
  detail::run_copy(plan, element, &value);
  return nullptr;
}

template <typename T>
const char* Tensor<T>::assign(const Ints* range, const Tensor& value) {
  detail::CopyPlan plan;
  EDGEDL_TRY(value.check_storage("the value"));
  EDGEDL_TRY(plan_assign(range, value.shape, &plan));
  return run(plan, value);
}

// ---- Text

template <typename T>
void Tensor<T>::print_shape() const {
  detail::Printer out;
  detail::print_shape(out, shape);
}

template <typename T>
void Tensor<T>::print_all(const char* message) const {
  if (get_size() != 0 && detail::failed("print_all", check_storage())) return;
  detail::Printer out;
  detail::print_all(out, element, shape, message);
}

template <typename T>
void Tensor<T>::print(const Ints& range, const char* message) const {
  detail::Region region = detail::whole(shape);
  if (detail::failed("print", check_storage()) ||
      (!range.empty() && detail::failed("print", detail::resolve_range(shape, range, &region))) ||
      detail::failed("print", detail::check_not_empty(region))) {
    return;
  }
  detail::Printer out;
  detail::print_region(out, element, shape, exponent, region, message);
}

template <typename T>
bool Tensor<T>::check_element(const T* gt_element, int bias, bool info, int failed_number) const {
  if (detail::failed("check_element", gt_element ? check_storage() : "gt_element is null")) {
    return false;
  }
  detail::Printer out;
  return detail::check_elements(out, element, gt_element, shape, bias, info, failed_number);
}

// ---- Conversion

namespace detail {

// Storage for `input` in another type, or none after a failure.
template <typename To, typename From>
Tensor<To> converted_like(const char* call, const Tensor<From>& input, int exponent) {
  if (failed(call, input.element ? check_exponent(input.exponent) : "the input has no storage") ||
      failed(call, check_exponent(exponent))) {
    return Tensor<To>();
  }
  return Tensor<To>::zeros(input.shape, exponent);
}

}  // namespace detail

template <typename To, typename From>
Tensor<To> requantize(const Tensor<From>& input, int exponent, Rounding rounding) {
  static_assert(std::is_integral<To>::value, "dequantize() gives floats");
  Tensor<To> result = detail::converted_like<To>("quantize", input, exponent);
  for (int i = 0, count = result.get_size(); i < count; ++i) {
    result.element[i] = detail::rescale<To>(input.element[i], exponent - input.exponent, rounding);
  }
  return result;
}

template <typename To>
Tensor<To> quantize(const Tensor<float>& real, Rounding rounding) {
  if (detail::failed("quantize", detail::check_exponent(real.exponent))) return Tensor<To>();
  float low = 0, high = 0;
  for (int i = 0, count = real.element ? real.get_size() : 0; i < count; ++i) {
    const float value = real.element[i];
    if (value - value != 0) {
      detail::failed("quantize", "no exponent can be chosen for NaN or infinity");
      return Tensor<To>();
    }
    low = value < low ? value : low;
    high = value > high ? value : high;
  }
  const double scale = detail::power_of_two(real.exponent);
  return quantize<To>(real, detail::spanning_exponent<To>(low * scale, high * scale), rounding);
}

template <typename From>
Tensor<float> dequantize(const Tensor<From>& input) {
  Tensor<float> result = detail::converted_like<float>("dequantize", input, 0);
  for (int i = 0, count = result.get_size(); i < count; ++i) {
    result.element[i] = static_cast<float>(input.element[i]) * detail::power_of_two(input.exponent);
  }
  return result;
}

}  // namespace edgedl
