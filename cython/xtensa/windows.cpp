// Calls. Debian's GCC has only the call0 convention, and kernels in assembly use the windowed one.
// So a call from one kind of code to the other passes its arguments as if both were windowed.
#include <algorithm>

#include "cpu.hpp"

namespace edgedl::xtensa {
namespace {

constexpr uint32_t segment = 0xc0000000;  // a windowed return address has the rotation here instead
constexpr int window = 16;
constexpr uint32_t base_save_bytes = 16;

}  // namespace

void Cpu::call(const Op& op, uint32_t target) {
  const uint32_t next = pc + op.size;
  call_rotation_ = op.k;
  a_[op.k] = op.k ? (next & ~segment) | uint32_t(op.k / 4) << 30 : next;
  if (!op.k) return;
  if (spill_area_.bytes) {  // a chip may save the caller's a4 and up below the usual area
    const uint32_t bytes = 4 * (op.k - 4);
    std::memset(memory(spill_area_.start - bytes, bytes), 0x5a, bytes);
  }
  if (fetch(target).code == Code::entry) return;
  if (op.k == 4) fault("call4 to a function without entry, at", target);
  a_[op.k + 1] = a_[1];
  push_frame({op.k, false, {}});
}

void Cpu::enter(const Op& op) {
  const uint32_t* caller = a_;
  const uint32_t top = caller[op.s];
  if (op.i % 16 || op.i == 0) hazard("a frame must be a positive multiple of 16 bytes");
  const bool by_call0 = call_rotation_ == 0;
  const Range spill_area{top - base_save_bytes, base_save_bytes};
  push_frame({by_call0 ? window : call_rotation_, by_call0, spill_area});
  if (by_call0) std::copy_n(caller, 8, a_);
  a_[op.s] = top - op.i;
  if (a_[op.s] < ram_range_.start) fault("the stack overflowed");
}

void Cpu::push_frame(Frame frame) {
  if (a_ + 2 * window > registers_.data() + registers_.size()) fault("the stack overflowed");
  frames_.push_back(frame);
  spill_area_ = frame.spill_area;
  a_ += frame.rotation;
}

uint32_t Cpu::leave() {
  if (frames_.empty()) fault("a windowed return without a call");
  const Frame frame = frames_.back();
  const uint32_t* callee = a_;
  if (!frame.called_by_call0 && int(callee[0] >> 30) * 4 != frame.rotation) {
    fault("the return address in a0 was overwritten");
  }
  frames_.pop_back();
  spill_area_ = frames_.empty() ? Range{} : frames_.back().spill_area;
  a_ -= frame.rotation;
  if (frame.called_by_call0) std::copy_n(callee + 2, 4, a_ + 2);
  return (pc & segment) | (callee[0] & ~segment);
}

}  // namespace edgedl::xtensa
