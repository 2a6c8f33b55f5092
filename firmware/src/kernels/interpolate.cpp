// A function of an int16 value, between a table's entries. edgedl/ops/table.py explains it.
#include "table.hpp"

namespace edgedl {
namespace detail {
namespace {

constexpr int point = 15;  // fraction bits of a position among the entries

// The constants are the entries, and a word for each segment, from the lowest inputs up.
struct Params {
  int32_t segment_bits;  // a segment is 2^segment_bits inputs
};

// A segment's last five bits are a shift, which scales an input to a position.
inline uint32_t scaled(int32_t x, uint32_t segment) {
  return static_cast<uint32_t>(x) << (segment & 31);
}

// Its bits above the point are the entry that its line puts at an input of 0. The shift is less
// than one scaled step, so it never carries into them.
inline uint32_t position_of(int32_t x, uint32_t segment) { return scaled(x, segment) + segment; }

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, clamp(layer.constant_count(), 2, 3), sizeof(Params)) &&
                 maps_quantized(layer));
  const View x = layer.input(), table = layer.constant(0), segments = layer.constant(1);
  const int32_t bits = layer.params<Params>().segment_bits;
  EDGEDL_CHECK_TYPE(x, Type::int16);
  EDGEDL_CHECK_SAME_SIZE(x, layer.output());
  EDGEDL_CHECK_TYPE(table, Type::int16);
  EDGEDL_CHECK_TYPE(segments, Type::int32);
  EDGEDL_REQUIRE(bits >= 0 && bits <= 15 && segments.size == 65536 >> bits);
  int last = 0;
  for (int i = 0; i < segments.size; ++i) {
    const uint32_t segment = segments.as<int32_t>()[i];
    const int32_t first = (i << bits) - 32768;
    const uint32_t top = position_of(first + (1 << bits) - 1, segment);
    EDGEDL_REQUIRE((segment & 31) <= point && position_of(first, segment) <= top);
    const int end = static_cast<int>(top >> point) + 1;
    if (end > last) last = end;
  }
  return check_rows(layer, 2, last + 1);
}

template <typename Y, Rounding rounding>
void interpolate(const Layer& layer) {
  const int16_t* table = layer.constant(0).as<int16_t>();
  const int bits = layer.params<Params>().segment_bits;
  const int32_t* at_zero = layer.constant(1).as<int32_t>() + (32768 >> bits);
  const Bounds bounds = Bounds::of(layer.output().type);
  map_by_rows<int16_t, Y>(layer, 2, [=](int32_t x, int row) -> int32_t {
    const uint32_t segment = at_zero[x >> bits], fraction = scaled(x, segment) % (1 << point);
    const int16_t* left = table + row + (position_of(x, segment) >> point);
    const int32_t rise = (left[1] - left[0]) * static_cast<int32_t>(fraction);
    if (sizeof(Y) == 2 && rounding == Rounding::half_up) {
      return left[0] + ((rise + (1 << point >> 1)) >> point);
    }
    constexpr int shift = point + (sizeof(Y) == 1 ? 7 : 0);
    const int32_t line = left[0] * (1 << point) + rise;
    const int32_t result = (line + rounding_offset(line, shift, rounding)) >> shift;
    // What lies between two int16 is one.
    return sizeof(Y) == 1 ? bounded(result, bounds.low, bounds.high) : result;
  });
}

template <Rounding rounding>
void interpolate_to(const Layer& layer) {
  by_width(layer.output().type, interpolate<uint8_t, rounding>,
           interpolate<int16_t, rounding>)(layer);
}

const char* run(const Layer& layer) {
  const bool ties_go_up = layer.rounding() == Rounding::half_up;
  (ties_go_up ? interpolate_to<Rounding::half_up> : interpolate_to<Rounding::half_even>)(layer);
  return nullptr;
}

}  // namespace

extern const Kernel interpolate_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
