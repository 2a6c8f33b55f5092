#include "framing.hpp"

#include "edgedl/detail/crc32.hpp"

// In COBS, a byte that gives the distance to the next zero goes first, and replaces each zero.
// Frames are too short for a distance of 255, so both directions work in place.

namespace edgedl::app {
namespace {

constexpr size_t header_bytes = 2;
constexpr size_t crc_bytes = 4;

void stuff(uint8_t* bytes, size_t size) {
  size_t next_zero = size;
  bytes[0] = 0;
  for (size_t at = size; at-- > 0;) {
    if (bytes[at] != 0) continue;
    bytes[at] = static_cast<uint8_t>(next_zero - at);
    next_zero = at;
  }
}

bool unstuff(uint8_t* bytes, size_t size) {
  size_t at = 0;
  while (at < size) {
    const uint8_t distance = bytes[at];
    bytes[at] = 0;
    at += distance;
  }
  return at == size;
}

}  // namespace

size_t encode(const Frame& frame, uint8_t* wire) {
  uint8_t* body = wire + 2;
  const size_t size = header_bytes + frame.payload.size;
  body[0] = frame.sequence;
  body[1] = frame.kind;
  if (frame.payload.size) std::memcpy(body + header_bytes, frame.payload.data, frame.payload.size);
  const uint32_t crc = detail::crc32(body, size);
  std::memcpy(body + size, &crc, crc_bytes);
  stuff(wire + 1, 1 + size + crc_bytes);
  wire[0] = body[size + crc_bytes] = 0;
  return size + crc_bytes + 3;
}

bool FrameDecoder::push(uint8_t byte, Frame* frame) {
  if (byte != 0) {
    too_long_ = size_ == sizeof stuffed_;
    if (!too_long_) stuffed_[size_++] = byte;
    return false;
  }
  const size_t stuffed_size = too_long_ ? 0 : size_;
  size_ = 0;
  too_long_ = false;
  if (stuffed_size < 1 + header_bytes + crc_bytes || !unstuff(stuffed_, stuffed_size)) return false;

  const uint8_t* body = stuffed_ + 1;
  const size_t size = stuffed_size - 1 - crc_bytes;
  if (Reader({body + size, crc_bytes}).raw<uint32_t>() != detail::crc32(body, size)) return false;
  *frame = {body[0], body[1], {body + header_bytes, size - header_bytes}};
  return true;
}

}  // namespace edgedl::app
