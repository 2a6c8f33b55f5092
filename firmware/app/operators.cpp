// The registry: an operator for each method of Tensor. docs/internals/app.md lists them.
#include "call.hpp"
#include "edgedl/checks.hpp"

namespace edgedl::app {
namespace {

using detail::message;

template <typename T>
const char* read_element(Parameters::Value& value, T* element) {
  if constexpr (std::is_floating_point_v<T>) {
    *element = value.is_real() ? value.items.raw<float>() : static_cast<T>(value.items.integer());
  } else {
    if (value.is_real()) return message("a tensor of % takes ints, not floats", {type_of<T>()});
    const int number = value.items.integer();
    *element = static_cast<T>(number);
    if (*element != number) return message("% does not fit in %", {number, type_of<T>()});
  }
  return nullptr;
}

const char* read_type(const Call& call, Type last, Type* type) {
  const char* name = call.text("dtype", "float32");
  for (int index = 0; index <= static_cast<int>(last); ++index) {
    *type = static_cast<Type>(index);
    if (std::strcmp(name_of(*type), name) == 0) return nullptr;
  }
  return message("the element type '%' is not uint8, int8, int16%",
                 {name, last == Type::int16 ? "" : ", int32 or float32"});
}

const char* empty(Call& call) {
  Type type{};
  const Ints shape = call.integers("shape");
  const bool storage = call.integer("storage", 1);
  EDGEDL_TRY(read_type(call, Type::float32, &type));
  if (storage) EDGEDL_TRY(call.table.check_room(type, shape));
  with_type(type, [&](auto zero) {
    Tensor<decltype(zero)> tensor;
    tensor.set_exponent(call.integer("exponent")).set_shape(shape);
    if (storage) tensor.calloc_element();
    call.output.emplace(std::move(tensor));
  });
  return nullptr;
}

const char* arange(Call& call) {
  Type type{};
  const int size = call.integer("size");
  EDGEDL_TRY(read_type(call, Type::float32, &type));
  EDGEDL_TRY(call.table.check_room(type, {size}));
  with_type(type, [&](auto zero) { call.output.emplace(Tensor<decltype(zero)>::arange(size)); });
  return nullptr;
}

template <typename T>
const char* linspace(Call&, Tensor<T>& subject) {
  if (!subject.element) return "the tensor has no storage";
  for (int i = 0, size = subject.get_size(); i < size; ++i) subject.element[i] = static_cast<T>(i);
  return nullptr;
}

template <typename T>
const char* calloc_element(Call& call, Tensor<T>& subject) {
  if (!subject.element) EDGEDL_TRY(call.table.check_room(type_of<T>(), subject.shape));
  call.answer(Ints{subject.calloc_element()});
  return nullptr;
}

template <typename T>
const char* set_value(Call& call, Tensor<T>& subject) {
  T element{};
  Parameters::Value value = call.find("value");
  EDGEDL_TRY(read_element(value, &element));
  call.has("range") ? subject.set_value(call.integers("range"), element)
                    : subject.set_value(element);
  return nullptr;
}

// Named tensors are dropped in any order, so what a shallow copy shares is then copied for keeps.
template <typename T>
void copy_construct(Call& call, Tensor<T>& subject) {
  Tensor<T> copy(subject, call.integer("deep", 1));
  call.output.emplace(copy.element == subject.element ? Tensor<T>(copy) : std::move(copy));
}

template <typename T>
void copy_element(Call& call, Tensor<T>& subject) {
  if (call.integer("deep", 1)) {
    subject.copy_element(call.second(subject), true);
    return;
  }
  Tensor<T> shallow;
  shallow.set_shape(subject.shape).copy_element(call.second(subject), false);
  if (shallow.element) subject.copy_element(shallow, true);
}

template <typename T>
void answer_element(const Call& call, T element) {
  if constexpr (std::is_floating_point_v<T>) {
    call.answer(element);
  } else {
    call.answer(Ints{static_cast<int>(element)});
  }
}

template <typename T>
const char* check_element(Call& call, Tensor<T>& subject) {
  Parameters::Value gt = call.find("gt");
  const int size = subject.get_size();
  if (gt.count != static_cast<uint32_t>(size)) {
    return message("'gt' has % elements, but the tensor has %", {gt.count, size});
  }
  const Tensor<T> expected = Tensor<T>::zeros({size});
  for (int i = 0; i < expected.get_size(); ++i) EDGEDL_TRY(read_element(gt, expected.element + i));
  const bool close = subject.check_element(expected.element, call.integer("bias", 2),
                                           call.integer("info", 1), call.integer("failed_number"));
  call.answer(Ints{close});
  return nullptr;
}

template <typename To, typename From>
Tensor<To> converted(const Call& call, const Tensor<From>& subject, Rounding rounding) {
  if constexpr (std::is_floating_point_v<From>) {
    if (!call.has("exponent")) return quantize<To>(subject, rounding);
  }
  return requantize<To>(subject, call.integer("exponent"), rounding);
}

template <typename From>
const char* convert(Call& call, Tensor<From>& subject) {
  Type type{};
  EDGEDL_TRY(read_type(call, Type::int16, &type));
  const char* rule = call.text("rounding", "half_up");
  const bool even = std::strcmp(rule, "half_even") == 0;
  if (!even && std::strcmp(rule, "half_up") != 0) {
    return message("the rounding '%' is not half_up or half_even", {rule});
  }
  const Rounding rounding = even ? Rounding::half_even : Rounding::half_up;
  if (type == Type::uint8) call.output.emplace(converted<uint8_t>(call, subject, rounding));
  if (type == Type::int8) call.output.emplace(converted<int8_t>(call, subject, rounding));
  if (type == Type::int16) call.output.emplace(converted<int16_t>(call, subject, rounding));
  return nullptr;
}

const char* quantize_real(Call& call) {
  auto* real = std::get_if<Tensor<float>>(call.inputs[0]);
  if (real) return convert(call, *real);
  return message("the input is %, but must be float32", {Layout(*call.inputs[0]).type});
}

// Runs `body` on the first input as the Tensor<T> that it is. It may return why it fails.
template <typename Body>
const char* on_subject(Call& call, Body body) {
  return with_type(Layout(*call.inputs[0]).type, [&](auto zero) -> const char* {
    auto& subject = *std::get_if<Tensor<decltype(zero)>>(call.inputs[0]);
    if constexpr (std::is_same_v<decltype(body(subject)), const char*>) {
      return body(subject);
    } else {
      body(subject);
      return nullptr;
    }
  });
}

// An operator that evaluates an expression of the Call `call` and its subject `t`.
#define EDGEDL_METHOD(...)                                                           \
  [](Call& call) {                                                                   \
    return on_subject(call, [&](auto& t) -> decltype(auto) { return __VA_ARGS__; }); \
  }

constexpr Parameter integer(const char* name) { return {name, Kind::integer, false}; }
constexpr Parameter integers(const char* name) { return {name, Kind::integers, false}; }
constexpr Parameter text(const char* name) { return {name, Kind::text, false}; }
constexpr Parameter optional(Parameter parameter) { return {parameter.name, parameter.kind, true}; }

constexpr Parameter value{"value", Kind::real, false};
constexpr Parameter gt{"gt", Kind::reals, false};
constexpr Parameter range = integers("range");
constexpr Parameter dtype = text("dtype");
constexpr Parameter exponent = integer("exponent");
constexpr Parameter rounding = optional(text("rounding"));
constexpr Parameter deep = optional(integer("deep"));
constexpr Parameter perm = optional(integers("perm"));
constexpr Parameter caption = optional(text("message"));

}  // namespace

// clang-format off
const Operator operators[] = {
    {"empty", 0, 1, {integers("shape"), optional(dtype), optional(exponent),
                     optional(integer("storage"))}, empty},
    {"arange", 0, 1, {integer("size"), optional(dtype)}, arange},
    {"linspace_", 1, 0, {}, EDGEDL_METHOD(linspace(call, t))},
    {"calloc_element", 1, 0, {}, EDGEDL_METHOD(calloc_element(call, t))},
    {"free_element", 1, 0, {}, EDGEDL_METHOD(t.free_element())},
    {"copy_construct", 1, 1, {deep}, EDGEDL_METHOD(copy_construct(call, t))},
    {"copy_element", 2, 0, {deep}, EDGEDL_METHOD(copy_element(call, t))},
    {"assign", 2, 0, {}, EDGEDL_METHOD(t = call.second(t))},
    {"set_exponent", 1, 0, {exponent}, EDGEDL_METHOD(t.set_exponent(call.integer("exponent")))},

    {"set_shape", 1, 0, {integers("shape")}, EDGEDL_METHOD(t.set_shape(call.integers("shape")))},
    {"reshape", 1, 0, {integers("shape")}, EDGEDL_METHOD(t.reshape(call.integers("shape")))},
    {"flatten", 1, 0, {}, EDGEDL_METHOD(t.flatten())},
    {"squeeze", 1, 0, {optional(integer("axis"))},
     EDGEDL_METHOD(call.has("axis") ? t.squeeze(call.integer("axis")) : t.squeeze())},
    {"expand_dims", 1, 0, {integer("axis")}, EDGEDL_METHOD(t.expand_dims(call.integer("axis")))},
    {"expand_dims_list", 1, 0, {integers("axis")},
     EDGEDL_METHOD(t.expand_dims(call.integers("axis")))},
    {"transpose", 1, 0, {perm}, EDGEDL_METHOD(t.transpose(call.integers("perm")))},
    {"transpose_from", 2, 0, {perm},
     EDGEDL_METHOD(t.transpose(call.second(t), call.integers("perm")))},
    {"reverse", 1, 0, {optional(integers("axis"))},
     EDGEDL_METHOD(t.reverse(call.integers("axis")))},
    {"is_same_shape", 2, 0, {}, EDGEDL_METHOD(call.answer(Ints{t.is_same_shape(call.second(t))}))},

    {"get_size", 1, 0, {}, EDGEDL_METHOD(call.answer(Ints{t.get_size()}))},
    {"get_axis_offset", 1, 0, {}, EDGEDL_METHOD(call.answer(t.get_axis_offset()))},
    {"get_element_index", 1, 0, {integers("index")},
     EDGEDL_METHOD(call.answer(Ints{t.get_element_index(call.integers("index"))}))},
    {"get_axis_index", 1, 0, {integer("index")},
     EDGEDL_METHOD(call.answer(t.get_axis_index(call.integer("index"))))},
    {"get_element_value", 1, 0, {integers("index")},
     EDGEDL_METHOD(answer_element(call, t.get_element_value(call.integers("index"))))},
    {"get_element_value_flat", 1, 0, {integer("index")},
     EDGEDL_METHOD(answer_element(call, t.get_element_value(call.integer("index"))))},
    {"slice", 1, 1, {range}, EDGEDL_METHOD(call.output.emplace(t.slice(call.integers("range"))))},
    {"set_value", 1, 0, {value}, EDGEDL_METHOD(set_value(call, t))},
    {"set_value_range", 1, 0, {range, value}, EDGEDL_METHOD(set_value(call, t))},
    {"set_value_tensor", 2, 0, {}, EDGEDL_METHOD(t.set_value(call.second(t)))},
    {"set_value_range_tensor", 2, 0, {range},
     EDGEDL_METHOD(t.set_value(call.integers("range"), call.second(t)))},

    {"print_shape", 1, 0, {}, EDGEDL_METHOD(t.print_shape())},
    {"print_all", 1, 0, {caption}, EDGEDL_METHOD(t.print_all(call.text("message")))},
    {"print", 1, 0, {optional(range), caption},
     EDGEDL_METHOD(t.print(call.integers("range"), call.text("message")))},
    {"check_element", 1, 0, {gt, optional(integer("bias")), optional(integer("info")),
                             optional(integer("failed_number"))},
     EDGEDL_METHOD(check_element(call, t))},

    {"quantize", 1, 1, {dtype, optional(exponent), rounding}, quantize_real},
    {"requantize", 1, 1, {dtype, exponent, rounding}, EDGEDL_METHOD(convert(call, t))},
    {"dequantize", 1, 1, {}, EDGEDL_METHOD(call.output.emplace(dequantize(t)))},
    {},
};
// clang-format on

}  // namespace edgedl::app
