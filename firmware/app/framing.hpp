// A frame is a sequence number, a kind, a payload and their CRC-32, in COBS, between zeros.
#pragma once

#include "message.hpp"

namespace edgedl::app {

constexpr size_t max_frame_bytes = max_payload + 9;

struct Frame {
  uint8_t sequence;
  uint8_t kind;
  Bytes payload;
};

// Fills `wire`, which has room for the payload and 9 bytes, and returns how much it used.
size_t encode(const Frame& frame, uint8_t* wire);

// Picks the intact frames out of a stream, whatever else it holds.
class FrameDecoder {
 public:
  // True if the byte completes a frame, whose payload then lasts until the next byte.
  bool push(uint8_t byte, Frame* frame);

 private:
  uint8_t stuffed_[max_frame_bytes - 2];
  size_t size_ = 0;
  bool too_long_ = false;
};

}  // namespace edgedl::app
