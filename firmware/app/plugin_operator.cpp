#include "plugin_operator.hpp"

#include "edgedl/checks.hpp"
#include "parameters.hpp"
#include "plugin_call.hpp"

namespace edgedl::app {
namespace {

using detail::message;

constexpr uint32_t max_outputs = 16;  // the app's spare memory covers this many

// Room whose size the host decides, so it comes from a tensor, which can report a full heap.
template <typename T>
class Room {
 public:
  explicit Room(size_t count)
      : storage_(Tensor<uint8_t>::zeros({static_cast<int>(count * sizeof(T))})) {}
  T* data() const { return reinterpret_cast<T*>(storage_.element); }

 private:
  Tensor<uint8_t> storage_;
};

const char* describe_input(const char* name, TensorTable& table, edgedl_tensor* input) {
  AnyTensor* tensor = nullptr;
  EDGEDL_TRY(table.find(name, &tensor));
  const Layout layout(*tensor);
  if (layout.bytes == 0) return message("'%' has no elements", {name});
  input->rank = static_cast<int>(layout.shape->size());
  if (input->rank > EDGEDL_MAX_RANK) return message("'%' has too many axes", {name});
  input->type = static_cast<int>(layout.type);
  input->exponent = layout.exponent;
  input->size = detail::element_count(*layout.shape);
  for (int axis = 0; axis < input->rank; ++axis) input->shape[axis] = (*layout.shape)[axis];
  return nullptr;
}

// Numbers are unpacked into `words`. Returns the first word that is still free.
int32_t* describe_attribute(Parameters::Value value, int32_t* words, edgedl_attribute* attribute) {
  if (value.kind == Kind::text) {
    const char* text = value.items.text();
    *attribute = {value.name, EDGEDL_UINT8, static_cast<int>(std::strlen(text)), text};
    return words;
  }
  const int type = value.is_real() ? EDGEDL_FLOAT32 : EDGEDL_INT32;
  *attribute = {value.name, type, static_cast<int>(value.count), words};
  for (uint32_t i = 0; i < value.count; ++i) {
    *words++ = value.is_real() ? value.items.raw<int32_t>() : value.items.integer();
  }
  return words;
}

const char* allocate_output(edgedl_tensor& output, TensorTable& table, AnyTensor* tensor) {
  const auto type = static_cast<Type>(output.type);
  const Ints shape(output.shape, output.shape + output.rank);
  EDGEDL_TRY(table.create(type, shape, output.exponent, tensor));
  output.data = Layout(*tensor).data;
  return nullptr;
}

// The plugin's message lies in the call, which ends here.
const char* kept(const char* problem) { return problem ? message("%", {problem}) : nullptr; }

}  // namespace

const char* call_plugin(const edgedl_operator& op, Reader& request, TensorTable& table) {
  Names inputs(request), outputs(request);
  const Parameters parameters(request.rest());
  if (!request.ok() || !parameters.well_formed()) return malformed;
  if (outputs.count > max_outputs) return message("a call may have % outputs", {max_outputs});

  size_t attribute_count = 0, word_count = 0;
  parameters.for_each([&](const auto& value) { ++attribute_count, word_count += value.count; });
  const Room<edgedl_tensor> tensors(inputs.count + outputs.count);
  const Room<edgedl_attribute> attributes(attribute_count);
  const Room<int32_t> words(word_count);
  if (!tensors.data() || !attributes.data() || !words.data()) return "out of memory for the call";

  edgedl_call call{};
  call.inputs = tensors.data();
  call.outputs = tensors.data() + inputs.count;
  call.attributes = attributes.data();
  call.input_count = static_cast<int>(inputs.count);
  call.output_count = static_cast<int>(outputs.count);
  int32_t* free_word = words.data();
  parameters.for_each([&](const auto& value) {
    free_word = describe_attribute(value, free_word, attributes.data() + call.attribute_count++);
  });
  Names unread = inputs;
  for (int i = 0; i < call.input_count; ++i) {
    EDGEDL_TRY(describe_input(unread.next(), table, tensors.data() + i));
  }
  EDGEDL_TRY(kept(detail::settle_outputs(op, call)));

  for (int i = 0; i < call.input_count; ++i) {
    AnyTensor* input = nullptr;
    table.find(inputs.next(), &input);
    tensors.data()[i].data = Layout(*input).data;
  }
  std::vector<AnyTensor> results(outputs.count);
  unread = outputs;
  for (int i = 0; i < call.output_count; ++i) {
    EDGEDL_TRY(TensorTable::check_name(unread.next()));
    EDGEDL_TRY(allocate_output(call.outputs[i], table, &results[i]));
  }
  EDGEDL_TRY(kept(detail::compute_outputs(op, call)));
  for (AnyTensor& result : results) table.store(outputs.next(), std::move(result));
  return nullptr;
}

}  // namespace edgedl::app
