// The fields of requests and replies, as docs/internals/protocol.md describes them.
#pragma once

#include <cstring>

#include "port.hpp"

namespace edgedl::app {

constexpr size_t max_payload = 247;  // so that a frame, with both delimiters, takes 256 bytes

struct Bytes {
  const uint8_t* data = nullptr;
  size_t size = 0;
};

// Past the end it gives zeros and empty text, and is no longer ok().
class Reader {
 public:
  Reader() = default;
  explicit Reader(Bytes bytes) : left_(bytes) {}

  bool ok() const { return ok_; }
  bool at_end() const { return left_.size == 0; }

  uint8_t byte() { return has(1) ? *take(1).data : 0; }

  uint32_t count() {
    uint32_t value = 0;
    for (int shift = 0; shift < 32; shift += 7) {
      const uint8_t next = byte();
      value |= static_cast<uint32_t>(next & 0x7f) << shift;
      if (next < 0x80) return value;
    }
    ok_ = false;
    return 0;
  }

  int integer() {
    const uint32_t folded = count();
    return static_cast<int>((folded >> 1) ^ (0 - (folded & 1)));
  }

  template <typename T>
  T raw() {
    T value{};
    if (has(sizeof value)) std::memcpy(&value, take(sizeof value).data, sizeof value);
    return value;
  }

  const char* text() {
    size_t length = 0;
    while (length < left_.size && left_.data[length]) ++length;
    return has(length + 1) ? reinterpret_cast<const char*>(take(length + 1).data) : "";
  }

  Bytes rest() { return take(left_.size); }

 private:
  bool has(size_t size) { return ok_ = ok_ && size <= left_.size; }

  Bytes take(size_t size) {
    const Bytes taken{left_.data, size};
    left_ = {left_.data + size, left_.size - size};
    return taken;
  }

  Bytes left_;
  bool ok_ = true;
};

// A counted list of names, which it takes from the front of a request.
class Names {
 public:
  explicit Names(Reader& request) : count(request.count()), items_(request) {
    for (uint32_t i = 0; i < count && request.ok(); ++i) request.text();
  }

  const char* next() { return items_.text(); }

  uint32_t count;

 private:
  Reader items_;
};

// What fits in one frame needs no heap, so that a full heap can be reported.
class Writer {
 public:
  explicit Writer(Port& port) : port_(port) {}
  Writer(const Writer&) = delete;
  ~Writer() { clear(); }

  // False once something was dropped for lack of memory.
  bool ok() const { return ok_; }
  void clear();

  Writer& bytes(const void* data, size_t size);
  Writer& byte(uint8_t value) { return bytes(&value, 1); }
  Writer& count(uint64_t value);
  Writer& integer(int32_t value);
  Writer& text(const char* value) { return bytes(value, std::strlen(value) + 1); }
  template <typename T>
  Writer& raw(T value) {
    return bytes(&value, sizeof value);
  }

  template <typename Int>
  Writer& shape(const Int* sizes, size_t rank) {
    count(rank);
    for (size_t axis = 0; axis < rank; ++axis) count(sizes[axis]);
    return *this;
  }

  // Ends the message with bytes that are not copied, and must last until the next command.
  void attach(Bytes bytes) { attached_ = bytes; }

  Bytes written() const { return {data_, size_}; }
  size_t size() const { return size_ + attached_.size; }
  uint8_t at(size_t index) const {
    return index < size_ ? data_[index] : attached_.data[index - size_];
  }

 private:
  bool grow(size_t capacity);

  Port& port_;
  uint8_t own_[max_payload];
  uint8_t* data_ = own_;
  size_t size_ = 0;
  size_t capacity_ = sizeof own_;
  Bytes attached_;
  bool ok_ = true;
};

constexpr const char* malformed = "the request is malformed";

}  // namespace edgedl::app
