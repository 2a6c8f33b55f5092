// QEMU's `virt` machine, with semihosting and `-icount shift=0`.
#include "../bare_metal/bare_metal.hpp"
#include "machine.hpp"

extern "C" int semihost(int operation, uintptr_t argument);
extern "C" void on_trap() { edgedl::bare_metal::panic("a trap"); }

// The `.insn` lines reach control registers, which plain RV32IMC has no mnemonics for.
asm(R"(
  .section .entry, "ax"
  .globl entry, semihost
entry:
  la sp, stack_top
  la t0, trap
  .insn i 0x73, 1, x0, t0, 0x305  # csrw mtvec
  j start
  .balign 16
  .option push
  .option norvc
trap:
  j on_trap
semihost:
  slli x0, x0, 0x1f
  ebreak
  srai x0, x0, 7
  ret
  .option pop
  .text
)");

namespace edgedl::qemu {
namespace {

enum Operation { open_file = 1, write_file = 5, read_file = 6, stop = 0x18 };

int call(Operation operation, uintptr_t a, uintptr_t b, uintptr_t c) {
  const uintptr_t arguments[] = {a, b, c};
  return semihost(operation, reinterpret_cast<uintptr_t>(arguments));
}

const int input = call(open_file, reinterpret_cast<uintptr_t>(":tt"), 0, 3);
const int output = call(open_file, reinterpret_cast<uintptr_t>(":tt"), 4, 3);

}  // namespace

const char* const chip = "QEMU RV32IMC";
const char* const target = "esp32c3";

int read(void* bytes, size_t capacity) {
  return capacity - call(read_file, input, reinterpret_cast<uintptr_t>(bytes), capacity);
}

int write(const void* bytes, size_t count) {
  return count - call(write_file, output, reinterpret_cast<uintptr_t>(bytes), count);
}

uint64_t instructions() {
  static uint64_t total;
  uint32_t low;
  asm volatile(".insn i 0x73, 2, %0, x0, -1022" : "=r"(low));  // rdinstret
  return total += low - static_cast<uint32_t>(total);
}

void exit() {
  for (;;) semihost(stop, 0x20026);
}

}  // namespace edgedl::qemu
