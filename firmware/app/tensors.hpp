// The table of named tensors.
#pragma once

#include <forward_list>
#include <variant>

#include "edgedl/tensor.hpp"
#include "message.hpp"

namespace edgedl::app {

using Ints = std::vector<int>;

// In the order of Type.
using AnyTensor =
    std::variant<Tensor<uint8_t>, Tensor<int8_t>, Tensor<int16_t>, Tensor<int32_t>, Tensor<float>>;

// Bounds shapes and lists of axes, and so the small allocations that a command can make.
constexpr size_t max_axes = 32;

// Calls `body` with a zero of the C++ type that `type` stands for.
template <typename Body>
auto with_type(Type type, Body&& body) {
  if (type == Type::uint8) return body(uint8_t{});
  if (type == Type::int8) return body(int8_t{});
  if (type == Type::int16) return body(int16_t{});
  if (type == Type::int32) return body(int32_t{});
  return body(float{});
}

// A tensor without its C++ type.
struct Layout {
  explicit Layout(const AnyTensor& tensor);

  Type type;
  int exponent;
  const Ints* shape;
  uint8_t* data;  // null: no storage
  size_t bytes;
};

// Methods that can fail return null, or why.
class TensorTable {
 public:
  explicit TensorTable(Port& port) : port_(port) {}

  static const char* check_name(const char* name);
  const char* find(const char* name, AnyTensor** tensor);
  // Takes the place of any tensor of that name, which must have passed check_name.
  AnyTensor& store(const char* name, AnyTensor&& tensor);
  const char* drop(const char* name);
  void clear() { entries_.clear(); }
  void list(Writer& reply) const;

  // A tensor of zeros, as yet without a name.
  const char* create(Type type, const Ints& shape, int exponent, AnyTensor* tensor) const;
  // Whether the port has memory for this many elements.
  const char* check_room(Type type, const Ints& shape) const;

 private:
  struct Entry {
    explicit Entry(AnyTensor&& value) : tensor(std::move(value)) {}

    char name[32] = {};
    AnyTensor tensor;
  };

  Port& port_;
  std::forward_list<Entry> entries_;
};

}  // namespace edgedl::app
