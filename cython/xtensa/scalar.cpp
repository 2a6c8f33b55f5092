// The main loop, with the integer instructions in it.
#include <algorithm>

#include "cpu.hpp"

namespace edgedl::xtensa {
namespace {

constexpr int branch_stalls = 2;  // section 1.7.3 of the ESP32-S3's manual

uint32_t leading_zeros(uint32_t value) {
  uint32_t count = 32;
  for (; value; value >>= 1) --count;
  return count;
}

}  // namespace

void Cpu::start_loop(const Op& op) {
  const Range running{loop_start_, loop_count_ ? loop_end_ - loop_start_ + 1 : 0};
  const uint32_t caller = (pc & 0xc0000000) | (a_[0] & 0x3fffffff);
  if (running.has(pc + 1) || running.has(caller)) hazard("a hardware loop inside another");
  if (op.code == Code::loop && a_[op.s] == 0) hazard("a loop of 0, which means 2^32, rounds");
  loop_start_ = pc + op.size;
  loop_end_ = op.label;
  loop_count_ = a_[op.s] - 1;
}

bool Cpu::run(uint64_t limit) {
  for (; limit; --limit) {
    const Op& op = fetch(pc);
    uint32_t* const a = a_;
    const uint32_t s = a[op.s], t = a[op.t], i = op.i;
    const int32_t signed_s = s, signed_t = t;
    const auto divisor = [t] { return t ? t : (fault("division by zero"), t); };
    uint32_t target = op.label;
    bool jumps = false;
    stalls += (op.reads & pending_) != 0;
    pending_ = op.writes_late;
    ++instructions;

    // clang-format off
    switch (op.code) {
      case Code::nop: break;
      case Code::ill: fault("a trap or an illegal instruction");
      case Code::simcall: pc += op.size; return true;

      case Code::mov: a[op.t] = s; break;
      case Code::movi: a[op.t] = i; break;
      case Code::moveqz: if (t == 0) a[op.r] = s; break;
      case Code::movnez: if (t != 0) a[op.r] = s; break;
      case Code::movltz: if (signed_t < 0) a[op.r] = s; break;
      case Code::movgez: if (signed_t >= 0) a[op.r] = s; break;
      case Code::movf: if (!b_[op.t]) a[op.r] = s; break;
      case Code::movt: if (b_[op.t]) a[op.r] = s; break;

      case Code::addi: a[op.t] = s + i; break;
      case Code::add: a[op.r] = s + t; break;
      case Code::addx2: a[op.r] = 2 * s + t; break;
      case Code::addx4: a[op.r] = 4 * s + t; break;
      case Code::addx8: a[op.r] = 8 * s + t; break;
      case Code::sub: a[op.r] = s - t; break;
      case Code::subx2: a[op.r] = 2 * s - t; break;
      case Code::subx4: a[op.r] = 4 * s - t; break;
      case Code::subx8: a[op.r] = 8 * s - t; break;
      case Code::neg: a[op.r] = 0 - t; break;
      case Code::abs: a[op.r] = signed_t < 0 ? 0 - t : t; break;
      case Code::and_: a[op.r] = s & t; break;
      case Code::or_: a[op.r] = s | t; break;
      case Code::xor_: a[op.r] = s ^ t; break;
      case Code::min: a[op.r] = std::min(signed_s, signed_t); break;
      case Code::max: a[op.r] = std::max(signed_s, signed_t); break;
      case Code::minu: a[op.r] = std::min(s, t); break;
      case Code::maxu: a[op.r] = std::max(s, t); break;
      case Code::salt: a[op.r] = signed_s < signed_t; break;
      case Code::saltu: a[op.r] = s < t; break;
      case Code::sext: a[op.r] = uint32_t(sign_extended(s, op.i + 1)); break;
      case Code::clamps: a[op.r] = uint32_t(saturated(signed_s, op.i + 1)); break;
      case Code::nsa: a[op.t] = leading_zeros(signed_s < 0 ? ~s : s) - 1; break;
      case Code::nsau: a[op.t] = leading_zeros(s); break;

      case Code::extui: a[op.r] = uint32_t(low_bits(t >> i, op.k)); break;
      case Code::slli: a[op.r] = uint32_t(uint64_t{s} << i); break;
      case Code::srli: a[op.r] = t >> i; break;
      case Code::srai: a[op.r] = signed_t >> i; break;
      case Code::sll: a[op.r] = uint32_t(uint64_t{s} << 32 >> sar_); break;
      case Code::srl: a[op.r] = uint32_t(uint64_t{t} >> sar_); break;
      case Code::sra: a[op.r] = uint32_t(int64_t{signed_t} >> sar_); break;
      case Code::src: a[op.r] = uint32_t((uint64_t{s} << 32 | t) >> sar_); break;
      case Code::ssl: sar_ = 32 - (s & 31); break;
      case Code::ssr: sar_ = s & 31; break;
      case Code::ssa8l: sar_ = 8 * (s & 3); break;
      case Code::ssa8b: sar_ = 32 - 8 * (s & 3); break;
      case Code::ssai: sar_ = i; break;
      case Code::rsr_sar: a[op.t] = sar_; break;
      case Code::wsr_sar: sar_ = t & 63; break;
      case Code::rsr_lend: a[op.t] = loop_end_; break;
      case Code::rsr_lcount: a[op.t] = loop_count_; break;
      case Code::wsr_lbeg: loop_start_ = t; break;
      case Code::wsr_lend: loop_end_ = t; break;

      case Code::mull: a[op.r] = s * t; break;
      case Code::muluh: a[op.r] = uint64_t{s} * t >> 32; break;
      case Code::mulsh: a[op.r] = uint32_t(int64_t{signed_s} * signed_t >> 32); break;
      case Code::mul16u: a[op.r] = (s & 0xffff) * (t & 0xffff); break;
      case Code::mul16s: a[op.r] = int16_t(s) * int16_t(t); break;
      case Code::quou: a[op.r] = s / divisor(); break;
      case Code::remu: a[op.r] = s % divisor(); break;
      case Code::quos: a[op.r] = uint32_t(int64_t{signed_s} / int32_t(divisor())); break;
      case Code::rems: a[op.r] = uint32_t(int64_t{signed_s} % int32_t(divisor())); break;

      case Code::l8ui: a[op.t] = load<uint8_t>(s + i); break;
      case Code::l16ui: a[op.t] = load<uint16_t>(s + i); break;
      case Code::l16si: a[op.t] = load<int16_t>(s + i); break;
      case Code::l32i: a[op.t] = load<uint32_t>(s + i); break;
      case Code::l32r: a[op.t] = load<uint32_t>(op.label); break;
      case Code::s8i: store(s + i, uint8_t(t)); break;
      case Code::s16i: store(s + i, uint16_t(t)); break;
      case Code::s32i: store(s + i, t); break;

      case Code::j: jumps = true; break;
      case Code::jx: jumps = true; target = s; break;
      case Code::beq: jumps = s == t; break;
      case Code::bne: jumps = s != t; break;
      case Code::blt: jumps = signed_s < signed_t; break;
      case Code::bge: jumps = signed_s >= signed_t; break;
      case Code::bltu: jumps = s < t; break;
      case Code::bgeu: jumps = s >= t; break;
      case Code::beqi: jumps = s == i; break;
      case Code::bnei: jumps = s != i; break;
      case Code::blti: jumps = signed_s < op.i; break;
      case Code::bgei: jumps = signed_s >= op.i; break;
      case Code::bltui: jumps = s < i; break;
      case Code::bgeui: jumps = s >= i; break;
      case Code::bany: jumps = (s & t) != 0; break;
      case Code::bnone: jumps = (s & t) == 0; break;
      case Code::ball: jumps = (~s & t) == 0; break;
      case Code::bnall: jumps = (~s & t) != 0; break;
      case Code::bbc: jumps = !(s >> (t & 31) & 1); break;
      case Code::bbs: jumps = s >> (t & 31) & 1; break;
      case Code::bbci: jumps = !(s >> i & 1); break;
      case Code::bbsi: jumps = s >> i & 1; break;
      case Code::bf: jumps = !b_[op.s]; break;
      case Code::bt: jumps = b_[op.s]; break;
      case Code::loop: start_loop(op); break;
      case Code::loopnez: start_loop(op); jumps = s == 0; break;
      case Code::loopgtz: start_loop(op); jumps = signed_s <= 0; break;

      case Code::call: jumps = true; call(op, target); break;
      case Code::callx: jumps = true; call(op, target = s); break;
      case Code::entry: enter(op); break;
      case Code::retw: jumps = true; target = leave(); break;
      // No code is so high up: the caller is windowed.
      case Code::ret: jumps = true; target = a[0] >> 31 ? leave() : a[0]; break;

      default: op.code < Code::transfer ? run_option(op) : run_vector(op);
    }
    // clang-format on

    if (jumps) {
      pc = target;
      stalls += branch_stalls;
      pending_ = 0;
    } else if ((pc += op.size) == loop_end_ && loop_count_) {
      --loop_count_;
      pc = loop_start_;
    }
  }
  return false;
}

}  // namespace edgedl::xtensa
