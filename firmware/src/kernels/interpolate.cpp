// A function of an int16 value, between a table's entries. edgedl/ops/table.py explains it.
#include "table.hpp"

namespace edgedl {
namespace detail {
namespace {

// The constants are the entries, and for each segment its first entry's index * 16 + its shift.
struct Params {
  int32_t segment_bits;  // a segment is 2^segment_bits inputs
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, clamp(layer.constant_count(), 2, 3), sizeof(Params)) &&
                 maps_quantized(layer));
  const View x = layer.input(), table = layer.constant(0), segments = layer.constant(1);
  const int32_t bits = layer.params<Params>().segment_bits;
  EDGEDL_CHECK_TYPE(x, Type::int16);
  EDGEDL_CHECK_SAME_SIZE(x, layer.output());
  EDGEDL_CHECK_TYPE(table, Type::int16);
  EDGEDL_CHECK_TYPE(segments, Type::int32);
  EDGEDL_REQUIRE(bits >= 0 && bits <= 16 && segments.size == 65536 >> bits);
  int last = 0;
  for (int i = 0; i < segments.size; ++i) {
    const int32_t segment = segments.as<int32_t>()[i], shift = segment & 15;
    EDGEDL_REQUIRE(segment >= 0 && shift <= bits);
    const int end = (segment >> 4) + (1 << (bits - shift));
    if (end > last) last = end;
  }
  return check_rows(layer, 2, last + 1);
}

template <typename Y, Rounding rounding>
void interpolate(const Layer& layer) {
  const int16_t* table = layer.constant(0).as<int16_t>();
  const int32_t* segments = layer.constant(1).as<int32_t>();
  const int bits = layer.params<Params>().segment_bits;
  const Bounds bounds = Bounds::of(layer.output().type);
  map_by_rows<int16_t, Y>(layer, 2, [=](int32_t x, int row) -> int32_t {
    const int32_t position = x + 32768, segment = segments[position >> bits];
    const int shift = segment & 15, total_shift = shift + (sizeof(Y) == 1 ? 7 : 0);
    const int16_t* left = table + row + (segment >> 4) + ((position & ((1 << bits) - 1)) >> shift);
    const int32_t step = 1 << shift, part = position & (step - 1);
    const int32_t line = left[0] * (step - part) + left[1] * part;
    const int32_t result = (line + rounding_offset(line, total_shift, rounding)) >> total_shift;
    return sizeof(Y) == 1 ? bounds(result) : result;  // what lies between two int16 is one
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
