// Convolutions with one input channel in each group, on the ESP32, a tile of outputs at a time.
//
// A channel's inputs are staged in the scratch as a plane, with a word for each and the padding
// around them. With a dilation, a tile's outputs and inputs lie that far apart, so the plane has
// none. Constants: a Filter for each output channel; and, unless it is zero, what the padding holds
// in each input channel, as int16.
#include "mac16.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {

// A 3x3 window's weights follow the shift. Those of any other start at the next word, and so does
// each of their rows.
struct Filter {
  uint32_t bias_low;
  uint8_t bias_high, shift;
};

// The routine uses up the first five fields. Distances are in bytes, and a skip leads from the end
// of one row to the start of the next. Rows and columns are the plane's.
struct Tile {
  const uint8_t* filters;
  const int16_t* fills;
  const uint8_t* x;
  uint8_t* y;
  int32_t channels, multiplier, kind;
  int32_t filter_bytes, rounds;  // the pairs of weights in a row, but one
  int32_t* plane;
  int32_t quads;  // fours of words that cover the plane
  int32_t* inside;
  uintptr_t inside_end;
  int32_t columns, x_step, x_skip, inside_skip;
  int32_t out_columns, y_step, y_skip;
  int32_t next_row, next_window, windows_skip;  // from the last word that was loaded
  uintptr_t windows_end;
  int32_t low, high;
};

MAC16_FIELD(Filter, bias_low, RECORD_BIAS_LOW);
MAC16_FIELD(Filter, bias_high, RECORD_BIAS_HIGH);
MAC16_FIELD(Filter, shift, RECORD_SHIFT);
MAC16_FIELD(Tile, filters, TILE_FILTERS);
MAC16_FIELD(Tile, fills, TILE_FILLS);
MAC16_FIELD(Tile, x, TILE_X);
MAC16_FIELD(Tile, y, TILE_Y);
MAC16_FIELD(Tile, channels, TILE_CHANNELS);
MAC16_FIELD(Tile, multiplier, TILE_MULTIPLIER);
MAC16_FIELD(Tile, kind, TILE_KIND);
MAC16_FIELD(Tile, filter_bytes, TILE_FILTER_BYTES);
MAC16_FIELD(Tile, rounds, TILE_ROUNDS);
MAC16_FIELD(Tile, plane, TILE_PLANE);
MAC16_FIELD(Tile, quads, TILE_QUADS);
MAC16_FIELD(Tile, inside, TILE_INSIDE);
MAC16_FIELD(Tile, inside_end, TILE_INSIDE_END);
MAC16_FIELD(Tile, columns, TILE_COLUMNS);
MAC16_FIELD(Tile, x_step, TILE_X_STEP);
MAC16_FIELD(Tile, x_skip, TILE_X_SKIP);
MAC16_FIELD(Tile, inside_skip, TILE_INSIDE_SKIP);
MAC16_FIELD(Tile, out_columns, TILE_OUT_COLUMNS);
MAC16_FIELD(Tile, y_step, TILE_Y_STEP);
MAC16_FIELD(Tile, y_skip, TILE_Y_SKIP);
MAC16_FIELD(Tile, next_row, TILE_NEXT_ROW);
MAC16_FIELD(Tile, next_window, TILE_NEXT_WINDOW);
MAC16_FIELD(Tile, windows_skip, TILE_WINDOWS_SKIP);
MAC16_FIELD(Tile, windows_end, TILE_WINDOWS_END);
MAC16_FIELD(Tile, low, TILE_LOW);
MAC16_FIELD(Tile, high, TILE_HIGH);

using Slider = void(Tile* tile);
extern "C" Slider MAC16_SYMBOL(depthwise);

namespace {

Slider* const routine = MAC16_ROUTINE(depthwise);
Trust trust("mac16_depthwise");

constexpr int word = sizeof(int32_t);
constexpr int read_ahead = 2;  // inputs of the window after a row's last

struct Params : Geometry {
  int32_t rows, columns;  // of outputs in a tile
  int32_t is_transposed;  // the plane's rows, and a filter's, are the image's columns

