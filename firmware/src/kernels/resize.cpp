// Bilinear interpolation of [N, H, W, C]. The constants hold a Tap for each row and each column.
#include "kernel.hpp"
#include "unroll.hpp"

namespace edgedl {
namespace detail {
namespace {

struct Tap {
  int32_t index;
  int32_t weight;  // of the next index
};

constexpr int weight_bits(size_t element_bytes) { return element_bytes == 1 ? 11 : 20; }
constexpr int short_bits = 7;  // with which a whole sum of int16 fits 32 bits

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, 0));
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(is_quantized(x.type));
  EDGEDL_CHECK_TYPE(x, y.type);
  EDGEDL_REQUIRE(x.rank == 4 && y.rank == 4);
  EDGEDL_REQUIRE(x.shape[0] == y.shape[0] && x.shape[3] == y.shape[3]);
  for (int axis = 1; axis <= 2; ++axis) {
    const View taps = layer.constant(axis - 1);
    EDGEDL_REQUIRE(taps.type == Type::int32 && taps.size == 2 * y.shape[axis]);
    for (int i = 0; i < y.shape[axis]; ++i) {
      const Tap tap = static_cast<const Tap*>(taps.data)[i];
      EDGEDL_REQUIRE(tap.weight >= 0 && tap.weight <= 1 << weight_bits(size_of(x.type)));
      EDGEDL_REQUIRE(tap.index >= 0 && tap.index < x.shape[axis] - (tap.weight != 0));
    }
  }
  return nullptr;
}

// Whether weights of int16 need no more than `short_bits`, as when a size is doubled.
bool are_short(const View& taps) {
  int32_t any = 0;
  for (int i = 0; i < taps.size / 2; ++i) any |= static_cast<const Tap*>(taps.data)[i].weight;
  return any % (1 << (weight_bits(2) - short_bits)) == 0;
}

// Blends a pixel's corners, row by row, with weights whose last bits are zeros.
template <int bits, int zeros = 0>
class ShortBlend {
 public:
  ShortBlend(int32_t down, int32_t across) {
    down >>= zeros, across >>= zeros;
    const int32_t up = (1 << bits) - down, back = (1 << bits) - across;
    weights_[0] = up * back, weights_[1] = up * across;
    weights_[2] = down * back, weights_[3] = down * across;
  }

  EDGEDL_INLINE int32_t operator()(const int32_t (&corners)[4], Rounding rounding) const {
    int32_t sum = 0;
    repeat<4>([&](int k) EDGEDL_INLINE { sum += corners[k] * weights_[k]; });
    return (sum + rounding_offset(sum, 2 * bits, rounding)) >> 2 * bits;
  }

 private:
  int32_t weights_[4];
};

// The same with weights of 20 bits: the first corner, plus two slopes and a twist, each times its
// weight. The twist's weight has 40 bits. Weights are cut into parts whose sums fit 32 bits.
class LongBlend {
 public:
  LongBlend(int32_t down, int32_t across) {
    const uint64_t both = uint64_t(uint32_t(down)) * uint32_t(across);
    const int32_t weights[] = {across, down, static_cast<int32_t>(both >> 20)};
    repeat<3>([&](int k) EDGEDL_INLINE {
      pin(upper_[k] = weights[k] >> 8), pin(lower_[k] = weights[k] & 255);
    });
    pin(lowest_ = static_cast<uint32_t>(both) << 12);
  }

  EDGEDL_INLINE int32_t operator()(const int32_t (&corners)[4], Rounding rounding) const {
    const int32_t slope = corners[1] - corners[0];
    const int32_t terms[] = {slope, corners[2] - corners[0], corners[3] - corners[2] - slope};
    const int64_t lowest = int64_t{terms[2]} * lowest_;
    int32_t upper = 0, lower = static_cast<int32_t>(lowest >> 32);
    repeat<3>([&](int k)
                  EDGEDL_INLINE { upper += terms[k] * upper_[k], lower += terms[k] * lower_[k]; });
    int32_t sum = corners[0] * (1 << 12) + upper + (lower >> 8);
    if (rounding == Rounding::half_up) return (sum + (1 << 11)) >> 12;
    // Only a tie goes to even, so one more bit tells whether anything was cut off.
    sum = 2 * sum + ((lower & 255) != 0 || static_cast<uint32_t>(lowest) != 0);
    return (sum + rounding_offset(sum, 13, rounding)) >> 13;
  }

 private:
  int32_t upper_[3], lower_[3];
  uint32_t lowest_;
};

template <typename T, typename Blend, Rounding rounding>
void resize(const Layer& layer) {
  const View x = layer.input(), y = layer.output();
  const Tap* rows = static_cast<const Tap*>(layer.constant(0).data);
  const Tap* columns = static_cast<const Tap*>(layer.constant(1).data);
  const int channels = x.shape[3], row_size = x.shape[2] * channels;
  T* out = y.as<T>();
  for (int line = 0; line < y.shape[0] * y.shape[1]; ++line) {
    const Tap row = rows[line % y.shape[1]];
    const T* upper = x.as<T>() + (line / y.shape[1] * x.shape[1] + row.index) * row_size;
    const T* lower = row.weight ? upper + row_size : upper;
    for (int i = 0; i < y.shape[2]; ++i) {
      const Tap column = columns[i];
      const int left = column.index * channels, right = column.weight ? left + channels : left;
      const T* corners[] = {upper + left, upper + right, lower + left, lower + right};
      const Blend weigh(row.weight, column.weight);
      const auto blend = [&](int channel) EDGEDL_INLINE {
        int32_t values[4];
        repeat<4>([&](int k) EDGEDL_INLINE { values[k] = corners[k][channel]; });
        out[channel] = static_cast<T>(weigh(values, rounding));
      };
      const auto advance = [&](int count) EDGEDL_INLINE {
        repeat<4>([&](int k) EDGEDL_INLINE { pin(corners[k] += count); });
        out += count;
      };
      for (T* const end = out + (channels & ~3); out != end; advance(4)) repeat<4>(blend);
      for (T* const end = out + (channels & 3); out != end; advance(1)) blend(0);
    }
    layer.keep_alive();
  }
}

template <Rounding rounding>
void resize_any(const Layer& layer) {
  const Type type = layer.input().type;
  if (type == Type::int16 && are_short(layer.constant(0)) && are_short(layer.constant(1))) {
    return resize<int16_t, ShortBlend<short_bits, weight_bits(2) - short_bits>, rounding>(layer);
  }
  using OfBytes = ShortBlend<weight_bits(1)>;
  by_type(type, resize<uint8_t, OfBytes, rounding>, resize<int8_t, OfBytes, rounding>,
          resize<int16_t, LongBlend, rounding>)(layer);
}

const char* run(const Layer& layer) {
  const bool ties_go_up = layer.rounding() == Rounding::half_up;
  (ties_go_up ? resize_any<Rounding::half_up> : resize_any<Rounding::half_even>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel resize_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
