// The scalar instructions: those that GCC emits for the ESP32 and the ESP32-S3, and that kernels
// use.
//
// A form is the first core to have it, its operands, and its rows: mnemonic, fixed bits, what it
// does, and perhaps a constant for Op::k. An operand such as `~at@7-4` or `si@22,14-8*16` has:
//   its Use: a sign, unless it is only read, or is read and written at once
//   its kind: an a, q, m, f or b register; a signed (s) or unsigned (u) number; a branch's signed
//     (c) or unsigned (d) constant; or the constant of movi.n (o) or addi.n (n)
//   its role: the member of Op that takes it, with l for the label
//   its bits in the word, from the highest down, and then any scale and bias
#include "isa.hpp"

namespace edgedl::xtensa {

std::vector<Form> scalar_forms() {
  using C = Code;
  constexpr Core lx106 = Core::lx106, esp32 = Core::esp32, esp32s3 = Core::esp32s3;
  // clang-format off
  return {
    {lx106, "", {
      {"nop", 0x20f0, C::nop}, {"nop.n", 0xf03d, C::nop}, {"memw", 0x20c0, C::nop},
      {"extw", 0x20d0, C::nop}, {"isync", 0x2000, C::nop}, {"rsync", 0x2010, C::nop},
      {"esync", 0x2020, C::nop}, {"dsync", 0x2030, C::nop}, {"ill", 0x0, C::ill},
      {"ill.n", 0xf06d, C::ill}, {"ret", 0x80, C::ret}, {"ret.n", 0xf00d, C::ret}}},
    {lx106, "ui@11-8 uk@7-4", {{"break", 0x4000, C::ill}}},
    {lx106, "=ar@15-12 as@11-8 at@7-4", {
      {"add", 0x800000, C::add}, {"add.n", 0xa, C::add}, {"addx2", 0x900000, C::addx2},
      {"addx4", 0xa00000, C::addx4}, {"addx8", 0xb00000, C::addx8}, {"sub", 0xc00000, C::sub},
      {"subx2", 0xd00000, C::subx2}, {"subx4", 0xe00000, C::subx4}, {"subx8", 0xf00000, C::subx8},
      {"and", 0x100000, C::and_}, {"or", 0x200000, C::or_}, {"xor", 0x300000, C::xor_},
      {"src", 0x810000, C::src}, {"moveqz", 0x830000, C::moveqz}, {"movnez", 0x930000, C::movnez},
      {"movltz", 0xa30000, C::movltz}, {"movgez", 0xb30000, C::movgez}}},
    {lx106, "~ar@15-12 as@11-8 at@7-4", {
      {"mull", 0x820000, C::mull}, {"mul16u", 0xc10000, C::mul16u},
      {"mul16s", 0xd10000, C::mul16s}}},
    {lx106, "=ar@15-12 at@7-4", {
      {"neg", 0x600000, C::neg}, {"abs", 0x600100, C::abs}, {"srl", 0x910000, C::srl},
      {"sra", 0xb10000, C::sra}}},
    {lx106, "=ar@15-12 as@11-8", {{"sll", 0xa10000, C::sll}}},
    {lx106, "=at@7-4 as@11-8", {
      {"mov.n", 0xd, C::mov}, {"nsa", 0x40e000, C::nsa}, {"nsau", 0x40f000, C::nsau}}},
    {lx106, "=at@7-4 si@11-8,23-16", {{"movi", 0xa002, C::movi}}},
    {lx106, "=at@11-8 oi@6-4,15-12", {{"movi.n", 0xc, C::movi}}},
    {lx106, "=at@7-4 as@11-8 si@23-16", {{"addi", 0xc002, C::addi}}},
    {lx106, "=at@7-4 as@11-8 si@23-16*256", {{"addmi", 0xd002, C::addi}}},
    {lx106, "=at@15-12 as@11-8 ni@7-4", {{"addi.n", 0xb, C::addi}}},
    {lx106, "=ar@15-12 at@7-4 ui@16,11-8 uk@23-20+1", {{"extui", 0x40000, C::extui}}},
    {lx106, "=ar@15-12 as@11-8 ui@20,7-4*-1+32", {{"slli", 0x10000, C::slli}}},
    {lx106, "=ar@15-12 at@7-4 ui@20,11-8", {{"srai", 0x210000, C::srai}}},
    {lx106, "=ar@15-12 at@7-4 ui@11-8", {{"srli", 0x410000, C::srli}}},
    {lx106, "as@11-8", {
      {"ssl", 0x401000, C::ssl}, {"ssr", 0x400000, C::ssr}, {"ssa8l", 0x402000, C::ssa8l},
      {"ssa8b", 0x403000, C::ssa8b}, {"jx", 0xa0, C::jx}, {"callx0", 0xc0, C::callx}}},
    {lx106, "ui@4,11-8", {{"ssai", 0x404000, C::ssai}}},
    {lx106, "=at@7-4", {{"rsr.sar", 0x30300, C::rsr_sar}}},
    {lx106, "at@7-4", {{"wsr.sar", 0x130300, C::wsr_sar}}},
    {lx106, "~at@7-4 as@11-8 ui@23-16", {{"l8ui", 0x2, C::l8ui}}},
    {lx106, "~at@7-4 as@11-8 ui@23-16*2", {
      {"l16ui", 0x1002, C::l16ui}, {"l16si", 0x9002, C::l16si}}},
    {lx106, "~at@7-4 as@11-8 ui@23-16*4", {{"l32i", 0x2002, C::l32i}}},
    {lx106, "~at@7-4 as@11-8 ui@15-12*4", {{"l32i.n", 0x8, C::l32i}}},
    {lx106, "~at@7-4 ui@23-8*4-262144", {{"l32r", 0x1, C::l32r}}},
    {lx106, "at@7-4 as@11-8 ui@23-16", {{"s8i", 0x4002, C::s8i}}},
    {lx106, "at@7-4 as@11-8 ui@23-16*2", {{"s16i", 0x5002, C::s16i}}},
    {lx106, "at@7-4 as@11-8 ui@23-16*4", {{"s32i", 0x6002, C::s32i}}},
    {lx106, "at@7-4 as@11-8 ui@15-12*4", {{"s32i.n", 0x9, C::s32i}}},
    {lx106, "sl@23-6", {{"j", 0x6, C::j}}},
    {lx106, "sl@23-6*4", {{"call0", 0x5, C::call}}},
    {lx106, "as@11-8 at@7-4 sl@23-16", {
      {"beq", 0x1007, C::beq}, {"bne", 0x9007, C::bne}, {"blt", 0x2007, C::blt},
      {"bge", 0xa007, C::bge}, {"bltu", 0x3007, C::bltu}, {"bgeu", 0xb007, C::bgeu},
      {"bany", 0x8007, C::bany}, {"bnone", 0x7, C::bnone}, {"ball", 0x4007, C::ball},
      {"bnall", 0xc007, C::bnall}, {"bbc", 0x5007, C::bbc}, {"bbs", 0xd007, C::bbs}}},
    {lx106, "as@11-8 ci@15-12 sl@23-16", {
      {"beqi", 0x26, C::beqi}, {"bnei", 0x66, C::bnei}, {"blti", 0xa6, C::blti},
      {"bgei", 0xe6, C::bgei}}},
    {lx106, "as@11-8 di@15-12 sl@23-16", {{"bltui", 0xb6, C::bltui}, {"bgeui", 0xf6, C::bgeui}}},
    {lx106, "as@11-8 ui@12,7-4 sl@23-16", {{"bbci", 0x6007, C::bbci}, {"bbsi", 0xe007, C::bbsi}}},
    {lx106, "as@11-8 sl@23-12", {
      {"beqz", 0x16, C::beqi}, {"bnez", 0x56, C::bnei}, {"bltz", 0x96, C::blti},
      {"bgez", 0xd6, C::bgei}}},
    {lx106, "as@11-8 ul@5-4,15-12", {{"beqz.n", 0x8c, C::beqi}, {"bnez.n", 0xcc, C::bnei}}},

    {esp32, "", {
      {"retw", 0x90, C::retw}, {"retw.n", 0xf01d, C::retw}, {"simcall", 0x5100, C::simcall}}},
    {esp32, "as@11-8 ui@23-12*8", {{"entry", 0x36, C::entry}}},
    {esp32, "=at@7-4 as@11-8", {{"movsp", 0x1000, C::mov}}},
    {esp32, "sl@23-6*4", {
      {"call4", 0x15, C::call, 4}, {"call8", 0x25, C::call, 8}, {"call12", 0x35, C::call, 12}}},
    {esp32, "as@11-8", {
      {"callx4", 0xd0, C::callx, 4}, {"callx8", 0xe0, C::callx, 8},
      {"callx12", 0xf0, C::callx, 12}}},
    {esp32, "as@11-8 ul@23-16", {
      {"loop", 0x8076, C::loop}, {"loopnez", 0x9076, C::loopnez}, {"loopgtz", 0xa076, C::loopgtz}}},
    {esp32, "=ar@15-12 as@11-8 at@7-4", {
      {"min", 0x430000, C::min}, {"max", 0x530000, C::max}, {"minu", 0x630000, C::minu},
      {"maxu", 0x730000, C::maxu}, {"quou", 0xc20000, C::quou}, {"quos", 0xd20000, C::quos},
      {"remu", 0xe20000, C::remu}, {"rems", 0xf20000, C::rems}}},
    {esp32, "~ar@15-12 as@11-8 at@7-4", {
      {"muluh", 0xa20000, C::muluh}, {"mulsh", 0xb20000, C::mulsh}}},
    {esp32, "=ar@15-12 as@11-8 ui@7-4+7", {
      {"sext", 0x230000, C::sext}, {"clamps", 0x330000, C::clamps}}},
    {esp32s3, "=ar@15-12 as@11-8 at@7-4", {
      {"salt", 0x720000, C::salt}, {"saltu", 0x620000, C::saltu}}},
    // An assembler sets up a loop of over 256 bytes with these.
    {esp32, "=at@7-4", {
      {"rsr.lend", 0x30100, C::rsr_lend}, {"rsr.lcount", 0x30200, C::rsr_lcount}}},
    {esp32, "at@7-4", {{"wsr.lbeg", 0x130000, C::wsr_lbeg}, {"wsr.lend", 0x130100, C::wsr_lend}}},

    // MAC16. The constant has a bit for each factor that is its register's upper half.
    {esp32, "mx@14 at@7-4", {
      {"mula.da.ll", 0x680004, C::mula_da}, {"mula.da.hl", 0x690004, C::mula_da, 1},
      {"mula.da.lh", 0x6a0004, C::mula_da, 2}, {"mula.da.hh", 0x6b0004, C::mula_da, 3}}},
    {esp32, "~mu@13-12 as@11-8 mx@14 at@7-4", {
      {"mula.da.ll.ldinc", 0x480004, C::mula_da},
      {"mula.da.hl.ldinc", 0x490004, C::mula_da, 1},
      {"mula.da.lh.ldinc", 0x4a0004, C::mula_da, 2},
      {"mula.da.hh.ldinc", 0x4b0004, C::mula_da, 3}}},
    {esp32, "~mu@13-12 as@11-8 mx@14 my@6+2", {
      {"mula.dd.ll.ldinc", 0x80004, C::mula_dd},
      {"mula.dd.hl.ldinc", 0x90004, C::mula_dd, 1},
      {"mula.dd.lh.ldinc", 0xa0004, C::mula_dd, 2},
      {"mula.dd.hh.ldinc", 0xb0004, C::mula_dd, 3}}},
    {esp32, "~mu@13-12 as@11-8", {{"ldinc", 0x800004, C::ldinc}}},
    {esp32, "as@11-8 at@7-4", {
      {"mul.aa.ll", 0x740004, C::mul_aa}, {"umul.aa.ll", 0x700004, C::umul_aa},
      {"mula.aa.ll", 0x780004, C::mula_aa}, {"muls.aa.ll", 0x7c0004, C::muls_aa}}},
    {esp32, "=at@7-4", {
      {"rsr.acclo", 0x31000, C::rsr_acclo}, {"rsr.acchi", 0x31100, C::rsr_acchi}}},
    {esp32, "at@7-4", {
      {"wsr.acclo", 0x131000, C::wsr_acclo}, {"wsr.acchi", 0x131100, C::wsr_acchi}}},

    {esp32, "br@15-12 bs@11-8 bt@7-4", {
      {"andb", 0x20000, C::andb}, {"andbc", 0x120000, C::andbc}, {"orb", 0x220000, C::orb},
      {"orbc", 0x320000, C::orbc}, {"xorb", 0x420000, C::xorb}}},
    {esp32, "bs@11-8 sl@23-16", {{"bf", 0x76, C::bf}, {"bt", 0x1076, C::bt}}},
    {esp32, "=ar@15-12 as@11-8 bt@7-4", {{"movf", 0xc30000, C::movf}, {"movt", 0xd30000, C::movt}}},
    {esp32, "ft@7-4 as@11-8 ui@23-16*4", {
      {"lsi", 0x3, C::lsi}, {"lsip", 0x8003, C::lsip}, {"ssi", 0x4003, C::ssi},
      {"ssip", 0xc003, C::ssip}}},
    {esp32, "fr@15-12 as@11-8 at@7-4", {
      {"lsx", 0x80000, C::lsx}, {"lsxp", 0x180000, C::lsxp}, {"ssx", 0x480000, C::ssx},
      {"ssxp", 0x580000, C::ssxp}}},
    {esp32, "=ar@15-12 fs@11-8", {{"rfr", 0xfa0040, C::rfr}}},
    {esp32, "fr@15-12 as@11-8", {{"wfr", 0xfa0050, C::wfr}}},
    {esp32, "fr@15-12 ui@11-8", {{"const.s", 0xfa0030, C::const_s}}},
    {esp32, "fr@15-12 fs@11-8", {
      {"mov.s", 0xfa0000, C::mov_s}, {"abs.s", 0xfa0010, C::abs_s}, {"neg.s", 0xfa0060, C::neg_s}}},
    {esp32, "fr@15-12 fs@11-8 at@7-4", {
      {"moveqz.s", 0x8b0000, C::moveqz_s}, {"movnez.s", 0x9b0000, C::movnez_s},
      {"movltz.s", 0xab0000, C::movltz_s}, {"movgez.s", 0xbb0000, C::movgez_s}}},
    {esp32, "fr@15-12 fs@11-8 bt@7-4", {
      {"movf.s", 0xcb0000, C::movf_s}, {"movt.s", 0xdb0000, C::movt_s}}},
    {esp32, "fr@15-12 fs@11-8 ft@7-4", {
      {"add.s", 0xa0000, C::add_s}, {"sub.s", 0x1a0000, C::sub_s}, {"mul.s", 0x2a0000, C::mul_s},
      {"madd.s", 0x4a0000, C::madd_s}, {"msub.s", 0x5a0000, C::msub_s}}},
    {esp32, "br@15-12 fs@11-8 ft@7-4", {
      {"un.s", 0x1b0000, C::un_s}, {"oeq.s", 0x2b0000, C::oeq_s}, {"olt.s", 0x4b0000, C::olt_s},
      {"ole.s", 0x6b0000, C::ole_s}, {"ueq.s", 0x3b0000, C::ueq_s}, {"ult.s", 0x5b0000, C::ult_s},
      {"ule.s", 0x7b0000, C::ule_s}}},
    {esp32, "fr@15-12 as@11-8 ui@7-4", {
      {"float.s", 0xca0000, C::float_s}, {"ufloat.s", 0xda0000, C::ufloat_s}}},
    {esp32, "=ar@15-12 fs@11-8 ui@7-4", {
      {"round.s", 0x8a0000, C::round_s}, {"ceil.s", 0xba0000, C::ceil_s},
      {"floor.s", 0xaa0000, C::floor_s}, {"trunc.s", 0x9a0000, C::trunc_s},
      {"utrunc.s", 0xea0000, C::utrunc_s}}},
    // These occur only in libgcc's fixed sequences for division and square root, which round
    // correctly. So one step computes the result, another moves it, and the rest do nothing.
    {esp32, "fr@15-12 fs@11-8", {
      {"mkdadj.s", 0xfa00d0, C::div_s}, {"mksadj.s", 0xfa00c0, C::sqrt_s},
      {"addexpm.s", 0xfa00f0, C::mov_s}, {"addexp.s", 0xfa00e0, C::nop},
      {"div0.s", 0xfa0070, C::nop}, {"sqrt0.s", 0xfa0090, C::nop}, {"nexp01.s", 0xfa00b0, C::nop}}},
    {esp32, "fr@15-12 fs@11-8 ft@7-4", {
      {"maddn.s", 0x6a0000, C::nop}, {"divn.s", 0x7a0000, C::nop}}},
  };
  // clang-format on
}

}  // namespace edgedl::xtensa
