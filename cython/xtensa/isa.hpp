// The Xtensa instructions that the simulator knows, and their decoder.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace edgedl::xtensa {

// Each core has the instructions of those before it.
enum class Core : uint8_t { lx106, esp32, esp32s3 };

// In groups, by where they run.
// clang-format off
enum class Code : uint8_t {
  undecoded,
  // scalar.cpp
  nop, ill, simcall, mov, movi, addi, add, addx2, addx4, addx8, sub, subx2, subx4, subx8, neg, abs,
  and_, or_, xor_, moveqz, movnez, movltz, movgez, movf, movt, min, max, minu, maxu, salt, saltu,
  sext, clamps, nsa, nsau, extui, slli, srli, srai, sll, srl, sra, src, ssl, ssr, ssa8l, ssa8b, ssai,
  rsr_sar, wsr_sar, rsr_lend, rsr_lcount, wsr_lbeg, wsr_lend,
  mull, muluh, mulsh, mul16u, mul16s, quou, quos, remu, rems,
  l8ui, l16ui, l16si, l32i, l32r, s8i, s16i, s32i,
  j, jx, beq, bne, blt, bge, bltu, bgeu, beqi, bnei, blti, bgei, bltui, bgeui, bany, bnone, ball,
  bnall, bbc, bbs, bbci, bbsi, bf, bt, loop, loopnez, loopgtz, call, callx, ret, entry, retw,
  // options.cpp
  mul_aa, umul_aa, mula_aa, muls_aa, mula_da, mula_dd, ldinc,
  rsr_acclo, wsr_acclo, rsr_acchi, wsr_acchi,
  andb, andbc, orb, orbc, xorb,
  lsi, lsip, lsx, lsxp, ssi, ssip, ssx, ssxp, rfr, wfr, mov_s, moveqz_s, movnez_s, movltz_s,
  movgez_s, movf_s, movt_s, abs_s, neg_s, add_s, sub_s, mul_s, madd_s, msub_s, const_s, div_s,
  sqrt_s, float_s, ufloat_s, round_s, ceil_s, floor_s, trunc_s, utrunc_s,
  un_s, oeq_s, olt_s, ole_s, ueq_s, ult_s, ule_s,
  // vector.cpp: moves
  transfer, ld_qr, st_qr, ld_usar, vld_half, vst_half, ldxq, stxq, vldhbc, mv_qr, movi_a, movi_q,
  zero_q, andq, orq, xorq, notq, rur_sar_byte, wur_sar_byte, src_q, src_q_qup, srcq_st, srci, slci,
  srcxxp, slcxxp, zero_accx, ld_accx, st_accx, rur_accx, wur_accx, srs_accx,
  zero_qacc, ld_qacc, st_qacc, rur_qacc, wur_qacc,
  // vector.cpp: lanes
  vzip, vunzip, vsl, vsr, vadds, vsubs, vmin, vmax, vcmp_eq, vcmp_gt, vcmp_lt, vmul, vrelu, vprelu,
  // vector.cpp: sums
  vmulas_accx, vmulas_qacc, vsmulas, ldqa, mov_qacc, srcmb,
};
// clang-format on

// What an instruction does with a register. Table 1.7-2 of the ESP32-S3's manual gives the stages.
enum class Use : char { read = ' ', write = '=', write_late = '~', read_and_write_late = '+' };

struct Operand {
  char kind;              // as scalar_table.cpp explains
  char role;              // the member of Op that takes it
  Use use;                // of a register
  std::vector<int> bits;  // where it is in the word, from its highest bit down
  int scale, bias;

  int32_t value(uint32_t word) const;
};

enum class Step : uint8_t { none, immediate, by_register };

// An instruction with its operands taken apart.
struct Op {
  Code code;
  uint8_t size;
  uint8_t r, s, t;  // address, float or boolean registers
  uint8_t x, y, z, m, n, u,
      v;  // vector or MAC16 registers: sources, result, a pair, loaded, stored
  // What a vector instruction's mnemonic says.
  uint8_t lane_bits;
  bool is_unsigned, loads, stores, broadcasts, realigns;
  Step step;
  int32_t i, k;
  uint32_t label;
  uint32_t reads, writes_late;  // sets of registers, to predict stalls
};

struct Instruction {
  std::string mnemonic;
  Core core;
  uint32_t bits, mask;
  std::vector<Operand> operands;  // in the assembler's order
  Op base;                        // all that does not depend on the operands

  Op decode(uint32_t word, uint32_t address) const;
};

const std::vector<Instruction>& instructions();

// Null if there is none. `word` is the four bytes at the instruction's address.
const Instruction* find_instruction(uint32_t word);

// The table as it is written.
struct Row {
  const char* mnemonic;
  uint32_t bits;
  Code code;
  int32_t k = 0;
};

struct Form {
  Core core;
  const char* operands;
  std::vector<Row> rows;
};

std::vector<Form> scalar_forms();
std::vector<Form> vector_forms();

}  // namespace edgedl::xtensa
