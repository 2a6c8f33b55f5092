// Whatever the decoder has been fed, it finds the next frame, and nothing that was not one.
#include <algorithm>
#include <cassert>
#include <string_view>

#include "../../firmware/app/framing.hpp"

using namespace edgedl::app;

static std::string_view view(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FrameDecoder decoder;
  Frame frame;
  uint8_t wire[max_frame_bytes];
  for (size_t i = 0; i < size; ++i) {
    if (!decoder.push(data[i], &frame)) continue;
    const size_t length = encode(frame, wire) - 1;
    assert(length <= i + 1 && view(wire + 1, length) == view(data + i + 1 - length, length));
  }

  const size_t payload = std::min(size, max_payload),
               length = encode({7, 0, {data, payload}}, wire);
  bool found = false;
  for (size_t i = 0; i < length; ++i) found = decoder.push(wire[i], &frame);
  assert(found && frame.sequence == 7 && frame.kind == 0);
  assert(view(frame.payload.data, frame.payload.size) == view(data, payload));
  return 0;
}
