// One call of a named operator, and the registry of operators.
#pragma once

#include <optional>

#include "parameters.hpp"
#include "tensors.hpp"

namespace edgedl::app {

// Before an operator runs, its parameters suit its signature, and its inputs exist and have one
// element type. The first input is the subject, which most operators change in place.
struct Call : Parameters {
  Call(Bytes bag, TensorTable& tensors, Writer& answer)
      : Parameters(bag), table(tensors), reply(answer) {}

  template <typename T>
  Tensor<T>& second(const Tensor<T>& /*like*/) const {
    return *std::get_if<Tensor<T>>(inputs[1]);
  }

  // Numbers for the host. They follow whatever the operator printed.
  void answer(const Ints& values) const;
  void answer(float value) const;

  TensorTable& table;
  Writer& reply;
  AnyTensor* inputs[2] = {};
  // Stored under the output's name, unless the call fails.
  std::optional<AnyTensor> output;
};

struct Operator {
  const char* name;
  uint8_t inputs;
  uint8_t outputs;
  Parameter signature[5];
  // Fails by returning why, or through the failure handler, as Tensor's methods do.
  const char* (*run)(Call& call);
};

// Ends with an entry without a name.
extern const Operator operators[];

// `request` is at the names of the inputs. `failure` is where the failure handler leaves its text.
const char* call_operator(const Operator& op, Reader& request, TensorTable& table,
                          const char* failure, Writer& reply);

}  // namespace edgedl::app
