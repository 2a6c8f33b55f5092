#include "tensors.hpp"

#include "edgedl/checks.hpp"

namespace edgedl::app {

using detail::message;

Layout::Layout(const AnyTensor& tensor) : type(static_cast<Type>(tensor.index())) {
  std::visit(
      [this](const auto& typed) {
        exponent = typed.exponent;
        shape = &typed.shape;
        data = reinterpret_cast<uint8_t*>(typed.element);
        bytes = data ? typed.get_size() * size_of(type) : 0;
      },
      tensor);
}

const char* TensorTable::check_name(const char* name) {
  if (*name && std::strlen(name) < sizeof Entry::name) return nullptr;
  return message("a name takes 1 to % bytes, unlike '%'", {sizeof Entry::name - 1, name});
}

const char* TensorTable::find(const char* name, AnyTensor** tensor) {
  for (Entry& entry : entries_) {
    if (std::strcmp(entry.name, name) != 0) continue;
    *tensor = &entry.tensor;
    return nullptr;
  }
  return message("there is no tensor named '%'", {name});
}

AnyTensor& TensorTable::store(const char* name, AnyTensor&& tensor) {
  entries_.remove_if([name](const Entry& entry) { return std::strcmp(entry.name, name) == 0; });
  Entry& entry = entries_.emplace_front(std::move(tensor));
  std::memcpy(entry.name, name, std::strlen(name));
  return entry.tensor;
}

const char* TensorTable::drop(const char* name) {
  AnyTensor* tensor = nullptr;
  EDGEDL_TRY(find(name, &tensor));
  entries_.remove_if([tensor](const Entry& entry) { return &entry.tensor == tensor; });
  return nullptr;
}

void TensorTable::list(Writer& reply) const {
  for (const Entry& entry : entries_) reply.text(entry.name);
}

const char* TensorTable::create(Type type, const Ints& shape, int exponent,
                                AnyTensor* tensor) const {
  EDGEDL_TRY(check_room(type, shape));
  with_type(type, [&](auto zero) {
    using Typed = Tensor<decltype(zero)>;
    tensor->emplace<Typed>(Typed::zeros(shape, exponent));
  });
  return Layout(*tensor).data ? nullptr : "out of memory for the tensor";
}

const char* TensorTable::check_room(Type type, const Ints& shape) const {
  EDGEDL_TRY(detail::check_shape(shape));
  const size_t count = detail::element_count(shape), available = port_.free_bytes();
  if (count <= available / size_of(type)) return nullptr;
  return message("out of memory for % of shape %: % bytes are free",
                 {type, detail::listed(shape), available});
}

}  // namespace edgedl::app
