// Hands a layer to a plugin's operator.
//
// The constants are the operator's name, then each attribute's name and values. Each ends with an
// extra zero, which terminates a string and lets a list be empty.
#include "kernel.hpp"
#include "plugin_call.hpp"

namespace edgedl {
namespace detail {
namespace {

// Room in the scratch, on 32-bit and 64-bit machines alike.
constexpr size_t call_bytes = 208, item_bytes = 56;
static_assert(sizeof(edgedl_call) <= call_bytes && sizeof(edgedl_tensor) <= item_bytes &&
                  sizeof(edgedl_attribute) <= item_bytes,
              "the scratch must hold the call");

const char* text_of(const View& view) { return static_cast<const char*>(view.data); }

bool is_text(const View& view) {
  return view.type == Type::uint8 && text_of(view)[view.size - 1] == '\0';
}

edgedl_tensor describe(const View& view, void* data) {
  edgedl_tensor tensor = {data,     static_cast<int>(view.type), view.exponent, view.rank, {},
                          view.size};
  for (int axis = 0; axis < view.rank; ++axis) tensor.shape[axis] = view.shape[axis];
  return tensor;
}

// Lays the call out in the scratch, where its message outlives this kernel.
edgedl_call& make_call(const Layer& layer, bool with_data) {
  const int tensor_count = layer.input_count() + layer.output_count();
  auto* tensors =
      reinterpret_cast<edgedl_tensor*>(static_cast<char*>(layer.scratch()) + call_bytes);
  auto* attributes = reinterpret_cast<edgedl_attribute*>(tensors + tensor_count);
  for (int i = 0; i < tensor_count; ++i) {
    const View view = layer.operand(i);
    tensors[i] = describe(view, with_data ? view.data : nullptr);
  }
  const int attribute_count = layer.constant_count() / 2;
  for (int i = 0; i < attribute_count; ++i) {
    const View name = layer.constant(2 * i + 1), values = layer.constant(2 * i + 2);
    attributes[i] = {text_of(name), static_cast<int>(values.type), values.size - 1, values.data};
  }
  auto& call = *static_cast<edgedl_call*>(layer.scratch());
  call = {tensors,
          tensors + layer.input_count(),
          attributes,
          layer.input_count(),
          layer.output_count(),
          attribute_count,
          {}};
  return call;
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.constant_count() % 2 == 1);
  const size_t items = layer.input_count() + layer.output_count() + layer.constant_count() / 2;
  EDGEDL_REQUIRE(layer.scratch_bytes() >= call_bytes + uint64_t{items} * item_bytes);
  for (int i = 0; i < layer.constant_count(); ++i) {
    const View constant = layer.constant(i);
    const bool is_name = i == 0 || i % 2 == 1;
    EDGEDL_REQUIRE(is_text(constant) || (!is_name && size_of(constant.type) == 4));
  }
  edgedl_call& call = make_call(layer, false);
  const char* name = text_of(layer.constant(0));
  const edgedl_operator* op = find_operator(layer.context.plugins, name);
  if (!op) return edgedl_fail(&call, "this build has no plugin with the operator '%s'", name);
  if (const char* problem = settle_outputs(*op, call)) return problem;
  for (int i = 0; i < layer.output_count(); ++i) {
    const edgedl_tensor planned = describe(layer.output(i), nullptr), &wanted = call.outputs[i];
    EDGEDL_REQUIRE(planned.type == wanted.type && planned.rank == wanted.rank);
    EDGEDL_REQUIRE(memcmp(planned.shape, wanted.shape, planned.rank * sizeof(int)) == 0);
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  const edgedl_operator* op = find_operator(layer.context.plugins, text_of(layer.constant(0)));
  return compute_outputs(*op, make_call(layer, true));
}

}  // namespace

extern const Kernel custom_kernel = {check, run};

}  // namespace detail
}  // namespace edgedl
