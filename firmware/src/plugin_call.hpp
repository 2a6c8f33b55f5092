// Calls a plugin's operator the same way for a model's layer, the verifier app and the host.
#pragma once

#include "edgedl/plugin.h"
#include "image.hpp"

namespace edgedl {
namespace detail {

static_assert(EDGEDL_MAX_RANK == max_rank && EDGEDL_FLOAT32 == static_cast<int>(Type::float32),
              "plugin.h and the runtime must agree");

// `plugins` ends with a null pointer, or is one.
inline const edgedl_operator* find_operator(const edgedl_plugin* const* plugins, const char* name) {
  for (; plugins && *plugins; ++plugins) {
    const edgedl_plugin& plugin = **plugins;
    for (int i = 0; plugin.version == EDGEDL_PLUGIN_VERSION && i < plugin.count; ++i) {
      if (strcmp(plugin.operators[i].name, name) == 0) return &plugin.operators[i];
    }
  }
  return nullptr;
}

inline bool lists_word(const char* words, const char* word) {
  const size_t length = strlen(word);
  for (const char* start = words; *start; ++start) {
    if (start != words && start[-1] != ' ') continue;
    size_t same = 0;
    while (same < length && start[same] == word[same]) ++same;
    if (same == length && (start[same] == ' ' || start[same] == '\0')) return true;
  }
  return false;
}

// A failure that an attribute's reader left behind comes first: the rest followed from it.
inline const char* outcome(const char* (*function)(edgedl_call*), edgedl_call& call) {
  call.message[0] = '\0';
  const char* problem = function(&call);
  return call.message[0] ? call.message : problem;
}

// Describes the outputs, `size` included. Returns null, or a message.
inline const char* settle_outputs(const edgedl_operator& op, edgedl_call& call) {
  for (int i = 0; op.attributes && i < call.attribute_count; ++i) {
    const char* name = call.attributes[i].name;
    if (lists_word(op.attributes, name)) continue;
    return edgedl_fail(&call, "unknown attribute '%s': %s takes: %s", name, op.name, op.attributes);
  }
  for (int i = 0; i < call.output_count; ++i) call.outputs[i] = edgedl_tensor{};
  if (const char* problem = outcome(op.shape, call)) return problem;
  for (int i = 0; i < call.output_count; ++i) {
    edgedl_tensor& output = call.outputs[i];
    bool sound = output.type >= 0 && output.type <= EDGEDL_FLOAT32 && output.rank >= 1 &&
                 output.rank <= max_rank;
    int64_t size = 1;
    for (int axis = 0; sound && axis < output.rank; ++axis) {
      sound = output.shape[axis] >= 1 && (size *= output.shape[axis]) <= max_elements;
    }
    if (!sound) return edgedl_fail(&call, "output %d is unset, empty or too large", i);
    output.size = static_cast<int>(size);
  }
  return nullptr;
}

// Every tensor has its data by now. Returns null, or a message.
inline const char* compute_outputs(const edgedl_operator& op, edgedl_call& call) {
  for (int i = 0; i < call.output_count; ++i) {
    const edgedl_tensor& output = call.outputs[i];
    memset(output.data, 0, output.size * size_of(static_cast<Type>(output.type)));
  }
  return outcome(op.compute, call);
}

}  // namespace detail
}  // namespace edgedl
