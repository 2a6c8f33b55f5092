// The port for `emu`. It has no peripherals: edgedl/devices/machine.py serves its calls.
#include <cstring>

#include "../bare_metal/bare_metal.hpp"

namespace {
enum class Service { read, write, counter, erase_flash, write_flash, panic };
}

// The emulator stops on reaching this function, the first in flash, does the work, and returns.
extern "C" uint64_t host_call(Service service, const void* bytes = nullptr, size_t count = 0,
                              size_t offset = 0);

asm(R"(
  .section .entry, "ax"
  .globl entry, host_call
host_call:
  ret
entry:
  la sp, stack_top
  j start
)");

namespace edgedl::bare_metal {
namespace {

class EmuPort final : public BarePort {
 public:
  EmuPort() : BarePort("emulated RV32IMC", "esp32c3") {}

  size_t read(uint8_t* bytes, size_t capacity) override {
    return host_call(Service::read, bytes, capacity);
  }

  void write(const uint8_t* bytes, size_t count) override {
    host_call(Service::write, bytes, count);
  }

  uint64_t counter() override { return host_call(Service::counter); }

  const uint8_t* erase_flash(size_t bytes) override {
    return reinterpret_cast<const uint8_t*>(host_call(Service::erase_flash, nullptr, bytes));
  }

  void write_flash(size_t offset, const uint8_t* bytes, size_t count) override {
    host_call(Service::write_flash, bytes, count, offset);
  }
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
