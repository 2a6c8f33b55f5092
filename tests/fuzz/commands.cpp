// The input is a series of requests: the payload's length, the command, the payload.
// Each gets one answer, and the same one when it is sent again.
#include <cassert>

#include "../../cython/native/native_device.hpp"

using namespace edgedl::app;

extern "C" const edgedl_plugin* const edgedl_linked_plugins[];

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  NativeDevice device("esp32c3", 1 << 15, {edgedl_linked_plugins[0], nullptr});
  uint8_t sequence = 0;
  const auto request = [&](uint8_t command, Bytes payload) {
    uint8_t wire[max_frame_bytes];
    const std::string frame(wire, wire + encode({++sequence, command, payload}, wire));
    const std::string answer = device.exchange(frame);
    assert(std::count(answer.begin(), answer.end(), '\0') == 2);
    assert(device.exchange(frame) == answer);
  };

  constexpr auto hello = static_cast<uint8_t>(Command::hello);
  request(hello, {});
  for (size_t at = 0; at + 2 <= size; at += 2 + data[at]) {
    const size_t length = std::min({size_t{data[at]}, size - at - 2, max_payload});
    const uint8_t command = data[at + 1] % 32;
    if (command != hello) request(command, {data + at + 2, length});
  }
  request(static_cast<uint8_t>(Command::reset), {});
  return 0;
}
