// Standard input and output are the wire: the USB port if the first argument is "usb", else UART0.
#include "mock.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

extern "C" void app_main();

namespace {

bool wired_to_usb = false;

int read_wire(bool usb, void* bytes, size_t capacity) {
  if (usb != wired_to_usb) return 0;
  const int count = recv(0, bytes, capacity, MSG_DONTWAIT);
  if (count == 0) std::exit(0);
  return count < 0 ? 0 : count;
}

int write_wire(bool usb, const void* bytes, size_t count) {
  return usb == wired_to_usb ? write(1, bytes, count) : 0;
}

}  // namespace

int uart_read_bytes(int, void* to, uint32_t room, uint32_t) { return read_wire(false, to, room); }
int uart_write_bytes(int, const void* from, size_t size) { return write_wire(false, from, size); }
int usb_serial_jtag_read_bytes(void* to, uint32_t room, uint32_t) {
  return read_wire(true, to, room);
}
int usb_serial_jtag_write_bytes(const void* from, size_t size, uint32_t) {
  return write_wire(true, from, size);
}

void vTaskDelay(uint32_t ticks) { usleep(100 * ticks); }

// It wraps around every 256 readings.
uint32_t esp_cpu_get_cycle_count() {
  static uint32_t cycles = 0;
  return cycles += 1 << 24;
}

// Internal RAM is so short that an arena has to go to PSRAM.
void* heap_caps_aligned_alloc(size_t alignment, size_t bytes, uint32_t caps) {
  if (caps & MALLOC_CAP_INTERNAL && bytes > 512) return nullptr;
  return std::aligned_alloc(alignment, (bytes + alignment - 1) / alignment * alignment);
}

int main(int count, char** arguments) {
  wired_to_usb = count > 1 && std::strcmp(arguments[1], "usb") == 0;
  app_main();
}
