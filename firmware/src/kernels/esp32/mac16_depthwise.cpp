// A 3x3 depthwise convolution on the ESP32, in bands of output rows. One channel at a time is
// staged in the scratch, as a plane with a word for each input and zeros around them.
// Constant: a Filter for each channel.
#include <cstring>

#include "mac16.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {

struct Filter {
  uint32_t bias_low;
  uint8_t bias_high, shift;
  int16_t weights[9];
};

// A routine uses up the first four fields. Distances are in bytes, and a skip leads from the end of
// one row to the start of the next.
struct Band {
  const Filter* filters;
  const uint8_t* x;
  uint8_t* y;
  int32_t channels;
  int32_t *plane, *inside;  // its corner, and its first input
  int32_t rows, columns;    // of inputs
  int32_t x_step, x_skip, inside_skip;
  int32_t out_columns, y_step, y_bytes;
  int32_t pitch, stride, row_skip;  // in the plane
  int32_t low, high;
};

MAC16_FIELD(Filter, bias_low, RECORD_BIAS_LOW);
MAC16_FIELD(Filter, bias_high, RECORD_BIAS_HIGH);
MAC16_FIELD(Filter, shift, RECORD_SHIFT);
MAC16_FIELD(Filter, weights, FILTER_WEIGHTS);
static_assert(sizeof(Filter) == FILTER_BYTES, "as the assembly has it");
MAC16_FIELD(Band, filters, BAND_FILTERS);
MAC16_FIELD(Band, x, BAND_X);
MAC16_FIELD(Band, y, BAND_Y);
MAC16_FIELD(Band, channels, BAND_CHANNELS);
MAC16_FIELD(Band, plane, BAND_PLANE);
MAC16_FIELD(Band, inside, BAND_INSIDE);
MAC16_FIELD(Band, rows, BAND_ROWS);
MAC16_FIELD(Band, columns, BAND_COLUMNS);
MAC16_FIELD(Band, x_step, BAND_X_STEP);
MAC16_FIELD(Band, x_skip, BAND_X_SKIP);
MAC16_FIELD(Band, inside_skip, BAND_INSIDE_SKIP);
MAC16_FIELD(Band, out_columns, BAND_OUT_COLUMNS);
MAC16_FIELD(Band, y_step, BAND_Y_STEP);
MAC16_FIELD(Band, y_bytes, BAND_Y_BYTES);
MAC16_FIELD(Band, pitch, BAND_PITCH);
MAC16_FIELD(Band, stride, BAND_STRIDE);
MAC16_FIELD(Band, row_skip, BAND_ROW_SKIP);
MAC16_FIELD(Band, low, BAND_LOW);
MAC16_FIELD(Band, high, BAND_HIGH);

using Slider = void(Band* band);
extern "C" Slider MAC16_SYMBOL(depthwise_u8_8), MAC16_SYMBOL(depthwise_u8_16),
    MAC16_SYMBOL(depthwise_s8_8), MAC16_SYMBOL(depthwise_s8_16), MAC16_SYMBOL(depthwise_s16_8),
    MAC16_SYMBOL(depthwise_s16_16);

