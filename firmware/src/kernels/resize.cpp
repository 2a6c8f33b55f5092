// Bilinear interpolation of [N, H, W, C]. The constants hold a Tap for each row and each column.
// Some input columns at a time are blended down into the scratch, and from there across.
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
  EDGEDL_REQUIRE(layer.scratch_bytes() / sizeof(int32_t) / 2 >= size_t(x.shape[3]));
  for (int axis = 1; axis <= 2; ++axis) {
    const View taps = layer.constant(axis - 1);
    EDGEDL_REQUIRE(taps.type == Type::int32 && taps.size == 2 * y.shape[axis]);
    for (int i = 0; i < y.shape[axis]; ++i) {
      const Tap tap = static_cast<const Tap*>(taps.data)[i];
      EDGEDL_REQUIRE(tap.weight >= 0 && tap.weight < 1 << weight_bits(size_of(x.type)));
      EDGEDL_REQUIRE(tap.index >= 0 && tap.index < x.shape[axis] - (tap.weight != 0));
    }
  }
  return nullptr;
}

// A blend in 32 bits. It has `held_bits` after the point when it is half done, and `bits` in the
// end, where it is less than `error` of them too low.
template <size_t ElementBytes>
struct Estimate {
  static constexpr int held_bits = weight_bits(1), bits = 2 * held_bits, error = 1;

  EDGEDL_INLINE static int32_t down(int32_t a, int32_t b, int32_t weight) {
    return across(a, b, weight);
  }
  EDGEDL_INLINE static int32_t across(int32_t a, int32_t b, int32_t weight) {
    return a * ((1 << weight_bits(1)) - weight) + b * weight;
  }
};

// Each of its products drops a fraction.
template <>
struct Estimate<2> {
  static constexpr int held_bits = 14, bits = 12, error = 3;

  EDGEDL_INLINE static int32_t down(int32_t a, int32_t b, int32_t weight) {
    return a * (1 << held_bits) + multiply_high((b - a) * (2 << held_bits), weight << 11);
  }
  EDGEDL_INLINE static int32_t across(int32_t a, int32_t b, int32_t weight) {
    return multiply_high(a, (1 << 30) - (weight << 10)) + multiply_high(b, weight << 10);
  }
};

// to[i] = blend(a[i], b[i], its address), for `count` elements.
template <typename From, typename To, typename Blend>
EDGEDL_INLINE inline void blend_all(const From* a, const From* b, To* to, int count, Blend blend) {
  const auto one = [&](int i) EDGEDL_INLINE { to[i] = static_cast<To>(blend(a[i], b[i], to + i)); };
  const auto advance = [&](int by) EDGEDL_INLINE { pin(a += by), pin(b += by), pin(to += by); };
  for (const To* const end = to + (count & ~3); to != end; advance(4)) repeat<4>(one);
  for (const To* const end = to + (count & 3); to != end; advance(1)) one(0);
}

// The input's rows around one of the output's.
template <typename T>
struct Rows {
  const T *upper, *lower;
  int32_t weight;

  // Adds the half that rounds, and the most that the estimate can lack.
  EDGEDL_INNER_LOOP void blend_down(int first, int count, int32_t* held) const {
    using E = Estimate<sizeof(T)>;
    constexpr int64_t raise = (1 << E::bits >> 1) + E::error - 1;
    const int32_t down = weight;
    blend_all(upper + first, lower + first, held, count, [=](T a, T b, int32_t*) EDGEDL_INLINE {
      return E::down(a, b, down) + static_cast<int32_t>(raise << E::held_bits >> E::bits);
    });
  }

  EDGEDL_OUT_OF_LINE int32_t exactly(const Layer& layer, const Tap& column, int channel) const {
    constexpr int bits = weight_bits(sizeof(T));
    const auto down = [&](int index) {
      const int at = index * layer.input().shape[3] + channel;
      return upper[at] * (int64_t{1} << bits) + int64_t{lower[at] - upper[at]} * weight;
    };
    const int64_t left = down(column.index), right = down(column.index + (column.weight != 0));
    const int64_t blend = left * (1 << bits) + (right - left) * column.weight;
    return static_cast<int32_t>(shift_round(blend, 2 * bits, layer.rounding()));
  }
};

// An estimate so close to a tie that it may be on the wrong side is worked out again.
template <typename T, Rounding rounding>
const char* resize(const Layer& layer) {
  using E = Estimate<sizeof(T)>;
  constexpr int32_t fraction = (1 << E::bits) - 1,
                    doubtful = E::error - (rounding == Rounding::half_up);
  const View x = layer.input(), y = layer.output();
  const Tap* const row_taps = static_cast<const Tap*>(layer.constant(0).data);
  const Tap* const columns = static_cast<const Tap*>(layer.constant(1).data);
  const int channels = x.shape[3], row_size = x.shape[2] * channels;
  int32_t* const held = static_cast<int32_t*>(layer.scratch());
  T* out = static_cast<T*>(y.data);
  for (int line = 0; line < y.shape[0] * y.shape[1]; ++line) {
    const Tap row = row_taps[line % y.shape[1]];
    const T* upper =
        static_cast<const T*>(x.data) + (line / y.shape[1] * x.shape[1] + row.index) * row_size;
    const Rows<T> rows{upper, row.weight ? upper + row_size : upper, row.weight};
    int first = 0, count = 0;  // of the row's elements in the scratch
    for (const Tap *column = columns, *const end = column + y.shape[2]; column != end; ++column) {
      const int32_t across = column->weight;
      const int left = column->index * channels, right = across ? left + channels : left;
      if (left < first || right + channels > first + count) {
        first = left;
        count = smaller(layer.scratch_bytes() / sizeof(int32_t), row_size - first);
        rows.blend_down(first, count, held);
      }
      blend_all(held + (left - first), held + (right - first), out, channels,
                [&](int32_t a, int32_t b, T* to) EDGEDL_INLINE {
                  const int32_t raised = E::across(a, b, across);
                  if (EDGEDL_UNLIKELY((raised & fraction) < doubtful))
                    return rows.exactly(layer, *column, to - out);
                  return raised >> E::bits;
                });
      out += channels;
    }
    layer.keep_alive();
  }
  return nullptr;
}

template <Rounding rounding>
const char* resize_any(const Layer& layer) {
  return by_type(layer.input().type, resize<uint8_t, rounding>, resize<int8_t, rounding>,
                 resize<int16_t, rounding>)(layer);
}

const char* run(const Layer& layer) {
  const bool ties_go_up = layer.rounding() == Rounding::half_up;
  return (ties_go_up ? resize_any<Rounding::half_up> : resize_any<Rounding::half_even>)(layer);
}

}  // namespace

extern const Kernel resize_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
