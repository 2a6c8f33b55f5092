// The port for QEMU, which lets tests run the app as GCC builds it. It is no board.
#include <cstring>
#include <initializer_list>

#include "../bare_metal/bare_metal.hpp"
#include "machine.hpp"

namespace edgedl::bare_metal {
namespace {

void write_all(const void* bytes, size_t count) {
  for (size_t done = 0; done < count;) {
    const int written = qemu::write(static_cast<const char*>(bytes) + done, count - done);
    if (written <= 0) qemu::exit();
    done += written;
  }
}

class QemuPort final : public BarePort {
 public:
  QemuPort() : BarePort(qemu::chip, qemu::target) {}

  size_t read(uint8_t* bytes, size_t capacity) override {
    const int count = qemu::read(bytes, capacity);
    if (count <= 0) qemu::exit();
    return count;
  }

  void write(const uint8_t* bytes, size_t count) override { write_all(bytes, count); }
  uint64_t counter() override { return qemu::instructions(); }
};

}  // namespace

void run() {
  QemuPort port;
  app::serve(port);
}

void panic(const char* reason) {
  for (const char* text : {"\npanic: ", reason, "\n"}) write_all(text, std::strlen(text));
  qemu::exit();
}

}  // namespace edgedl::bare_metal
