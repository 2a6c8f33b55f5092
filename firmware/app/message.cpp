#include "message.hpp"

namespace edgedl::app {

void Writer::clear() {
  if (data_ != own_) port_.release(data_);
  data_ = own_;
  size_ = 0;
  capacity_ = sizeof own_;
  attached_ = {};
  ok_ = true;
}

bool Writer::grow(size_t capacity) {
  auto* larger = static_cast<uint8_t*>(port_.allocate(capacity));
  if (!larger) return false;
  std::memcpy(larger, data_, size_);
  if (data_ != own_) port_.release(data_);
  data_ = larger;
  capacity_ = capacity;
  return true;
}

Writer& Writer::bytes(const void* data, size_t size) {
  ok_ = ok_ && (size <= capacity_ - size_ || grow(capacity_ + capacity_ / 2 + size));
  if (ok_ && size) {
    std::memcpy(data_ + size_, data, size);
    size_ += size;
  }
  return *this;
}

Writer& Writer::count(uint64_t value) {
  for (; value >= 0x80; value >>= 7) byte(static_cast<uint8_t>(value | 0x80));
  return byte(static_cast<uint8_t>(value));
}

Writer& Writer::integer(int32_t value) {
  const uint32_t doubled = static_cast<uint32_t>(value) << 1;
  return count(value < 0 ? ~doubled : doubled);
}

}  // namespace edgedl::app
