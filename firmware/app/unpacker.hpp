// Undoes the host's packing of bulk data, which edgedl/devices/packing.py describes.
#pragma once

#include "destination.hpp"
#include "message.hpp"

namespace edgedl::app {

class Unpacker {
 public:
  // Before each command's data. The history stays.
  void begin() { code_size_ = 0; }

  // Returns null, or why it cannot.
  const char* unpack(Bytes packed, Destination& destination) {
    size_t stored = written_;
    for (size_t i = 0; i < packed.size; ++i) {
      take(packed.data[i]);
      while (stored != written_ && (written_ - stored >= 256 || i + 1 == packed.size)) {
        const size_t start = stored % history_bytes, room = history_bytes - start;
        const size_t count = written_ - stored < room ? written_ - stored : room;
        if (!destination.append(history_ + start, count)) return "more data came than fits";
        stored += count;
      }
    }
    return nullptr;
  }

 private:
  static constexpr uint8_t escape = 0xa7, first_copy = 64, length_follows = 4;
  static constexpr size_t history_bytes = 4096;

  void take(uint8_t byte) {
    code_[code_size_++] = byte;
    if (code_[0] != escape) {
      put(byte);
    } else if (code_size_ == 2 && byte == 0) {
      put(escape);
    } else if (code_size_ == 2 && byte < first_copy) {
      while (byte--) put(0);
    } else if (code_size_ == (code_[1] >> 4 == length_follows ? 4u : 3u)) {
      const size_t distance = (code_[1] & 15) << 8 | code_[2];
      for (size_t count = code_size_ == 4 ? byte : code_[1] >> 4; count > 0; --count) {
        put(history_[(written_ - distance) % history_bytes]);
      }
    } else {
      return;
    }
    code_size_ = 0;
  }

  void put(uint8_t byte) { history_[written_++ % history_bytes] = byte; }

  uint8_t history_[history_bytes] = {};
  size_t written_ = 0;
  uint8_t code_[4] = {};
  size_t code_size_ = 0;
};

}  // namespace edgedl::app