namespace {

Slider* const routines[] = {MAC16_ROUTINE(depthwise_u8_8),  MAC16_ROUTINE(depthwise_u8_16),
                            MAC16_ROUTINE(depthwise_s8_8),  MAC16_ROUTINE(depthwise_s8_16),
                            MAC16_ROUTINE(depthwise_s16_8), MAC16_ROUTINE(depthwise_s16_16)};
Trust trust("mac16_depthwise");

constexpr int taps = 3, word = sizeof(int32_t);
constexpr int read_ahead = 2;  // inputs of the window after a row's last

struct Params : Geometry {
  int32_t band;  // output rows at a time
};

int reach(int outputs, int stride) { return (outputs - 1) * stride + taps; }

void twin(const Layer& layer, const Params& p, const Band& band) {
  const int pitch = band.pitch / word, y_bytes = static_cast<int>(size_of(layer.output().type));
  View x = layer.input();
  x.data = const_cast<uint8_t*>(band.x);
  for (int channel = 0; channel < band.channels; ++channel) {
    for (int row = 0; row < band.rows; ++row) {
      for (int column = 0; column < band.columns; ++column) {
        band.inside[row * pitch + column] =
            load(x, (row * p.width + column) * p.channels + channel);
      }
    }
    const Filter& filter = band.filters[channel];
    for (int pixel = 0; pixel < band.y_bytes / band.y_step; ++pixel) {
      const int row = pixel / band.out_columns, column = pixel % band.out_columns;
      const int32_t* window = band.plane + row * p.stride_y * pitch + column * p.stride_x;
      uint64_t sum = bias_of(filter);
      for (const int16_t* w = filter.weights; w != filter.weights + 9; w += taps, window += pitch) {
        sum += int64_t{window[0] * w[0]} + window[1] * w[1] + window[2] * w[2];
      }
      put(band.y + pixel * band.y_step + channel * y_bytes, y_bytes == 2,
          shifted(sum, filter.shift), band.low, band.high);
    }
  }
}

int routine_of(const Layer& layer) {
  return 2 * index_of(layer.input().type) + (layer.output().type == Type::int16);
}

// With fewer outputs in `p` than the layer has, they are packed at the start of its output.
void compute(const Layer& layer, const Params& p, int channels, bool in_assembly) {
  const View x = layer.input(), y = layer.output();
  const Filter* filters = static_cast<const Filter*>(layer.constant(0).data);
  Slider* const routine = in_assembly ? routines[routine_of(layer)] : nullptr;
  const int pitch = reach(p.out_width, p.stride_x);
  Band band;
  band.plane = static_cast<int32_t*>(layer.scratch());
  band.columns = smaller(pitch - p.pad_left, p.width);
  band.x_step = p.channels * static_cast<int>(size_of(x.type));
  band.x_skip = (p.width - band.columns) * band.x_step;
  band.inside_skip = (pitch - band.columns) * word;
  band.out_columns = p.out_width;
  band.y_step = p.channels * static_cast<int>(size_of(y.type));
  band.pitch = pitch * word;
  band.stride = p.stride_x * word;
  band.row_skip = (p.stride_y * pitch - p.out_width * p.stride_x - read_ahead) * word;
  band.low = p.low;
  band.high = p.high;

  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < p.out_height; row += p.band) {
      layer.keep_alive();
      const int rows = smaller(p.band, p.out_height - row), height = reach(rows, p.stride_y);
      const int top = row * p.stride_y - p.pad_top, first = top < 0 ? 0 : top;
      std::memset(band.plane, 0, height * band.pitch);
      band.filters = filters;
      band.x = bytes_of(x) + (image * p.height + first) * p.width * band.x_step;
      band.y = bytes_of(y) + (image * p.out_height + row) * p.out_width * band.y_step;
      band.channels = channels;
      band.inside = band.plane + (first - top) * pitch + p.pad_left;
      band.rows = smaller(top + height, p.height) - first;
      band.y_bytes = rows * p.out_width * band.y_step;
      routine ? routine(&band) : twin(layer, p, band);
    }
  }
}

// Two rows, columns and channels take every branch of a routine.
void try_corner(const Layer& layer, const Params& whole) {
  Params p = whole;
  p.batch = 1;
  p.out_height = smaller(p.band, 2);
  p.out_width = smaller(p.out_width, 2);
  const int channels = smaller(p.channels, 2), pixels = p.out_height * p.out_width;
  const int variant = 2 * routine_of(layer) + (pixels * channels == 8);
  if (!may_use_assembly(layer, trust) || trust.has_tried(variant)) return;

  const int rows = smaller(reach(p.out_height, p.stride_y) - p.pad_top, p.height);
  const Corner corner = {{rows * p.width * p.channels * size_of(layer.input().type), 0},
                         pixels * p.channels * size_of(layer.output().type)};
  const auto both_ways = [&](bool in_assembly) { compute(layer, p, channels, in_assembly); };
  trust.record(variant, equals_twin(layer, corner, both_ways));
}

// Whether there is an input in every window along an axis.
bool has_inputs(int inputs, int outputs, int stride, int pad) {
  return stride <= taps && pad < taps && (outputs - 1) * stride - pad < inputs;
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, 1, sizeof(Params)));
  const Params& p = layer.params<Params>();
  if (const char* problem = check_geometry(layer, p)) return problem;
  EDGEDL_REQUIRE(p.out_channels == p.channels && p.band > 0 && p.band <= p.out_height);
  EDGEDL_REQUIRE(has_inputs(p.height, p.out_height, p.stride_y, p.pad_top));
  EDGEDL_REQUIRE(has_inputs(p.width, p.out_width, p.stride_x, p.pad_left));
  const View filters = layer.constant(0);
  EDGEDL_REQUIRE(filters.type == Type::int32 && filters.bytes() == p.channels * sizeof(Filter));
  const uint64_t plane = uint64_t(reach(p.band, p.stride_y)) * reach(p.out_width, p.stride_x);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= plane * word);
  try_corner(layer, p);
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  compute(layer, p, p.channels, may_use_assembly(layer, trust));
  return nullptr;
}

}  // namespace
}  // namespace mac16

extern const Kernel mac16_depthwise_kernel = {mac16::check, mac16::run};

}  // namespace detail
}  // namespace edgedl
