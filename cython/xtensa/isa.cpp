#include "isa.hpp"

#include <cstdlib>
#include <cstring>
#include <sstream>

namespace edgedl::xtensa {
namespace {

// Bits in a set of registers: a0 to a15, q0 to q7, the accumulators, and m0 to m3.
constexpr int first_vector = 16, first_mac16 = 27;
constexpr uint32_t accx = 1 << 24, qacc_low = 1 << 25, qacc_high = 1 << 26;

bool has(const std::string& text, const char* part) { return text.find(part) != text.npos; }

Operand parse_operand(const char* text) {
  Operand operand{0, 0, Use::read, {}, 1, 0};
  if (std::strchr("=~+", *text)) operand.use = static_cast<Use>(*text++);
  operand.kind = text[0];
  operand.role = text[1];
  char* next = const_cast<char*>(text + 2);
  while (*next == '@' || *next == ',') {
    const long high = std::strtol(next + 1, &next, 10);
    const long low = *next == '-' ? std::strtol(next + 1, &next, 10) : high;
    for (long bit = high; bit >= low; --bit) operand.bits.push_back(bit);
  }
  if (*next == '*') operand.scale = std::strtol(next + 1, &next, 10);
  operand.bias = std::strtol(next, &next, 10);
  return operand;
}

void note_use(Op& op, Use use, uint32_t registers) {
  if (use == Use::read || use == Use::read_and_write_late) op.reads |= registers;
  if (use == Use::write_late || use == Use::read_and_write_late) op.writes_late |= registers;
}

void note_accumulators(Op& op) {
  const uint32_t half = op.k < 5 ? qacc_low : qacc_high, both = qacc_low | qacc_high;
  switch (op.code) {
    case Code::ld_accx:
    case Code::vmulas_accx:
      return note_use(op, Use::write_late, accx);
    case Code::st_accx:
    case Code::rur_accx:
    case Code::srs_accx:
      return note_use(op, Use::read, accx);
    case Code::ldqa:
    case Code::vmulas_qacc:
    case Code::vsmulas:
      return note_use(op, Use::write_late, both);
    case Code::ld_qacc:
      return note_use(op, Use::read_and_write_late, half);
    case Code::st_qacc:
    case Code::rur_qacc:
      return note_use(op, Use::read, half);
    case Code::srcmb:
      return note_use(op, Use::read, both);
    default:
      return;
  }
}

void read_suffixes(const std::string& mnemonic, Op& op) {
  std::istringstream parts(mnemonic);
  for (std::string part; !op.lane_bits && std::getline(parts, part, '.');) {
    op.lane_bits = std::atoi(part.c_str() + (part[0] == 's' || part[0] == 'u'));
    op.is_unsigned = op.lane_bits && part[0] == 'u';
  }
  op.broadcasts = has(mnemonic, "ldbc");
  op.realigns = has(mnemonic, "src.q.ld") || (has(mnemonic, ".qup") && has(mnemonic, "vmulas"));
  if (has(mnemonic, ".incp")) op.i = op.broadcasts ? op.lane_bits / 8 : 16;
  if (has(mnemonic, ".incp") || has(mnemonic, ".ip")) op.step = Step::immediate;
  if (has(mnemonic, "xp")) op.step = Step::by_register;
}

Instruction build(const Form& form, const Row& row) {
  const int format = row.bits & 15, size = format < 8 ? 3 : format < 14 ? 2 : 4;
  Instruction result{row.mnemonic, form.core, row.bits, ~0u >> (32 - 8 * size), {}, {}};
  Op& op = result.base;
  op.code = row.code;
  op.size = size;
  op.k = row.k;
  std::istringstream words(form.operands);
  for (std::string word; words >> word;) {
    const Operand& operand = result.operands.emplace_back(parse_operand(word.c_str()));
    for (const int bit : operand.bits) result.mask &= ~(1u << bit);
    op.loads |= operand.role == 'u';
    op.stores |= operand.role == 'v';
  }
  if (op.code >= Code::transfer) read_suffixes(result.mnemonic, op);
  note_accumulators(op);
  return result;
}

}  // namespace

int32_t Operand::value(uint32_t word) const {
  constexpr int32_t constants[] = {-1, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 32, 64, 128, 256};
  int32_t field = 0;
  for (const int bit : bits) field = field << 1 | (word >> bit & 1);
  if (kind == 'c') return constants[field];
  if (kind == 'd') return field < 2 ? 32768 << field : constants[field];
  if (kind == 'o') return field < 96 ? field : field - 128;
  if (kind == 'n') return field ? field : -1;
  if (kind == 's' && word >> bits[0] & 1) field -= 1 << bits.size();
  return field * scale + bias;
}

Op Instruction::decode(uint32_t word, uint32_t address) const {
  constexpr char roles[] = "rstxyzmnuv";
  Op op = base;
  uint8_t* registers[] = {&op.r, &op.s, &op.t, &op.x, &op.y, &op.z, &op.m, &op.n, &op.u, &op.v};
  for (const Operand& operand : operands) {
    const int32_t value = operand.value(word);
    switch (operand.role) {
      case 'i':
        op.i = value;
        break;
      case 'k':
        op.k = value;
        break;
      case 'l':
        op.label = address + 4 + value;
        break;
      default:
        *registers[std::strchr(roles, operand.role) - roles] = value;
    }
    if (operand.kind == 'a') note_use(op, operand.use, 1u << value);
    if (operand.kind == 'q') note_use(op, operand.use, 1u << (first_vector + value));
    if (operand.kind == 'm') note_use(op, operand.use, 1u << (first_mac16 + value));
  }
  if (op.code == Code::call) op.label -= address & 3;
  if (op.code == Code::l32r) op.label = ((address + 3) & ~3u) + op.i;
  return op;
}

const std::vector<Instruction>& instructions() {
  static const std::vector<Instruction> all = [] {
    std::vector<Instruction> built;
    for (const auto& forms : {scalar_forms(), vector_forms()}) {
      for (const Form& form : forms) {
        for (const Row& row : form.rows) built.push_back(build(form, row));
      }
    }
    return built;
  }();
  return all;
}

const Instruction* find_instruction(uint32_t word) {
  for (const Instruction& instruction : instructions()) {
    if ((word & instruction.mask) == instruction.bits) return &instruction;
  }
  return nullptr;
}

}  // namespace edgedl::xtensa