  bool is_3x3() const { return taps_y == 3 && taps_x == 3; }
  int weights_at() const { return is_3x3() ? FILTER_WEIGHTS : RECORD_WEIGHTS; }
  int row_weights() const { return is_3x3() ? 3 : ((is_transposed ? taps_y : taps_x) + 1) & ~1; }
  int filter_bytes() const {
    return weights_at() + 2 * row_weights() * (is_transposed ? taps_x : taps_y);
  }
};

// A tile along one axis.
struct Span {
  int outputs, taps, stride;
  int reach, before, inputs;  // places in the plane: all, the padding at its start, and inputs
  int x, x_step, y, y_step;   // bytes to its first input and output, and to the next ones
};

struct Axis {
  int inputs, outputs, taps, stride, dilation, pad, tile;
  int x_step, y_step;

  // How many of the places that start at `from`, a dilation apart, lie before `end`.
  int count(int from, int end) const {
    if (end <= from) return 0;
    return dilation == 1 ? end - from : (end - from - 1) / dilation + 1;
  }

  // The first output of the next tile. As many tiles as the dilation are interleaved.
  int after(int first) const {
    const bool is_last = dilation == 1 || (first + 1) % dilation == 0;
    return first + 1 + (is_last ? (tile - 1) * dilation : 0);
  }

