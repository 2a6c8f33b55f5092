#include "cpu.hpp"

#include <cstdio>
#include <stdexcept>

namespace edgedl::xtensa {
namespace {

constexpr uint32_t slack = 16;
constexpr size_t register_count = 16 << 10;  // more windows than a stack has room for

}  // namespace

Cpu::Cpu(Core core, Range flash, uint32_t code_bytes, Range ram)
    : core_(core),
      flash_range_(flash),
      ram_range_(ram),
      flash_(flash.bytes + slack),
      ram_(ram.bytes + slack),
      ops_(code_bytes < flash.bytes ? code_bytes : flash.bytes),
      registers_(register_count),
      a_(registers_.data()) {
  // Other tasks use the vector unit too, so nothing in it starts out as zero.
  for (Vector& vector : q_) vector.fill(0x5a);
  qacc_.fill(accx_ = 0x5a5a5a5a5a);
}

void Cpu::fault(const char* what) { throw std::runtime_error(what); }

void Cpu::fault(const char* what, uint32_t address) {
  char text[128];
  std::snprintf(text, sizeof text, "%s 0x%08x", what, static_cast<unsigned>(address));
  fault(text);
}

void Cpu::refuse(uint32_t address, bool writes) const {
  if (a_[1] < ram_range_.start) fault("the stack overflowed");
  fault(writes ? "invalid memory write at" : "invalid memory read at", address);
}

uint8_t* Cpu::memory(uint32_t address, uint32_t bytes) {
  const bool in_ram = ram_range_.has(address);
  const Range& range = in_ram ? ram_range_ : flash_range_;
  if (!range.has(address) || bytes > range.start + range.bytes - address) {
    fault("invalid memory access at", address);
  }
  return (in_ram ? ram_ : flash_).data() + (address - range.start);
}

const Op& Cpu::decode(uint32_t address) {
  const uint32_t offset = address - flash_range_.start;
  if (offset >= ops_.size()) fault("invalid memory fetch at", address);
  uint32_t word;
  std::memcpy(&word, &flash_[offset], sizeof word);
  const Instruction* instruction = find_instruction(word);
  if (!instruction) fault("an instruction that the simulator lacks, in the word", word);
  if (instruction->core > core_) fault(("this chip has no " + instruction->mnemonic).c_str());
  const Op op = instruction->decode(word, address);
  const bool has_result = op.code >= Code::vadds && op.code <= Code::vmul;
  if ((op.loads && ((has_result && op.u == op.z) || (op.realigns && op.u == op.m))) ||
      (op.code == Code::src_q_qup && op.z == op.m)) {
    hazard((instruction->mnemonic + " writes one register twice").c_str());
  }
  if (op.code != Code::transfer && op.realigns && op.u == op.n) {
    hazard("the manual and Espressif's QEMU differ on a .qup that loads into its own pair");
  }
  return ops_[offset] = op;
}

}  // namespace edgedl::xtensa
