// The ESP32-S3's vector unit, after chapter 1 of the chip's Technical Reference Manual.
#include <algorithm>
#include <type_traits>

#include "cpu.hpp"

namespace edgedl::xtensa {
namespace {

using Bytes = std::array<uint8_t, 16>;
template <typename Lane>
using Lanes = std::array<Lane, 16 / sizeof(Lane)>;
constexpr int sum_bits = 40;

template <typename To, typename From>
To as(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

// The 16 bytes at `offset` in the pair, with zeros on both sides of it.
Bytes window(const Bytes& low, const Bytes& high, int offset) {
  uint8_t all[64] = {};
  std::memcpy(all + 16, &low, 16);
  std::memcpy(all + 32, &high, 16);
  Bytes result;
  std::memcpy(&result, all + 16 + offset, 16);
  return result;
}

// QACC as it is in memory: 160 bits for each half.
using PackedSums = std::array<uint8_t, 40>;

PackedSums packed(const std::array<uint64_t, 8>& sums) {
  PackedSums bytes;
  for (int index = 0; index < 8; ++index) std::memcpy(&bytes[5 * index], &sums[index], 5);
  return bytes;
}

void patch(std::array<uint64_t, 8>& sums, int word, const void* source, size_t count) {
  PackedSums bytes = packed(sums);
  std::memcpy(&bytes[4 * word], source, count);
  for (int index = 0; index < 8; ++index) std::memcpy(&sums[index], &bytes[5 * index], 5);
}

}  // namespace

// A chip drops the low bits of the address.
uint8_t* Cpu::vector_access(uint32_t address, uint32_t bytes, bool writes) {
  if (address & (bytes - 1)) hazard("misaligned vector access to", address);
  return access(address & ~(bytes - 1), bytes, writes);
}

Cpu::Vector Cpu::load_vector(uint32_t address) {
  Vector vector;
  std::memcpy(&vector, vector_access(address, 16, false), 16);
  return vector;
}

int64_t Cpu::saturate_sum(int64_t sum, int bits, bool is_unsigned) const {
  const int64_t kept = is_unsigned ? saturated(sum, bits + 1) : saturated(sum, bits);
  if (kept != sum) hazard("an accumulator saturated");
  return kept;
}

// Every part of an instruction reads the registers as they were before it.
void Cpu::run_vector(const Op& op) {
  const uint32_t address = a_[op.s], stride = a_[op.t];
  const Vector realigned = op.realigns ? window(q_[op.m], q_[op.n], sar_byte_) : Vector{};
  if (op.stores) std::memcpy(vector_access(address, 16, true), &q_[op.v], 16);

  if (op.code < Code::vzip) {
    move_vectors(op);
  } else if (op.code >= Code::vmulas_accx && op.lane_bits == 8) {
    op.is_unsigned ? accumulate<uint8_t>(op) : accumulate<int8_t>(op);
  } else if (op.code >= Code::vmulas_accx) {
    op.is_unsigned ? accumulate<uint16_t>(op) : accumulate<int16_t>(op);
  } else if (op.lane_bits == 8) {
    op.is_unsigned ? compute<uint8_t>(op) : compute<int8_t>(op);
  } else if (op.lane_bits == 16) {
    op.is_unsigned ? compute<uint16_t>(op) : compute<int16_t>(op);
  } else {
    compute<int32_t>(op);
  }

  if (op.realigns) q_[op.m] = realigned;
  if (op.loads && op.broadcasts) {
    const int bytes = op.lane_bits / 8;
    const uint8_t* element = vector_access(address, bytes, false);
    for (int index = 0; index < 16; ++index) q_[op.u][index] = element[index & (bytes - 1)];
  } else if (op.loads) {
    q_[op.u] = load_vector(address);
  }
  if (op.step != Step::none) a_[op.s] = address + (op.step == Step::immediate ? op.i : stride);
}

void Cpu::move_vectors(const Op& op) {
  const uint32_t s = a_[op.s], t = a_[op.t];
  const Vector &x = q_[op.x], &y = q_[op.y], m = q_[op.m], n = q_[op.n];
  Vector& z = q_[op.z];
  const auto bitwise = [&](auto combine) {
    std::transform(x.begin(), x.end(), y.begin(), z.begin(), combine);
  };
  const auto shift_pair = [&](int bytes) {
    q_[op.m] = window(m, n, bytes);
    q_[op.n] = window(m, n, 16 + bytes);
  };
  const auto indexed = [&](bool writes) {
    return vector_access(s + 4 * as<Lanes<uint16_t>>(x)[op.i], 4, writes);
  };
  const uint32_t part_bytes = op.lane_bits / 8;

  // clang-format off
  switch (op.code) {
    case Code::transfer: break;
    case Code::ld_qr: z = load_vector(s + op.i); break;
    case Code::st_qr: std::memcpy(vector_access(s + op.i, 16, true), &y, 16); break;
    case Code::ld_usar: z = load_vector(s & ~15u); sar_byte_ = s & 15; break;
    case Code::vld_half: std::memcpy(&z[8 * op.k], vector_access(s, 8, false), 8); break;
    case Code::vst_half: std::memcpy(vector_access(s, 8, true), &y[8 * op.k], 8); break;
    case Code::ldxq: std::memcpy(&z[4 * op.k], indexed(false), 4); break;
    case Code::stxq: std::memcpy(indexed(true), &y[4 * op.k], 4); break;
    case Code::vldhbc: {
      const Vector loaded = load_vector(s);
      for (int index = 0; index < 32; ++index) {
        q_[index < 16 ? op.m : op.n][index % 16] = loaded[index / 4 * 2 + index % 2];
      }
      break;
    }

    case Code::mv_qr: z = x; break;
    case Code::movi_a: std::memcpy(&a_[op.r], &x[4 * op.k], 4); break;
    case Code::movi_q: std::memcpy(&z[4 * op.k], &s, 4); break;
    case Code::zero_q: z = {}; break;
    case Code::andq: bitwise([](uint8_t a, uint8_t b) { return uint8_t(a & b); }); break;
    case Code::orq: bitwise([](uint8_t a, uint8_t b) { return uint8_t(a | b); }); break;
    case Code::xorq: bitwise([](uint8_t a, uint8_t b) { return uint8_t(a ^ b); }); break;
    case Code::notq: bitwise([](uint8_t a, uint8_t) { return uint8_t(~a); }); break;

    case Code::rur_sar_byte: a_[op.r] = sar_byte_; break;
    case Code::wur_sar_byte: sar_byte_ = t & 15; break;
    case Code::src_q: z = window(m, n, sar_byte_); break;
    case Code::src_q_qup: z = window(m, n, sar_byte_); q_[op.m] = n; break;
    case Code::srcq_st:
      std::memcpy(vector_access(s, 16, true), window(m, n, sar_byte_).data(), 16);
      break;
    case Code::srci: shift_pair(op.k + 1); break;
    case Code::slci: shift_pair(-op.k - 1); break;
    case Code::srcxxp: shift_pair(int(s & 15) + 1); break;
    case Code::slcxxp: shift_pair(-int(s & 15) - 1); break;

    case Code::zero_accx: accx_ = 0; break;
    case Code::ld_accx: std::memcpy(&accx_, vector_access(s, 8, false), 5); break;
    case Code::st_accx: std::memcpy(vector_access(s, 8, true), &accx_, 8); break;
    case Code::rur_accx: a_[op.r] = uint32_t(accx_ >> 32 * op.k); break;
    case Code::wur_accx:
      accx_ = op.k ? low_bits(t, 8) << 32 | low_bits(accx_, 32) : accx_ >> 32 << 32 | t;
      break;
    case Code::srs_accx: {
      if (op.k) fault("the manual has no meaning for a last operand of 1");
      const int64_t shifted = sign_extended(accx_, sum_bits) >> (s & 63);
      accx_ = low_bits(shifted, sum_bits);
      a_[op.r] = uint32_t(saturated(shifted, 32));
      break;
    }

    case Code::zero_qacc: qacc_ = {}; break;
    case Code::ld_qacc: patch(qacc_, op.k, vector_access(s, part_bytes, false), part_bytes); break;
    case Code::wur_qacc: patch(qacc_, op.k, &t, 4); break;
    case Code::rur_qacc: std::memcpy(&a_[op.r], &packed(qacc_)[4 * op.k], 4); break;
    case Code::st_qacc:
      std::memcpy(vector_access(s, part_bytes, true), &packed(qacc_)[4 * op.k], part_bytes);
      break;
    default: fault("an instruction without a meaning");
  }
  // clang-format on
}

template <typename Lane>
void Cpu::compute(const Op& op) {
  constexpr int count = 16 / sizeof(Lane), bits = 8 * sizeof(Lane);
  if (op.code == Code::vzip || op.code == Code::vunzip) {
    const auto before = as<std::array<Lane, 2 * count>>(std::array<Vector, 2>{q_[op.m], q_[op.n]});
    auto after = before;
    for (int apart = 0; apart < 2 * count; ++apart) {
      const int woven = apart % count * 2 + apart / count;
      op.code == Code::vzip ? after[woven] = before[apart] : after[apart] = before[woven];
    }
    std::memcpy(&q_[op.m], &after[0], 16);
    std::memcpy(&q_[op.n], &after[count], 16);
    return;
  }

  const auto xs = as<Lanes<Lane>>(q_[op.code == Code::vrelu ? op.z : op.x]);
  const auto ys = as<Lanes<Lane>>(q_[op.y]);
  const auto each = [&](auto function) {
    Lanes<Lane> result;
    for (int lane = 0; lane < count; ++lane) result[lane] = Lane(function(xs[lane], ys[lane]));
    q_[op.z] = as<Vector>(result);
  };
  const auto leaky = [shift = a_[op.t] & (bits == 8 ? 31 : 63)](int64_t x, int64_t slope) {
    return x > 0 ? x : x * slope >> shift;
  };

  using L = int64_t;
  // clang-format off
  switch (op.code) {
    case Code::vsl: return each([&](L x, L) { return uint64_t(x) << sar_; });
    case Code::vsr: return each([&](L x, L) { return x >> sar_; });
    case Code::vadds: return each([](L x, L y) { return saturated(x + y, 8 * sizeof(Lane)); });
    case Code::vsubs: return each([](L x, L y) { return saturated(x - y, 8 * sizeof(Lane)); });
    case Code::vmin: return each([](L x, L y) { return std::min(x, y); });
    case Code::vmax: return each([](L x, L y) { return std::max(x, y); });
    case Code::vcmp_eq: return each([](L x, L y) { return x == y ? -1 : 0; });
    case Code::vcmp_gt: return each([](L x, L y) { return x > y ? -1 : 0; });
    case Code::vcmp_lt: return each([](L x, L y) { return x < y ? -1 : 0; });
    case Code::vmul: return each([&](L x, L y) { return x * y >> sar_; });
    case Code::vrelu: return each([&](L x, L) { return leaky(x, Lane(a_[op.s])); });
    case Code::vprelu: return each(leaky);
    default: fault("an instruction without a meaning");
  }
  // clang-format on
}

template <typename Lane>
void Cpu::accumulate(const Op& op) {
  constexpr int count = 16 / sizeof(Lane), bits = sum_bits / 2 * sizeof(Lane);
  constexpr bool is_unsigned = std::is_unsigned_v<Lane>;
  const auto xs = as<Lanes<Lane>>(op.code == Code::ldqa ? load_vector(a_[op.s]) : q_[op.x]);
  const auto ys = as<Lanes<Lane>>(q_[op.y]);

  if (op.code == Code::vmulas_accx) {
    int64_t sum = is_unsigned ? int64_t(accx_) : sign_extended(accx_, sum_bits);
    for (int lane = 0; lane < count; ++lane) sum += int64_t{xs[lane]} * ys[lane];
    accx_ = low_bits(saturate_sum(sum, sum_bits, is_unsigned), sum_bits);
    return;
  }

  const auto each = [&](auto function) {
    std::array<uint64_t, 8> result{};
    for (int lane = 0; lane < count; ++lane) {
      const int index = lane * bits / sum_bits, offset = lane * bits % sum_bits;
      const uint64_t old = low_bits(qacc_[index] >> offset, bits);
      const int64_t sum = function(lane, is_unsigned ? int64_t(old) : sign_extended(old, bits));
      result[index] |= low_bits(sum, bits) << offset;
    }
    qacc_ = result;
  };
  if (op.code == Code::ldqa || op.code == Code::mov_qacc) {
    each([&](int lane, int64_t) { return xs[lane]; });
  } else if (op.code == Code::srcmb) {
    if (op.k) fault("the manual has no meaning for a last operand of 1");
    const int shift = a_[op.s] & (sizeof(Lane) == 1 ? 31 : 63);
    Lanes<Lane> narrowed;
    each([&](int lane, int64_t sum) {
      narrowed[lane] = Lane(saturated(sum >> shift, 8 * sizeof(Lane)));
      return sum >> shift;
    });
    q_[op.z] = as<Vector>(narrowed);
  } else {
    each([&](int lane, int64_t sum) {
      const int64_t factor = ys[op.code == Code::vsmulas ? op.k : lane];
      return saturate_sum(sum + xs[lane] * factor, bits, is_unsigned);
    });
  }
}

}  // namespace edgedl::xtensa
