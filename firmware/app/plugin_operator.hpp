// Calls a plugin's operator on named tensors.
#pragma once

#include "edgedl/plugin.h"
#include "tensors.hpp"

namespace edgedl::app {

// `request` is at the names of the inputs. Returns null, or why the call failed.
const char* call_plugin(const edgedl_operator& op, Reader& request, TensorTable& table);

}  // namespace edgedl::app
