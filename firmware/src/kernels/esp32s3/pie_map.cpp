// Elementwise operators on the ESP32-S3: sums, products, PReLU, conversions and tables.
// Inputs are staged as int16, a tile at a time, and each result is rounded from a 40-bit lane.
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

constexpr int lanes = 8;

// The layer's first constant. A table of words follows, if its loop has one. If that has rows, a
// second constant says where each channel's starts.
struct Constants {
  int16_t low[lanes], high[lanes];
  int16_t half[lanes];     // times factors[2], it is what rounds a result
  int16_t factors[lanes];  // the first two are those of the inputs
  // An interpolated input, once its sign is flipped, is in the segment that its product with
  // to_segment has above 15 bits.
  uint16_t sign[lanes], to_segment[lanes], within_segment[lanes];

  const uint32_t* table() const { return reinterpret_cast<const uint32_t*>(this + 1); }
};

PIE_FIELD(Constants, low, MAP_LOW);
PIE_FIELD(Constants, high, MAP_HIGH);
PIE_FIELD(Constants, half, MAP_HALF);
PIE_FIELD(Constants, factors, MAP_FACTORS);
PIE_FIELD(Constants, sign, MAP_SIGN);
PIE_FIELD(Constants, to_segment, MAP_TO_SEGMENT);
PIE_FIELD(Constants, within_segment, MAP_WITHIN_SEGMENT);
static_assert(sizeof(Constants) == MAP_TABLE, "as the assembly has it");

// A group is one vector of each input.
using Mapper = void(uint8_t* y, const int16_t* a, const int16_t* b, int groups,
                    const Constants* constants, int shift);
extern "C" Mapper PIE_SYMBOL(sum_8), PIE_SYMBOL(sum_16), PIE_SYMBOL(product_8),
    PIE_SYMBOL(product_16), PIE_SYMBOL(lifted_8), PIE_SYMBOL(lifted_16), PIE_SYMBOL(prelu_8),
    PIE_SYMBOL(prelu_16), PIE_SYMBOL(lookup_8), PIE_SYMBOL(lookup_16), PIE_SYMBOL(interpolate_8),
    PIE_SYMBOL(interpolate_16), PIE_SYMBOL(lookup_rows_8), PIE_SYMBOL(lookup_rows_16),
    PIE_SYMBOL(interpolate_rows_8), PIE_SYMBOL(interpolate_rows_16);

