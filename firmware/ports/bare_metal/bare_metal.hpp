// What the emulated machines have in place of an operating system.
#pragma once

#include "../../app/port.hpp"

// edgedl/host/plugins.py generates it.
extern "C" const edgedl_plugin* const edgedl_linked_plugins[];

namespace edgedl::bare_metal {

// Each machine defines these two.
[[noreturn]] void run();
[[noreturn]] void panic(const char* reason);

// A port that counts instructions, and whose heap is the RAM that the linker leaves.
class BarePort : public app::Port {
 public:
  BarePort(const char* chip, const char* target) : chip_(chip), target_(target) {}

  app::Identity identity() final {
    constexpr auto instructions = app::Counter::instructions;
    return {chip_, target_, false, instructions, 0, nullptr, 0, edgedl_linked_plugins};
  }

  void* allocate(size_t bytes) final;
  void release(void* block) override;
  size_t free_bytes() final;

 protected:
  ~BarePort() = default;

 private:
  const char* chip_;
  const char* target_;
};

}  // namespace edgedl::bare_metal
