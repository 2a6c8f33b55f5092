// A function of an int16 value, between a table's entries. edgedl/ops/table.py explains it.
#include "scaling.hpp"
#include "walk.hpp"

namespace edgedl {
namespace detail {
namespace {

// The constants are the entries, and for each segment its first entry's index * 16 + its shift.
struct Params {
  int32_t segment_bits;  // a segment is 2^segment_bits inputs
};

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 2, sizeof(Params)) && maps_quantized(layer));
  const View x = layer.input(), table = layer.constant(0), segments = layer.constant(1);
  const int32_t bits = layer.params<Params>().segment_bits;
  EDGEDL_CHECK_TYPE(x, Type::int16);
  EDGEDL_CHECK_SAME_SIZE(x, layer.output());
  EDGEDL_CHECK_TYPE(table, Type::int16);
  EDGEDL_CHECK_TYPE(segments, Type::int32);
  EDGEDL_REQUIRE(bits >= 0 && bits <= 16 && segments.size == 65536 >> bits);
  for (int i = 0; i < segments.size; ++i) {
    const int32_t segment = segments.as<int32_t>()[i], shift = segment & 15;
    EDGEDL_REQUIRE(segment >= 0 && shift <= bits &&
                   (segment >> 4) + (1 << (bits - shift)) < table.size);
  }
  return nullptr;
}

const char* run(const Layer& layer) {
  const int16_t *x = layer.input().as<int16_t>(), *table = layer.constant(0).as<int16_t>();
  const int32_t* segments = layer.constant(1).as<int32_t>();
  const View y = layer.output();
  const int bits = layer.params<Params>().segment_bits;
  const int fraction_bits = y.type == Type::int16 ? 0 : 7;
  const Bounds bounds = Bounds::of(y.type);
  const Rounding rounding = layer.rounding();
  in_pieces(layer, y.size, [=](int first, int count) {
    for (int i = first; i < first + count; ++i) {
      const int32_t position = x[i] + 32768;
      const int32_t segment = segments[position >> bits], offset = position & ((1 << bits) - 1);
      const int shift = segment & 15, total_shift = shift + fraction_bits;
      const int16_t* left = table + (segment >> 4) + (offset >> shift);
      const int32_t part = offset & ((1 << shift) - 1);
      const int32_t line = left[0] * ((1 << shift) - part) + left[1] * part;
      store(y, i, bounds((line + rounding_offset(line, total_shift, rounding)) >> total_shift));
    }
  });
  return nullptr;
}

}  // namespace

extern const Kernel interpolate_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
