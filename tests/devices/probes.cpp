// Operators that misbehave on request, for the tests of devices.
#undef NDEBUG
#include <cassert>
#include <cstdlib>

#include "edgedl/plugin.h"

namespace {

const char* like_input(edgedl_call* call) {
  EDGEDL_EXPECT(call, call->input_count, ==, 1);
  for (int i = 0; i < call->output_count; ++i) call->outputs[i] = call->inputs[0];
  return nullptr;
}

int recurse(int depth) {
  volatile int frame[64] = {depth};
  return depth < 0 ? 0 : recurse(depth + 1) + frame[0];
}

// Copies its input to each output, after doing what the attribute `deed` says.
const char* misbehave(edgedl_call* call) {
  const char* deed = edgedl_string(call, "deed", "");
  const auto is = [deed](const char* name) { return strcmp(deed, name) == 0; };
  volatile uintptr_t address = reinterpret_cast<uintptr_t>(call->inputs[0].data) + 1;
  if (is("wild")) address = 64;
  if (is("flash")) address = reinterpret_cast<uintptr_t>(&like_input) & ~uintptr_t{3};
  if (is("wild") || is("flash") || is("misalign")) *reinterpret_cast<volatile int*>(address) = 0;
  assert(!is("assert"));
  if (is("abort")) abort();
  if (is("trap")) __builtin_trap();
  if (is("recurse")) address = recurse(0);
  while (is("spin")) address = 0;
  if (is("refuse")) return edgedl_fail(call, "no %s today", deed);
  for (int i = 0; i < call->output_count; ++i) {
    memcpy(call->outputs[i].data, call->inputs[0].data, 4 * call->inputs[0].size);
  }
  return nullptr;
}

// y = x * gains[i] + offsets[i] + shift, for float tensors.
const char* affine(edgedl_call* call) {
  int gain_count = 0, offset_count = 0;
  const float* gains = edgedl_floats(call, "gains", &gain_count);
  const int32_t* offsets = edgedl_ints(call, "offsets", &offset_count);
  const float shift = edgedl_float(call, "shift", 0);
  EDGEDL_EXPECT(call, gain_count, ==, call->inputs[0].size);
  EDGEDL_EXPECT(call, offset_count, ==, gain_count);
  const auto* x = static_cast<const float*>(call->inputs[0].data);
  auto* y = static_cast<float*>(call->outputs[0].data);
  for (int i = 0; i < gain_count; ++i) y[i] = x[i] * gains[i] + offsets[i] + shift;
  return nullptr;
}

const edgedl_operator operators[] = {{"misbehave", like_input, misbehave, 0, "deed"},
                                     {"affine", like_input, affine, 0, "gains offsets shift"}};

}  // namespace

EDGEDL_PLUGIN(operators);
