// Callbacks for unicorn, which would run fifty times slower with them in Python.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace edgedl {

class CpuHooks {
 public:
  using Stop = int (*)(void* engine);

  // `code` is the RV32 program at address `base`. Emulation stops on reaching `gate`.
  CpuHooks(std::string code, uint64_t base, uint64_t gate, Stop stop)
      : code_(std::move(code)), blocks_(code_.size() / 2), base_(base), gate_(gate), stop_(stop) {}

  uint64_t instructions = 0;
  uint64_t pause_at = 0;    // emulation also stops once `instructions` has reached this
  uint64_t block = 0;       // the last one reached: after a stop, where to resume
  uint64_t misaligned = 0;  // the address of such an access, which stops emulation too

  // A block that is stopped at does not run, so it is not counted.
  static void on_block(void* engine, uint64_t address, uint32_t size, void* context) {
    CpuHooks& self = *static_cast<CpuHooks*>(context);
    self.block = address;
    if (address == self.gate_ || self.instructions >= self.pause_at) {
      self.stop_(engine);
    } else {
      self.instructions += self.count(address - self.base_, size);
    }
  }

  static void on_access(void* engine, int, uint64_t address, int size, int64_t, void* context) {
    CpuHooks& self = *static_cast<CpuHooks*>(context);
    if (address % size == 0) return;
    self.misaligned = address;
    self.stop_(engine);
  }

 private:
  struct Block {
    uint16_t bytes;
    uint16_t instructions;
  };

  uint32_t count(uint64_t start, uint32_t size) {
    if (start >= code_.size() || size > code_.size() - start) return 1;  // a runaway must still end
    Block& known = blocks_[start / 2];
    if (known.bytes != size) {
      known = {static_cast<uint16_t>(size), 0};
      for (uint64_t at = start; at < start + size; at += (code_[at] & 3) == 3 ? 4 : 2) {
        ++known.instructions;
      }
    }
    return known.instructions;
  }

  const std::string code_;
  std::vector<Block> blocks_;
  const uint64_t base_;
  const uint64_t gate_;
  const Stop stop_;
};

}  // namespace edgedl
