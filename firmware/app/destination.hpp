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

  // False if there is no room for them.
  bool append(const uint8_t* bytes, size_t count) {
    if (count > size_ - filled_) return false;
    if (count && flash_) flash_->write_flash(filled_, bytes, count);
    if (count && memory_) std::memcpy(memory_ + filled_, bytes, count);
    filled_ += count;
    return true;
  }

 private:
  uint8_t* memory_ = nullptr;
  Port* flash_ = nullptr;
  size_t size_ = 0;
  size_t filled_ = 0;
};

}  // namespace edgedl::app
