// Bilinear interpolation of [N, H, W, C]. The constants hold a Tap for each row and each column.
#include <type_traits>

#include "kernel.hpp"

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

template <typename T>
void resize(const Layer& layer) {
  using Sum = typename std::conditional<sizeof(T) == 1, int32_t, int64_t>::type;
  constexpr int bits = weight_bits(sizeof(T));
  constexpr Sum one = 1 << bits;
  const View x = layer.input(), y = layer.output();
  const Tap* rows = static_cast<const Tap*>(layer.constant(0).data);
  const Tap* columns = static_cast<const Tap*>(layer.constant(1).data);
  const int channels = x.shape[3], row_size = x.shape[2] * channels;
  const Rounding rounding = layer.rounding();
  T* out = y.as<T>();
  for (int line = 0; line < y.shape[0] * y.shape[1]; ++line) {
    const Tap row = rows[line % y.shape[1]];
    const T* upper = x.as<T>() + (line / y.shape[1] * x.shape[1] + row.index) * row_size;
    const T* lower = row.weight ? upper + row_size : upper;
    for (int i = 0; i < y.shape[2]; ++i) {
      const Tap column = columns[i];
      const int left = column.index * channels, right = column.weight ? left + channels : left;
      for (int c = 0; c < channels; ++c) {
        const Sum top =
            upper[left + c] * (one - column.weight) + upper[right + c] * Sum{column.weight};
        const Sum bottom =
            lower[left + c] * (one - column.weight) + lower[right + c] * Sum{column.weight};
        const Sum sum = top * (one - row.weight) + bottom * row.weight;
        *out++ = static_cast<T>((sum + rounding_offset(sum, 2 * bits, rounding)) >> 2 * bits);
      }
    }
    layer.keep_alive();
  }
}

const char* run(const Layer& layer) {
  by_type(layer.input().type, resize<uint8_t>, resize<int8_t>, resize<int16_t>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel resize_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
