// What differs between QEMU's machines. The wire is QEMU's own standard input and output.
#pragma once

#include <cstddef>
#include <cstdint>

namespace edgedl::qemu {

extern const char* const chip;
extern const char* const target;

// Both return how many bytes they moved, and 0 or less once the other end has closed.
int read(void* bytes, size_t capacity);
int write(const void* bytes, size_t count);
uint64_t instructions();
[[noreturn]] void exit();

}  // namespace edgedl::qemu
