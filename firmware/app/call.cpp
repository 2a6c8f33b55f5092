#include "call.hpp"

#include "edgedl/checks.hpp"

namespace edgedl::app {
namespace {

using detail::message;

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

const char* call_operator(const Operator& op, Reader& request, TensorTable& table,
                          const char* failure, Writer& reply) {
  Names inputs(request), outputs(request);
  Call call(request.rest(), table, reply);
  if (!request.ok() || !call.well_formed()) return malformed;
  if (inputs.count != op.inputs || outputs.count != op.outputs) {
    return message("it takes % inputs and % outputs, but was given % and %",
                   {op.inputs, op.outputs, inputs.count, outputs.count});
  }
  const char* output = op.outputs ? outputs.next() : nullptr;
  if (output) EDGEDL_TRY(TensorTable::check_name(output));
  EDGEDL_TRY(call.check(op.signature));
  for (int i = 0; i < op.inputs; ++i) EDGEDL_TRY(find_input(inputs.next(), i, call));

  const char* problem = op.run(call);
  EDGEDL_TRY(*failure ? failure : problem);
  if (call.output) table.store(output, std::move(*call.output));
  return nullptr;
}

}  // namespace edgedl::app