  Span span(int first) const {
    const int start = first * stride - pad;
    Span s;
    s.outputs = smaller(tile, count(first, outputs));
    s.taps = taps;
    s.stride = s.outputs > 1 ? stride : 1;
    s.reach = (s.outputs - 1) * s.stride + taps;
    s.before = smaller(count(start, 0), s.reach);
    s.inputs = smaller(count(start, inputs), s.reach) - s.before;
    s.x = s.inputs ? (start + s.before * dilation) * x_step : 0;
    s.x_step = smaller(dilation, inputs) * x_step;
    s.y = first * y_step;
    s.y_step = smaller(dilation, outputs) * y_step;
    return s;
  }
};

// Sets the fields that differ between the tiles of a layer.
void shape(Tile& tile, const Span& down, const Span& across, int row_weights) {
  const int pitch = across.reach, row_bytes = pitch * word;
  const bool has_inputs = down.inputs && across.inputs;  // or else one row of none is staged
  tile.quads = (down.reach * pitch + 3) / 4;
  tile.inside = tile.plane + (has_inputs ? down.before * pitch + across.before : 0);
  tile.inside_end = uintptr_t(tile.inside) + (has_inputs ? down.inputs : 1) * row_bytes;
  tile.columns = has_inputs ? across.inputs : 0;
  tile.x_step = across.x_step;
  tile.x_skip = down.x_step - tile.columns * across.x_step;
  tile.inside_skip = row_bytes - tile.columns * word;
  tile.out_columns = across.outputs;
  tile.y_step = across.y_step;
  tile.y_skip = down.y_step - across.outputs * across.y_step;
  tile.next_row = row_bytes - row_weights * word;
  tile.next_window = (across.stride - row_weights) * word - (down.taps - 1) * row_bytes;
  tile.windows_skip =
      down.stride * row_bytes - (across.outputs * across.stride + read_ahead) * word;
  tile.windows_end = uintptr_t(tile.plane) + down.outputs * down.stride * row_bytes - word;
}

void stage(const View& x, int32_t fill, const Span& down, const Span& across, int32_t* plane) {
  const int x_bytes = static_cast<int>(size_of(x.type));
  const int row_step = down.x_step / x_bytes, step = across.x_step / x_bytes;
  for (int at = 0; at < down.reach * across.reach; ++at) plane[at] = fill;
  for (int row = 0; row < down.inputs; ++row) {
    int32_t* to = plane + (down.before + row) * across.reach + across.before;
    for (int at = 0; at < across.inputs; ++at) to[at] = load(x, row * row_step + at * step);
  }
}

void twin(const Layer& layer, const Params& p, const Tile& tile, const Span& down,
          const Span& across) {
  const int y_bytes = static_cast<int>(size_of(layer.output().type)), row_weights = p.row_weights();
  View x = layer.input();
  const uint8_t* record = tile.filters;
  uint8_t* y = tile.y;
  for (int channel = 0; channel < tile.channels; ++channel) {
    x.data = const_cast<uint8_t*>(tile.x) + channel * size_of(x.type);
    stage(x, tile.fills ? tile.fills[channel] : 0, down, across, tile.plane);
    for (int left = tile.multiplier; left; --left, record += tile.filter_bytes, y += y_bytes) {
      const Filter& filter = *reinterpret_cast<const Filter*>(record);
      const int16_t* const weights = reinterpret_cast<const int16_t*>(record + p.weights_at());
      for (int row = 0; row < down.outputs; ++row) {
        for (int column = 0; column < across.outputs; ++column) {
          const int32_t* window =
              tile.plane + row * down.stride * across.reach + column * across.stride;
          const int16_t* w = weights;
          uint64_t sum = bias_of(filter);
          for (int taps = down.taps; taps; --taps, window += across.reach, w += row_weights) {
            for (int tap = 0; tap < across.taps; ++tap) sum += window[tap] * w[tap];
          }
          put(y + row * down.y_step + column * across.y_step, y_bytes == 2,
              shifted(sum, filter.shift), tile.low, tile.high);
        }
      }
    }
  }
}

int kind_of(const Layer& layer, const Params& p) {
  return by_type(layer.input().type, 0, 1 << KIND_INT8_X, 1 << KIND_INT16_X) |
         by_width(layer.output().type, 0, 1 << KIND_INT16_Y) | !p.is_3x3() << KIND_ANY_WINDOW;
}

void compute(const Layer& layer, const Params& p, bool in_assembly) {
  const View x = layer.input(), y = layer.output();
  const uint8_t* const filters = bytes_of(layer.constant(0));
  const void* const fills = layer.constant_count() == 2 ? layer.constant(1).data : nullptr;
  const int x_pixel = p.channels * static_cast<int>(size_of(x.type));
  const int y_pixel = p.out_channels * static_cast<int>(size_of(y.type));
  const Axis rows = {p.height,  p.out_height, p.taps_y,          p.stride_y,           p.dilation_y,
                     p.pad_top, p.rows,       p.width * x_pixel, p.out_width * y_pixel};
  const Axis columns = {p.width,    p.out_width, p.taps_x, p.stride_x, p.dilation_x,
                        p.pad_left, p.columns,   x_pixel,  y_pixel};
  const int row_weights = p.row_weights();
  Tile tile;
  tile.multiplier = p.out_channels / p.channels;
  tile.kind = kind_of(layer, p);
  tile.filter_bytes = p.filter_bytes();
  tile.rounds = row_weights / 2 - 1;
  tile.plane = static_cast<int32_t*>(layer.scratch());
  tile.low = p.low;
  tile.high = p.high;

  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < p.out_height; row = rows.after(row)) {
      const Span tall = rows.span(row);
      for (int column = 0; column < p.out_width; column = columns.after(column)) {
        layer.keep_alive();
        const Span wide = columns.span(column);
        const Span &down = p.is_transposed ? wide : tall, &across = p.is_transposed ? tall : wide;
        tile.filters = filters;
        tile.fills = static_cast<const int16_t*>(fills);
        tile.x = bytes_of(x) + image * p.height * rows.x_step + tall.x + wide.x;
        tile.y = bytes_of(y) + image * p.out_height * rows.y_step + tall.y + wide.y;
        tile.channels = p.channels;
        shape(tile, down, across, row_weights);
        in_assembly ? routine(&tile) : twin(layer, p, tile, down, across);
      }
    }
  }
}

