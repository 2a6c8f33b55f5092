// Noise reduction, gain control and a logarithm. edgedl/ops/micro_frontend.py explains it.
#include "bands.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int32_t loudest_band = (1 << 21) - 1;
constexpr int noise_bits = 10, rate_bits = 14;
constexpr int32_t even_rate = 409, odd_rate = 983, least_kept = 819;
constexpr int32_t ln_2 = 45426;  // times 2^16

// The constants are a Parabola for each bit length of the noise, and the `logs`.
struct Parabola {
  int16_t start;
  int16_t slope;
  int16_t bend;
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, 0) || layer.takes(2, 2, 2, 0));
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(x.type == Type::int32 && y.type == Type::int16 && y.rank == 2 && x.size == y.size);
  if (layer.input_count() == 2) {
    EDGEDL_REQUIRE(layer.input(1).type == Type::int32 && layer.input(1).size == y.shape[1]);
    EDGEDL_REQUIRE(layer.output(1).type == Type::int32 && layer.output(1).size == y.shape[1]);
  }
  EDGEDL_REQUIRE(layer.constant(0).type == Type::int16 && layer.constant(0).size == 32 * 3);
  EDGEDL_REQUIRE(layer.constant(1).type == Type::int16 && layer.constant(1).size == 129);
  return nullptr;
}

// The `bits` after the leading one, of a value of that length.
inline int32_t fraction_of(uint32_t value, int length, int bits) {
  return value << (32 - length) % 32 << 1 >> (32 - bits);
}

inline int32_t gain_for(const Parabola* parabolas, uint32_t noise) {
  const int length = bit_length(noise);
  const Parabola& p = parabolas[length];
  const int32_t fraction = fraction_of(noise, length, 10);
  const int32_t change = ((p.bend * fraction >> 5) + p.slope * 32) * fraction;
  return clamp<int32_t>(p.start + ((change + (1 << 14)) >> 15), 0, 32767);
}

// 64 times the natural one, for values from 1 up.
inline int32_t logarithm(const int16_t* logs, uint32_t value) {
  const int length = bit_length(value);
  const int32_t fraction = fraction_of(value, length, 16);
  const int16_t* piece = logs + (fraction >> 9);
  const int32_t between = (piece[1] - piece[0]) * (fraction & 511) >> 16;
  const int32_t octaves = ((length - 1) << 16) + fraction + piece[0] + between;
  return (static_cast<int32_t>((int64_t{octaves} * ln_2 + (1 << 15)) >> 16) + (1 << 9)) >> 10;
}

const char* run(const Layer& layer) {
  const int size = layer.output().size, bands = layer.output().shape[1];
  const int32_t* x = layer.input().as<int32_t>();
  int16_t* y = layer.output().as<int16_t>();
  const int32_t* before = layer.input_count() == 2 ? layer.input(1).as<int32_t>() : nullptr;
  int32_t* after = before ? layer.output(1).as<int32_t>() : nullptr;
  const auto* parabolas = static_cast<const Parabola*>(layer.constant(0).data);
  const int16_t* logs = layer.constant(1).as<int16_t>();
  for (int band = 0; band < bands; ++band) {
    int32_t noise = before && before[band] > 0 ? before[band] : 0;
    const int32_t rate = band % 2 ? odd_rate : even_rate;
    for (int i = band; i < size; i += bands) {
      const int32_t level = clamp<int32_t>(x[i], 0, loudest_band), scaled = level << noise_bits;
      noise += static_cast<int32_t>(int64_t{scaled - noise} * rate >> rate_bits);
      const int32_t least = level * least_kept >> rate_bits;
      const uint32_t signal = clamp<int32_t>((scaled - noise) >> noise_bits, least, loudest_band);
      const uint32_t gain = gain_for(parabolas, noise), ratio = uint64_t{signal} * gain >> 6;
      const uint32_t shrunk = ratio < 2 << 12 ? ratio * ratio >> 20 : (ratio >> 6) - 64;
      y[i] = static_cast<int16_t>(shrunk != 0 ? 5 * logarithm(logs, shrunk << 3) : 0);
    }
    if (after) after[band] = noise;
    layer.keep_alive();
  }
  return nullptr;
}

}  // namespace

extern const Kernel micro_levels_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
