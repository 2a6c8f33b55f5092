// Where the host's bulk data goes: a tensor, a model's input, or an image in RAM or flash.
#pragma once

#include "message.hpp"
#include "protocol.hpp"

namespace edgedl::app {

class Destination {
 public:
  Destination() = default;
  Destination(uint8_t* memory, size_t size) : memory_(memory), size_(size) {}
  Destination(Port& flash, size_t size) : flash_(&flash), size_(size) {}

  // Unpacks the next stretch of the data. Returns null, or why it cannot.
  const char* append(Bytes packed) {
    uint8_t plain[512];
    size_t count = 0;
    for (size_t i = 0; i < packed.size; ++i) {
      const uint8_t byte = packed.data[i];
      const bool is_length = escaped_;
      escaped_ = !is_length && byte == zero_run;
      if (is_length && byte) {
        std::memset(plain + count, 0, byte);
        count += byte;
      } else if (!escaped_) {
        plain[count++] = is_length ? zero_run : byte;
      }
      if (count <= sizeof plain - 255 && i + 1 < packed.size) continue;
      if (!store(plain, count)) return "more data came than fits";
      count = 0;
    }
    return nullptr;
  }

 private:
  bool store(const uint8_t* bytes, size_t count) {
    if (count > size_ - filled_) return false;
    if (count && flash_) flash_->write_flash(filled_, bytes, count);
    if (count && memory_) std::memcpy(memory_ + filled_, bytes, count);
    filled_ += count;
    return true;
  }

  uint8_t* memory_ = nullptr;
  Port* flash_ = nullptr;
  size_t size_ = 0;
  size_t filled_ = 0;
  bool escaped_ = false;
};

}  // namespace edgedl::app
