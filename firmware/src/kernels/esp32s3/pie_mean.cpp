// Sums and means on the ESP32-S3, over the middle axis of [images][pixels][channels].
#include "pie_trial.hpp"

namespace edgedl {
namespace detail {
namespace pie {

// A total gives `(total * factor + bias) / divisor + offset`. The dividend is an unsigned word.
struct Division {
  uint32_t factor, bias, divisor, offset;
  int32_t low, high;
};

PIE_FIELD(Division, factor, DIVISION_FACTOR);
PIE_FIELD(Division, bias, DIVISION_BIAS);
PIE_FIELD(Division, divisor, DIVISION_DIVISOR);
PIE_FIELD(Division, offset, DIVISION_OFFSET);
PIE_FIELD(Division, low, DIVISION_LOW);
PIE_FIELD(Division, high, DIVISION_HIGH);

using Adder = void(uint32_t* totals, const int16_t* source, int rows, int blocks);
using Divider = void(const uint32_t* totals, uint8_t* y, int count, const Division* division);
extern "C" Adder PIE_SYMBOL(add_rows);
extern "C" Divider PIE_SYMBOL(divide_8), PIE_SYMBOL(divide_16);

namespace {

constexpr int lanes = 8;

struct Sizes {
  int32_t images, pixels, channels;
  int32_t band;  // pixels at a time
};

struct Params {
  Sizes sizes;
  Division division;
};

void add_rows_twin(uint32_t* totals, const int16_t* source, int rows, int blocks) {
  for (int row = 0; row < rows; ++row) {
    for (int lane = 0; lane < blocks * lanes; ++lane) totals[lane] += *source++;
  }
}

template <typename Y>
void divide_twin(const uint32_t* totals, uint8_t* y, int count, const Division* d) {
  for (int i = 0; i < count; ++i) {
    const uint32_t result = (totals[i] * d->factor + d->bias) / d->divisor + d->offset;
    reinterpret_cast<Y*>(y)[i] = Y(clamp(int32_t(result), d->low, d->high));
  }
}

Trust trust("pie_mean");

int blocks_of(const Sizes& sizes) { return (sizes.channels + lanes - 1) / lanes; }

// The scratch has the totals, and then the staged pixels and room for one more.
void compute(const Layer& layer, const Sizes& sizes, Engine engine) {
  const View x = layer.input(), y = layer.output();
  const bool by_twins = engine == Engine::twins;
  Adder* const adders[] = {PIE_ROUTINE(add_rows), add_rows_twin};
  Divider* const dividers[][2] = {{PIE_ROUTINE(divide_8), divide_twin<uint8_t>},
                                  {PIE_ROUTINE(divide_16), divide_twin<int16_t>}};
  const int blocks = blocks_of(sizes), pixel_bytes = sizes.channels * size_of(x.type);
  const Copy copy = {x.type == Type::uint8 ? 128 : 0,
                     vector_bytes,
                     pixel_bytes,
                     blocks * vector_bytes,
                     blocks,
                     x.type != Type::int16,
                     0};
  const Copy clear = {0, 0, 0, 0, 2 * blocks, 0, 0};
  alignas(vector_bytes) static const uint8_t zeros[vector_bytes] = {};

  uint8_t* const scratch = static_cast<uint8_t*>(layer.scratch());
  uint32_t* const totals = reinterpret_cast<uint32_t*>(scratch);
  uint8_t* const staged = scratch + 2 * blocks * vector_bytes;
  const uint8_t* source = bytes_of(x);
  for (int image = 0; image < sizes.images; ++image) {
    clear(engine, scratch, zeros, 1, zeros + vector_bytes - 1);
    for (int done = 0; done < sizes.pixels; done += sizes.band) {
      layer.keep_alive();
      const int rows = smaller(sizes.band, sizes.pixels - done);
      copy(engine, staged, source, rows, last_of(x));
      adders[by_twins](totals, reinterpret_cast<const int16_t*>(staged), rows, blocks);
      source += rows * pixel_bytes;
    }
    uint8_t* const means = bytes_of(y) + image * sizes.channels * size_of(y.type);
    const Division& division = layer.params<Params>().division;
    dividers[y.type == Type::int16][by_twins](totals, means, sizes.channels, &division);
  }
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 0, sizeof(Params)));
  const Sizes& sizes = layer.params<Params>().sizes;
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(is_quantized(x.type) && is_quantized(y.type));
  EDGEDL_REQUIRE(are_moderate(sizes) && sizes.band > 0 && layer.params<Params>().division.divisor);
  EDGEDL_REQUIRE(int64_t{sizes.images} * sizes.channels == y.size);
  EDGEDL_REQUIRE(int64_t{sizes.pixels} * y.size == x.size);
  const uint64_t vectors = uint64_t(sizes.band + 3) * blocks_of(sizes);
  EDGEDL_REQUIRE(vectors * vector_bytes <= layer.scratch_bytes());

  Sizes few = sizes;
  few.images = 1, few.pixels = smaller(sizes.pixels, 3);
  const Corner corner = {{few.pixels * few.channels * size_of(x.type), 0},
                         few.channels * size_of(y.type)};
  const int variant = (int(x.type) * 3 + int(y.type)) * 2 + (few.channels % vector_bytes > 0);
  try_against_twin(layer, trust, variant, corner, [&](Engine by) { compute(layer, few, by); });
  return nullptr;
}

const char* run(const Layer& layer) {
  compute(layer, layer.params<Params>().sizes, engine_for(trust));
  return nullptr;
}

}  // namespace
}  // namespace pie

extern const Kernel pie_mean_kernel = {pie::check, pie::run};

}  // namespace detail
}  // namespace edgedl
