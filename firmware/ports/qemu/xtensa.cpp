// QEMU's `sim` machine with the de212 core, semihosting and `-icount shift=5`.
#include "machine.hpp"

extern "C" int simcall(int operation, int file, const void* bytes, size_t count);

asm(R"(
  .section .reset, "ax"
  .globl entry
entry:
  j 1f
  .literal_position
1:
  movi a1, 15  # no interrupts, but out of exception mode, where hardware loops do not repeat
  wsr.ps a1
  rsync
  movi a1, stack_top
  movi a0, start
  jx a0

  .text
  .globl simcall
  .balign 4
simcall:
  .byte 0x00, 0x51, 0x00  # which the ESP8266's assembler does not know
  ret
)");

namespace edgedl::qemu {

const char* const chip = "QEMU Xtensa";
const char* const target = "esp32";

int read(void* bytes, size_t capacity) { return simcall(3, 0, bytes, capacity); }

int write(const void* bytes, size_t count) { return simcall(4, 1, bytes, count); }

// An instruction takes 32 ns, and the cycle counter ticks every 25.
uint64_t instructions() {
  static uint64_t ticks;
  uint32_t low;
  asm volatile("rsr.ccount %0" : "=r"(low));
  ticks += low - static_cast<uint32_t>(ticks);
  return (ticks * 25 + 31) / 32;
}

void exit() {
  for (;;) simcall(1, 0, nullptr, 0);
}

}  // namespace edgedl::qemu
