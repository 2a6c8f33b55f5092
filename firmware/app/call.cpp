#include "call.hpp"

#include "edgedl/checks.hpp"

namespace edgedl::app {
namespace {

using detail::message;

const char* read_names(Reader& request, const char* role, uint32_t wanted, const char** names) {
  const uint32_t count = request.count();
  if (count != wanted) return message("it takes % %, but was given %", {wanted, role, count});
  for (uint32_t i = 0; i < count; ++i) {
    names[i] = request.text();
    EDGEDL_TRY(TensorTable::check_name(names[i]));
  }
  return nullptr;
}

const char* find_input(const char* name, int index, Call& call) {
  EDGEDL_TRY(call.table.find(name, &call.inputs[index]));
  const Layout subject(*call.inputs[0]), input(*call.inputs[index]);
  if (input.shape->size() > max_axes) return message("'%' has over % axes", {name, max_axes});
  if (input.type == subject.type) return nullptr;
  return message("'%' is %, but the first input is %", {name, input.type, subject.type});
}

}  // namespace

void Call::answer(const Ints& values) const {
  reply.byte(0).byte(static_cast<uint8_t>(Kind::integers));
  for (int value : values) reply.integer(value);
}

void Call::answer(float value) const {
  reply.byte(0).byte(static_cast<uint8_t>(Kind::reals)).raw(value);
}

const char* call_operator(Reader& request, TensorTable& table, const char* failure, Writer& reply) {
  const char* name = request.text();
  const Operator* chosen = operators;
  while (chosen->name && std::strcmp(chosen->name, name) != 0) ++chosen;
  if (!chosen->name) return message("there is no operator named '%'", {name});

  const char *inputs[2] = {}, *output = nullptr;
  EDGEDL_TRY(read_names(request, "inputs", chosen->inputs, inputs));
  EDGEDL_TRY(read_names(request, "outputs", chosen->outputs, &output));
  if (!request.ok()) return malformed;
  Call call(request.rest(), table, reply);
  EDGEDL_TRY(call.check(chosen->signature));
  for (int i = 0; i < chosen->inputs; ++i) EDGEDL_TRY(find_input(inputs[i], i, call));

  const char* problem = chosen->run(call);
  EDGEDL_TRY(*failure ? failure : problem);
  if (call.output) table.store(output, std::move(*call.output));
  return nullptr;
}

}  // namespace edgedl::app
