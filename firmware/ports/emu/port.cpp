// The port for `emu`. It has no peripherals: edgedl/devices/machine.py serves its calls.
#include <cstring>

#include "../bare_metal/bare_metal.hpp"
#include "sdkconfig.h"

namespace {
enum class Service { read, write, counter, erase_flash, write_flash, panic, watch, outside };
}

// The emulator stops in this function, does the work, and returns.
extern "C" uint64_t host_call(Service service, const void* bytes = nullptr, size_t count = 0,
                              size_t offset = 0);

namespace edgedl::bare_metal {
namespace {

class EmuPort final : public BarePort {
 public:
  EmuPort() : BarePort(CONFIG_EDGEDL_EMU_CHIP, CONFIG_IDF_TARGET) {}

  size_t read(uint8_t* bytes, size_t capacity) override {
    return host_call(Service::read, bytes, capacity);
  }

  void write(const uint8_t* bytes, size_t count) override {
    host_call(Service::write, bytes, count);
  }

  uint64_t counter() override { return host_call(Service::counter); }

  void* allocate_outside(size_t bytes) override {
    return outside_ = reinterpret_cast<void*>(host_call(Service::outside, nullptr, bytes));
  }

  void release(void* block) override {
    if (block != outside_) BarePort::release(block);
  }

  void watch(const void* arena, size_t bytes) override { host_call(Service::watch, arena, bytes); }

  const uint8_t* erase_flash(size_t bytes) override {
    return reinterpret_cast<const uint8_t*>(host_call(Service::erase_flash, nullptr, bytes));
  }

  void write_flash(size_t offset, const uint8_t* bytes, size_t count) override {
    host_call(Service::write_flash, bytes, count, offset);
  }

 private:
  void* outside_ = nullptr;
};

}  // namespace

void run() {
  EmuPort port;
  app::serve(port);
}

void panic(const char* reason) {
  for (;;) host_call(Service::panic, reason, std::strlen(reason));
}

}  // namespace edgedl::bare_metal