namespace {

// In the order of OPERATIONS in edgedl/compiler/kernels/esp32s3/maps.py.
enum Operation {
  sum,
  product,
  lifted,
  prelu,
  lookup,
  interpolate,
  lookup_rows,
  interpolate_rows,
  operation_count
};

bool looks_up(int operation) { return operation == lookup || operation == lookup_rows; }
bool interpolates(int operation) {
  return operation == interpolate || operation == interpolate_rows;
}
bool has_rows(int operation) { return operation >= lookup_rows; }

struct Params {
  int32_t operation;
  int32_t shift;
  int32_t tile;    // elements at a time
  int32_t period;  // a multiple of the other input's size and of the lanes, or else a tile
  int32_t first;   // the input that is `a`. The other may be shorter, and then repeats
};

int64_t interpolated(const Constants& c, int16_t x, int row) {
  const uint32_t position = uint16_t(x ^ c.sign[0]);
  const uint32_t segment = c.table()[position * c.to_segment[0] >> 15];
  const uint32_t steps = (position & c.within_segment[0]) * (segment >> 16);
  const uint32_t pair = c.table()[row + uint16_t(segment) + (steps >> 15)];
  const int32_t left = int16_t(pair), right = int16_t(pair >> 16), way = steps & 0x7fff;
  return int64_t{left * (0x7fff - way) + right * way} + left * c.factors[0];
}

int64_t total(Operation operation, const Constants& c, int32_t a, int32_t b) {
  if (operation == sum) return int64_t{a * c.factors[0]} + b * c.factors[1];
  if (operation == lifted) return int16_t(a * c.factors[0]) * b;
  if (interpolates(operation)) return interpolated(c, int16_t(a), has_rows(operation) ? b : 0);
  return a * (operation == prelu && a >= 0 ? c.factors[0] : b);
}

void map_twin(const Params& p, const Constants& c, const View& y, const int16_t* a,
              const int16_t* b) {
  for (int i = 0; i < y.size; ++i) {
    if (looks_up(p.operation)) {
      store(y, i, int16_t(c.table()[a[i] + (has_rows(p.operation) ? b[i] : 0)]));
    } else {
      const int64_t sum = total(Operation(p.operation), c, a[i], b[i]) + c.half[0] * c.factors[2];
      store(y, i, int32_t(clamp<int64_t>(sum >> p.shift, c.low[0], c.high[0])));
    }
  }
}

Mapper* const routines[operation_count][2] = {
    {PIE_ROUTINE(sum_8), PIE_ROUTINE(sum_16)},
    {PIE_ROUTINE(product_8), PIE_ROUTINE(product_16)},
    {PIE_ROUTINE(lifted_8), PIE_ROUTINE(lifted_16)},
    {PIE_ROUTINE(prelu_8), PIE_ROUTINE(prelu_16)},
    {PIE_ROUTINE(lookup_8), PIE_ROUTINE(lookup_16)},
    {PIE_ROUTINE(interpolate_8), PIE_ROUTINE(interpolate_16)},
    {PIE_ROUTINE(lookup_rows_8), PIE_ROUTINE(lookup_rows_16)},
    {PIE_ROUTINE(interpolate_rows_8), PIE_ROUTINE(interpolate_rows_16)}};

Trust trust("pie_map");

// A table's bytes are indices, so they are staged as uint8.
void stage(Engine engine, int16_t* target, const View& x, int first, int count, bool are_indices) {
  const int widens = x.type != Type::int16, vectors = (count + lanes - 1) / lanes;
  const Copy copy = {x.type == Type::uint8 || (widens && are_indices) ? 128 : 0,
                     vector_bytes,
                     0,
                     0,
                     vectors,
                     widens,
                     0};
  copy(engine, reinterpret_cast<uint8_t*>(target), bytes_of(x) + (first << (1 - widens)), 1,
       last_of(x));
}

// Fills a tile with the shorter input, over and over.
void fill_tile(Engine engine, int16_t* tile, const View& x, const Params& p) {
  stage(engine, tile, x, 0, x.size, false);
  for (int i = x.size; i < p.period; ++i) tile[i] = tile[i - x.size];
  if (p.period == p.tile) return;
  const Copy copy = {0, vector_bytes, 0, 2 * p.period, p.period / lanes, 0, 0};
  uint8_t *const first = reinterpret_cast<uint8_t*>(tile), *const second = first + 2 * p.period;
  copy(engine, second, first, p.tile / p.period - 1, second - 1);
}

// The input that is not `a`, or what stands in for it.
View other_of(const Layer& layer) {
  const Params& p = layer.params<Params>();
  return has_rows(p.operation) ? layer.constant(1) : layer.input(layer.input_count() - 1 - p.first);
}

// The first `size` outputs. The scratch has a tile of each input, and a vector to read ahead into.
void compute(const Layer& layer, int size, Engine engine) {
  const Params& p = layer.params<Params>();
  const Constants& constants = *static_cast<const Constants*>(layer.constant(0).data);
  const bool is_binary = layer.input_count() == 2 || has_rows(p.operation);
  const View x = layer.input(p.first), other = other_of(layer);
  const bool repeats = other.size < x.size;
  View y = layer.output();
  const int wide_output = y.type == Type::int16;
  Mapper* const map = routines[p.operation][wide_output];
  int16_t *const a = static_cast<int16_t*>(layer.scratch()), *const b = is_binary ? a + p.tile : a;

  if (repeats) fill_tile(engine, b, other, p);
  for (int done = 0; done < size; done += p.tile) {
    layer.keep_alive();
    y.size = smaller(p.tile, size - done);
    stage(engine, a, x, done, y.size, looks_up(p.operation));
    if (is_binary && !repeats) stage(engine, b, other, done, y.size, false);
    if (engine == Engine::twins) {
      map_twin(p, constants, y, a, b);
    } else {
      const int whole = y.size / lanes * lanes;
      if (whole) map(bytes_of(y), a, b, whole / lanes, &constants, p.shift);
      if (whole < y.size) {
        uint8_t* const last = reinterpret_cast<uint8_t*>(a + whole);
        map(last, a + whole, b + whole, 1, &constants, p.shift);
        std::memcpy(bytes_of(y) + (whole << wide_output), last, (y.size - whole) << wide_output);
      }
    }
    y.data = bytes_of(y) + (y.size << wide_output);
  }
}

const char* check_table(const Constants& c, uint32_t words, int operation, uint32_t last_row) {
  if (looks_up(operation)) EDGEDL_REQUIRE(last_row + 256 <= words && words <= 0x7fff);
  if (!interpolates(operation)) return nullptr;
  for (int lane = 0; lane < lanes; ++lane) {
    EDGEDL_REQUIRE(c.to_segment[lane] == c.to_segment[0] && c.to_segment[0] <= 128);
    EDGEDL_REQUIRE(c.within_segment[lane] == c.within_segment[0]);
  }
  const uint32_t last_segment = 0xffffu * c.to_segment[0] >> 15;
  EDGEDL_REQUIRE(last_segment < words && words <= 0x7fff);
  for (uint32_t index = 0; index <= last_segment; ++index) {
    const uint32_t segment = c.table()[index];
    EDGEDL_REQUIRE(last_row + uint16_t(segment) + (c.within_segment[0] * (segment >> 16) >> 15) <
                   words);
  }
  return nullptr;
}

const char* check(const Layer& layer) {
  const int inputs = clamp(layer.input_count(), 1, 2);
  const int rows = layer.constant_count() == 2;
  EDGEDL_REQUIRE(layer.takes(inputs, 1, 1 + rows, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(are_moderate(p) && p.operation < operation_count && p.first < inputs);
  EDGEDL_REQUIRE(rows == has_rows(p.operation));
  const View x = layer.input(p.first), other = other_of(layer);
  const View y = layer.output(), constants = layer.constant(0);
  EDGEDL_REQUIRE(is_quantized(x.type) && is_quantized(other.type) && is_quantized(y.type));
  EDGEDL_REQUIRE(x.size == y.size && other.size <= x.size && p.shift < 40);
  EDGEDL_REQUIRE(p.period > 0 && p.period % lanes == 0 && p.tile > 0 && p.tile % p.period == 0);
  EDGEDL_REQUIRE(other.size == x.size || other.size <= p.period);
  EDGEDL_REQUIRE(!looks_up(p.operation) || x.type != Type::int16);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= size_t(2 * (inputs + rows) * p.tile + vector_bytes));
  EDGEDL_REQUIRE(constants.bytes() >= sizeof(Constants));
  const uint32_t words = (constants.bytes() - sizeof(Constants)) / sizeof(uint32_t);
  uint16_t last_row = 0;
  if (rows) EDGEDL_REQUIRE(other.type == Type::int16 && other.size < x.size);
  for (int i = 0; rows && i < other.size; ++i) {
    if (uint16_t(load(other, i)) > last_row) last_row = uint16_t(load(other, i));
  }
  EDGEDL_TRY(
      check_table(*static_cast<const Constants*>(constants.data), words, p.operation, last_row));

  const int size = smaller(y.size, 4 * lanes + 3);
  const auto tried_bytes = [size](const View& v) {
    return smaller(v.size, size) * size_of(v.type);
  };
  const Corner corner = {{tried_bytes(layer.input()), tried_bytes(layer.input(inputs - 1))},
                         tried_bytes(y)};
  const int variant = (p.operation * 2 + (y.type == Type::int16)) * 2 + (size >= 2 * lanes);
  try_against_twin(layer, trust, variant, corner, [&](Engine by) { compute(layer, size, by); });
  return nullptr;
}

const char* run(const Layer& layer) {
  compute(layer, layer.output().size, engine_for(trust));
  return nullptr;
}

}  // namespace
}  // namespace pie

extern const Kernel pie_map_kernel = {pie::check, pie::run};

}  // namespace detail
}  // namespace edgedl
