// Bilinear interpolation of [N, H, W, C]. The constants hold a Tap for each row and each column.
#include <type_traits>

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

template <typename T, Rounding rounding>
void resize(const Layer& layer) {
  using Sum = typename std::conditional<sizeof(T) == 1, int32_t, int64_t>::type;
  constexpr int bits = weight_bits(sizeof(T));
  constexpr Sum one = 1 << bits;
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
      const Sum up = one - row.weight, back = one - column.weight;
      const Sum weights[] = {up * back, up * column.weight, row.weight * back,
                             Sum{row.weight} * column.weight};
      const auto blend = [&](int channel) EDGEDL_INLINE {
        Sum sum = 0;
        repeat<4>([&](int k) EDGEDL_INLINE { sum += corners[k][channel] * weights[k]; });
        out[channel] = static_cast<T>((sum + rounding_offset(sum, 2 * bits, rounding)) >> 2 * bits);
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
  by_type(layer.input().type, resize<uint8_t, rounding>, resize<int8_t, rounding>,
          resize<int16_t, rounding>)(layer);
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
