/* The operator `bev_pool_v2`: the bird's-eye-view pooling of camera-based 3-D detectors.

   For an interval with start s and each j below its length, cell ranks_bev[s] gains
   depth[ranks_depth[s + j]] times row ranks_feat[s + j] of feat, whose channels come last.
   The output is [1, out_height, out_width, channels]. */
#include "edgedl/plugin.h"

enum { DEPTH, FEAT, RANKS_DEPTH, RANKS_FEAT, RANKS_BEV, STARTS, LENGTHS, INPUT_COUNT };

static const char* const names[INPUT_COUNT] = {"depth",           "feat",      "ranks_depth",
                                               "ranks_feat",      "ranks_bev", "interval_starts",
                                               "interval_lengths"};

static const char* pool_shape(edgedl_call* call) {
  EDGEDL_EXPECT(call, call->input_count, ==, INPUT_COUNT);
  EDGEDL_EXPECT(call, call->output_count, ==, 1);
  const edgedl_tensor *inputs = call->inputs, *depth = &inputs[DEPTH], *feat = &inputs[FEAT];
  EDGEDL_EXPECT_TYPE(call, depth, EDGEDL_FLOAT32);
  EDGEDL_EXPECT_TYPE(call, feat, EDGEDL_FLOAT32);
  for (int list = RANKS_DEPTH; list < INPUT_COUNT; ++list) {
    if (inputs[list].type == EDGEDL_INT32 || inputs[list].type == EDGEDL_FLOAT32) continue;
    return edgedl_fail(call, "%s must be int32 or float32", names[list]);
  }
  EDGEDL_EXPECT(call, inputs[RANKS_FEAT].size, ==, inputs[RANKS_DEPTH].size);
  EDGEDL_EXPECT(call, inputs[RANKS_BEV].size, ==, inputs[RANKS_DEPTH].size);
  EDGEDL_EXPECT(call, inputs[LENGTHS].size, ==, inputs[STARTS].size);

  edgedl_tensor* out = &call->outputs[0];
  out->type = EDGEDL_FLOAT32;
  out->rank = 4;
  out->shape[0] = 1;
  out->shape[1] = edgedl_int(call, "out_height", 128);
  out->shape[2] = edgedl_int(call, "out_width", 128);
  out->shape[3] = edgedl_dim(feat, -1);
  return NULL;
}

/* Entry `at` of an index list. If it is no whole number below `limit`, -1 and a message. */
static int index_at(edgedl_call* call, int list, int at, int limit) {
  const edgedl_tensor* tensor = &call->inputs[list];
  int index = -1;
  if (tensor->type == EDGEDL_INT32) {
    index = (int)((const int32_t*)tensor->data)[at];
  } else {
    const float real = ((const float*)tensor->data)[at];
    if (real >= 0 && real < 1e9f && real == (float)(int)real) index = (int)real;
  }
  if (index >= 0 && index < limit) return index;
  edgedl_fail(call, "%s[%d] is out of range: it must be 0 to %d", names[list], at, limit - 1);
  return -1;
}

static const char* pool_compute(edgedl_call* call) {
  const edgedl_tensor *inputs = call->inputs, *out = &call->outputs[0];
  const int channels = out->shape[3], points = inputs[RANKS_BEV].size;
  for (int interval = 0; interval < inputs[STARTS].size; ++interval) {
    const int start = index_at(call, STARTS, interval, points + 1);
    const int length = start < 0 ? -1 : index_at(call, LENGTHS, interval, points - start + 1);
    const int cell = length <= 0 ? length : index_at(call, RANKS_BEV, start, out->size / channels);
    if (cell < 0) return call->message;
    float* sums = (float*)out->data + cell * channels;
    for (int point = start; point < start + length; ++point) {
      const int depth = index_at(call, RANKS_DEPTH, point, inputs[DEPTH].size);
      const int row = index_at(call, RANKS_FEAT, point, inputs[FEAT].size / channels);
      if (depth < 0 || row < 0) return call->message;
      const float weight = ((const float*)inputs[DEPTH].data)[depth];
      const float* features = (const float*)inputs[FEAT].data + row * channels;
      for (int c = 0; c < channels; ++c) sums[c] += weight * features[c];
    }
  }
  return NULL;
}

static const edgedl_operator operators[] = {{"bev_pool_v2", pool_shape, pool_compute,
                                             EDGEDL_INPUT(RANKS_DEPTH) | EDGEDL_INPUT(RANKS_FEAT) |
                                                 EDGEDL_INPUT(RANKS_BEV) | EDGEDL_INPUT(STARTS) |
                                                 EDGEDL_INPUT(LENGTHS),
                                             "out_height out_width"}};
EDGEDL_PLUGIN(operators);
