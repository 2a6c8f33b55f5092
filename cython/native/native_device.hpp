// The verifier app with its port for `native`, where the wire is two strings.
#pragma once

#include <algorithm>
#include <chrono>
#include <new>
#include <string>
#include <utility>

#include "../../firmware/app/app.hpp"

namespace edgedl::app {

class NativeDevice final : private Port {
 public:
  NativeDevice(std::string target, size_t heap_bytes, std::vector<const edgedl_plugin*> plugins)
      : target_(std::move(target)), heap_bytes_(heap_bytes), plugins_(std::move(plugins)) {}

  // Hands bytes to the app, and returns all that it sends in answer.
  std::string exchange(std::string bytes) {
    input_ = std::move(bytes);
    while (!input_.empty()) app_.poll();
    return std::exchange(output_, {});
  }

 private:
  Identity identity() override {
    return {"this PC", target_.c_str(), false, Counter::nanoseconds,
            0,         nullptr,         0,     plugins_.data()};
  }

  size_t read(uint8_t* bytes, size_t capacity) override {
    const size_t count = input_.copy(reinterpret_cast<char*>(bytes), capacity);
    input_.erase(0, count);
    return count;
  }

  void write(const uint8_t* bytes, size_t count) override {
    output_.append(reinterpret_cast<const char*>(bytes), count);
  }

  uint64_t counter() override {
    const auto now = std::chrono::steady_clock::now().time_since_epoch();
    return std::chrono::duration_cast<std::chrono::nanoseconds>(now).count();
  }

  void* allocate(size_t bytes) override {
    if (bytes > free_bytes()) return nullptr;
    return operator new(bytes, std::align_val_t{alignment}, std::nothrow);
  }

  void release(void* block) override { operator delete(block, std::align_val_t{alignment}); }

  size_t free_bytes() override { return heap_bytes_ - std::min(heap_bytes_, app_.bytes_in_use()); }

  const std::string target_;
  const size_t heap_bytes_;
  const std::vector<const edgedl_plugin*> plugins_;
  std::string input_;
  std::string output_;
  App app_{*this};
};

}  // namespace edgedl::app