// Shrinks an axis to one tile of up to two outputs, whose windows lie mostly on inputs.
void shrink(int32_t& inputs, int32_t& outputs, int32_t& tile, int32_t& dilation, int32_t& pad,
            int stride, int taps) {
  outputs = tile = smaller(tile, 2);
  inputs = smaller(inputs, (outputs - 1) * stride + taps);
  dilation = 1;
  pad = smaller(pad, 1);
}

// A layer of two rows, columns, channels and filters for each takes every branch of its kind.
void try_corner(const Layer& layer, const Params& whole) {
  Params p = whole;
  p.batch = 1;
  p.channels = smaller(whole.channels, 2);
  p.out_channels = p.channels * smaller(whole.out_channels / whole.channels, 2);
  shrink(p.height, p.out_height, p.rows, p.dilation_y, p.pad_top, p.stride_y, p.taps_y);
  shrink(p.width, p.out_width, p.columns, p.dilation_x, p.pad_left, p.stride_x, p.taps_x);
  const int variant =
      variant_of(kind_of(layer, p), {layer.constant_count() == 2, p.out_channels > p.channels,
                                     p.rows * p.columns * p.channels == 8, p.row_weights() > 2,
                                     (p.is_transposed ? p.taps_x : p.taps_y) > 1});
  if (!may_use_assembly(layer, trust) || trust.has_tried(variant)) return;

  const Corner corner = {{p.height * p.width * p.channels * size_of(layer.input().type), 0},
                         p.rows * p.columns * p.out_channels * size_of(layer.output().type)};
  const auto both_ways = [&](bool in_assembly) { compute(layer, p, in_assembly); };
  trust.record(variant, equals_twin(layer, corner, both_ways));
}

// The places of a whole tile along an axis of the plane, or 0 if the outputs do not hold a tile.
int reach(int outputs, int tile, int stride, int dilation, int taps) {
  return tile > 0 && int64_t{tile - 1} * dilation < outputs ? (tile - 1) * stride + taps : 0;
}

const char* check(const Layer& layer) {
  EDGEDL_REQUIRE(layer.takes(1, 1, clamp(layer.constant_count(), 1, 2), sizeof(Params)));
  const Params& p = layer.params<Params>();
  if (const char* problem = check_geometry(layer, p)) return problem;
  EDGEDL_REQUIRE(p.groups == p.channels);
  const int height = reach(p.out_height, p.rows, p.stride_y, p.dilation_y, p.taps_y);
  const int width = reach(p.out_width, p.columns, p.stride_x, p.dilation_x, p.taps_x);
  const int64_t plane = int64_t{height} * width;
  EDGEDL_REQUIRE(plane > 0 && plane <= max_elements);
  // The window after a row's last is a stride further on.
  const int hop = p.is_transposed ? smaller(p.stride_y, height) : smaller(p.stride_x, width);
  EDGEDL_REQUIRE(layer.scratch_bytes() >= uint64_t(plane + hop + read_ahead) * word);

  const View filters = layer.constant(0);
  EDGEDL_REQUIRE(filters.type == Type::int32);
  EDGEDL_REQUIRE(filters.bytes() == uint64_t(p.out_channels) * p.filter_bytes());
  if (layer.constant_count() == 2) {
    EDGEDL_REQUIRE(layer.constant(1).type == Type::int16 && layer.constant(1).size == p.channels);
  }
  try_corner(layer, p);
  return nullptr;
}

const char* run(const Layer& layer) {
  compute(layer, layer.params<Params>(), may_use_assembly(layer, trust));
  return nullptr;
}

}  // namespace
}  // namespace mac16

extern const Kernel mac16_depthwise_kernel = {mac16::check, mac16::run};

}  // namespace detail
}  // namespace edgedl
