// The numbers of docs/internals/protocol.md. edgedl/devices/protocol.py has the same.
#pragma once

#include <cstdint>

namespace edgedl::app {

constexpr uint8_t protocol_version = 3;

enum class Command : uint8_t {
  hello = 1,
  part,
  joined,
  next,
  data,
  reset,
  put,
  get,
  digest,
  list,
  drop,
  operators,
  call,
  sweep,
  alive,
  upload,
  load,
  input,
  run,
  step,
  output,
};

enum class Answer : uint8_t { done = 0x80, more, refused, busy, no_session };

}  // namespace edgedl::app
