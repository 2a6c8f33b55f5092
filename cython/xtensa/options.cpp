// MAC16, booleans and floating point.
#include <algorithm>
#include <cmath>

#include "cpu.hpp"

namespace edgedl::xtensa {
namespace {

float as_float(uint32_t bits) {
  float value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

uint32_t as_bits(float value) {
  uint32_t bits;
  std::memcpy(&bits, &value, sizeof bits);
  return bits;
}

uint32_t as_integer(double whole, double lowest = INT32_MIN, double highest = INT32_MAX) {
  return uint32_t(int64_t(std::isnan(whole) ? highest : std::clamp(whole, lowest, highest)));
}

}  // namespace

void Cpu::run_option(const Op& op) {
  constexpr uint32_t sign = 0x80000000;
  constexpr float constants[] = {0, 1, 2, 0.5};
  const uint32_t s = a_[op.s], t = a_[op.t];
  const float fr = as_float(f_[op.r]), fs = as_float(f_[op.s]), ft = as_float(f_[op.t]);
  const int64_t product = int16_t(s) * int16_t(t);
  const auto halves = [&](uint32_t first, uint32_t second) -> int64_t {
    return int16_t(first >> 16 * (op.k & 1)) * int16_t(second >> 16 * (op.k >> 1));
  };
  const auto scaled = [&] { return std::ldexp(double{fs}, op.i); };
  uint32_t& result = f_[op.r];

  // clang-format off
  switch (op.code) {
    case Code::mul_aa: mac16_ = product; break;
    case Code::umul_aa: mac16_ = (s & 0xffff) * (t & 0xffff); break;
    case Code::mula_aa: mac16_ += product; break;
    case Code::muls_aa: mac16_ -= product; break;
    case Code::mula_da: mac16_ += halves(m_[op.x], t); break;
    case Code::mula_dd: mac16_ += halves(m_[op.x], m_[op.y]); break;
    case Code::ldinc: break;
    case Code::rsr_acclo: a_[op.t] = uint32_t(mac16_); break;
    case Code::rsr_acchi: a_[op.t] = int8_t(mac16_ >> 32); break;
    case Code::wsr_acclo: mac16_ = mac16_ >> 32 << 32 | t; break;
    case Code::wsr_acchi: mac16_ = uint64_t{t} << 32 | uint32_t(mac16_); break;

    case Code::andb: b_[op.r] = b_[op.s] && b_[op.t]; break;
    case Code::andbc: b_[op.r] = b_[op.s] && !b_[op.t]; break;
    case Code::orb: b_[op.r] = b_[op.s] || b_[op.t]; break;
    case Code::orbc: b_[op.r] = b_[op.s] || !b_[op.t]; break;
    case Code::xorb: b_[op.r] = b_[op.s] != b_[op.t]; break;

    case Code::lsi: f_[op.t] = load<uint32_t>(s + op.i); break;
    case Code::lsip: f_[op.t] = load<uint32_t>(s); a_[op.s] += op.i; break;
    case Code::lsx: result = load<uint32_t>(s + t); break;
    case Code::lsxp: result = load<uint32_t>(s); a_[op.s] += t; break;
    case Code::ssi: store(s + op.i, f_[op.t]); break;
    case Code::ssip: store(s, f_[op.t]); a_[op.s] += op.i; break;
    case Code::ssx: store(s + t, f_[op.r]); break;
    case Code::ssxp: store(s, f_[op.r]); a_[op.s] += t; break;

    case Code::rfr: a_[op.r] = f_[op.s]; break;
    case Code::wfr: result = s; break;
    case Code::mov_s: result = f_[op.s]; break;
    case Code::moveqz_s: if (t == 0) result = f_[op.s]; break;
    case Code::movnez_s: if (t != 0) result = f_[op.s]; break;
    case Code::movltz_s: if (t & sign) result = f_[op.s]; break;
    case Code::movgez_s: if (!(t & sign)) result = f_[op.s]; break;
    case Code::movf_s: if (!b_[op.t]) result = f_[op.s]; break;
    case Code::movt_s: if (b_[op.t]) result = f_[op.s]; break;

    case Code::abs_s: result = f_[op.s] & ~sign; break;
    case Code::neg_s: result = f_[op.s] ^ sign; break;
    case Code::add_s: result = as_bits(fs + ft); break;
    case Code::sub_s: result = as_bits(fs - ft); break;
    case Code::mul_s: result = as_bits(fs * ft); break;
    case Code::madd_s: result = as_bits(std::fma(fs, ft, fr)); break;
    case Code::msub_s: result = as_bits(std::fma(-fs, ft, fr)); break;
    case Code::div_s: result = as_bits(fs / fr); break;
    case Code::sqrt_s: result = as_bits(std::sqrt(fs)); break;
    case Code::const_s: result = as_bits(constants[op.i & 3]); break;

    case Code::float_s: result = as_bits(std::ldexp(float(int32_t(s)), -op.i)); break;
    case Code::ufloat_s: result = as_bits(std::ldexp(float(s), -op.i)); break;
    case Code::round_s: a_[op.r] = as_integer(std::nearbyint(scaled())); break;
    case Code::ceil_s: a_[op.r] = as_integer(std::ceil(scaled())); break;
    case Code::floor_s: a_[op.r] = as_integer(std::floor(scaled())); break;
    case Code::trunc_s: a_[op.r] = as_integer(std::trunc(scaled())); break;
    case Code::utrunc_s: a_[op.r] = as_integer(std::trunc(scaled()), INT32_MIN, UINT32_MAX); break;

    case Code::un_s: b_[op.r] = std::isunordered(fs, ft); break;
    case Code::oeq_s: b_[op.r] = fs == ft; break;
    case Code::olt_s: b_[op.r] = fs < ft; break;
    case Code::ole_s: b_[op.r] = fs <= ft; break;
    case Code::ueq_s: b_[op.r] = !(fs < ft || fs > ft); break;
    case Code::ult_s: b_[op.r] = !(fs >= ft); break;
    case Code::ule_s: b_[op.r] = !(fs > ft); break;
    default: fault("an instruction without a meaning");
  }
  // clang-format on
  if (op.loads) m_[op.u] = load<uint32_t>(a_[op.s] = s + 4);
}

}  // namespace edgedl::xtensa
