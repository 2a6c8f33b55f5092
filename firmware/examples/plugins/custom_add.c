/* The operator `custom`: the sum of two float tensors, and how to read attributes.

   All three are optional, and only check things: `rank` (an int) and `shape` (a list) of the
   inputs, and `label` (a string), which names the layer in messages. */
#include "edgedl/plugin.h"

static const char* add_shape(edgedl_call* call) {
  EDGEDL_EXPECT(call, call->input_count, ==, 2);
  EDGEDL_EXPECT(call, call->output_count, ==, 1);
  const edgedl_tensor *a = &call->inputs[0], *b = &call->inputs[1];
  EDGEDL_EXPECT_TYPE(call, a, EDGEDL_FLOAT32);
  EDGEDL_EXPECT_TYPE(call, b, EDGEDL_FLOAT32);
  EDGEDL_EXPECT_SAME_SHAPE(call, a, b);

  const char* label = edgedl_string(call, "label", "custom");
  const int rank = edgedl_int(call, "rank", a->rank);
  if (rank != a->rank) return edgedl_fail(call, "%s: the rank is %d, not %d", label, a->rank, rank);
  int count;
  const int32_t* shape = edgedl_ints(call, "shape", &count);
  for (int axis = 0; axis < count; ++axis) {
    if (edgedl_dim(a, axis) == shape[axis]) continue;
    return edgedl_fail(call, "%s: axis %d is not %d long", label, axis, (int)shape[axis]);
  }

  call->outputs[0] = *a;
  return NULL;
}

static const char* add_compute(edgedl_call* call) {
  const float* a = (const float*)call->inputs[0].data;
  const float* b = (const float*)call->inputs[1].data;
  float* sum = (float*)call->outputs[0].data;
  for (int i = 0; i < call->outputs[0].size; ++i) sum[i] = a[i] + b[i];
  return NULL;
}

static const edgedl_operator operators[] = {{"custom", add_shape, add_compute, 0, NULL}};
EDGEDL_PLUGIN(operators);
