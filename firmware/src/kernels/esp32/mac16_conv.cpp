// Any convolution or dense layer on the ESP32, a strip of one output row at a time.
//
// The strip's inputs are staged in the scratch as int16, with their padding: [column, y tap,
// channel]. So a window is one run of it, and neighbours share the columns that they have in
// common. Constants: a record for each output channel, which is a Header and the weights in the
// order of a window; and, unless it is zero, what the padding holds in each input channel.
#include "../unroll.hpp"
#include "mac16_strip.hpp"

namespace edgedl {
namespace detail {
namespace mac16 {

namespace {

Trust trust("mac16_conv");

struct Params : Geometry {
  int32_t loop;
  int32_t pixels;  // in a strip
  int32_t column;  // elements in a staged column: an even number
  int32_t depth;   // elements in a window, padded with weights of zero

  bool shares_columns() const { return dilation_x == 1 && stride_x < taps_x; }
  int x_step() const { return (shares_columns() ? stride_x : taps_x) * column; }
  int record_bytes() const { return int(sizeof(Header)) + (loop == wide ? 2 : 1) * depth; }
  int expanded_size() const { return loop == expanded ? (depth + 7) / 8 * 8 : 0; }
};

// Copies one row of taps into the columns of a strip.
template <typename In>
struct Stager {
  int channels, from_step, to_step;

  template <int Count>
  EDGEDL_INNER_LOOP void copy_channels(const In* from, int16_t* to, int columns) const {
    const int from_skip = from_step, to_skip = to_step;
    for (const int16_t* end = to + columns * to_skip; to != end; to += to_skip, from += from_skip) {
      int values[Count];
      repeat<Count>([&](int i) EDGEDL_INLINE { values[i] = from[i]; });
      repeat<Count>([&](int i) EDGEDL_INLINE { to[i] = static_cast<int16_t>(values[i]); });
    }
  }

  EDGEDL_INLINE void copy(const In* from, int16_t* to, int columns) const {
    channels == 1 ? copy_channels<1>(from, to, columns) : copy_many(from, to, columns);
  }

  EDGEDL_OUT_OF_LINE void copy_many(const In* from, int16_t* to, int columns) const {
    int at = 0;
    if (columns == 1) {  // along the channels instead
      const int eighths = channels / 8;
      Stager{0, 8, 8}.template copy_channels<8>(from, to, eighths);
      at = 8 * eighths;
    }
    for (; at + 8 <= channels; at += 8) copy_channels<8>(from + at, to + at, columns);
    for (; at + 3 <= channels; at += 3) copy_channels<3>(from + at, to + at, columns);
    for (; at < channels; ++at) copy_channels<1>(from + at, to + at, columns);
  }

  void pad(const In* fill, int16_t* to, int columns) const {
    if (fill) return Stager{channels, 0, to_step}.copy(fill, to, columns);
    for (; columns > 0; --columns, to += to_step) {
      for (int at = 0; at < channels; ++at) to[at] = 0;
    }
  }
};

// Where a strip starts. Rows count through the batch.
struct Place {
  int row, column, group;
};

template <typename In>
void stage(const Params& p, const void* input, const void* fill, const Place& place, int pixels,
           int16_t* strip) {
  // Shared columns are staged in one pass, and others in a pass for each tap.
  const bool shares = p.shares_columns();
  const int passes = shares ? 1 : p.taps_x, hop = shares ? 1 : p.stride_x;
  const int columns = shares ? (pixels - 1) * p.stride_x + p.taps_x : pixels;
  const int channels = p.channels / p.groups, first_channel = place.group * channels;
  const Stager<In> stager{channels, smaller(hop, p.width) * p.channels, passes * p.column};
  const In* padding = fill ? static_cast<const In*>(fill) + first_channel : nullptr;
  const In* image = static_cast<const In*>(input) + first_channel +
                    place.row / p.out_height * p.height * p.width * p.channels;
  const int top = place.row % p.out_height * p.stride_y - p.pad_top;
  const bool pads = fill || place.group == 0;  // zeros stay from one group to the next

  for (int pass = 0; pass < passes; ++pass) {
    const int left = place.column * p.stride_x - p.pad_left + pass * p.dilation_x;
    const auto reaching = [&](int x) { return clamp((x - left + hop - 1) / hop, 0, columns); };
    const int begin = reaching(0), end = reaching(p.width);
    int16_t* to = strip + pass * p.column;
    for (int tap = 0, y = top; tap < p.taps_y; ++tap, y += p.dilation_y, to += channels) {
      if (y < 0 || y >= p.height || begin == end) {
        if (pads) stager.pad(padding, to, columns);
        continue;
      }
      const In* from = image + (y * p.width + left + begin * hop) * p.channels;
      if (pads && begin > 0) stager.pad(padding, to, begin);
      stager.copy(from, to + begin * stager.to_step, end - begin);
      if (pads && end < columns) stager.pad(padding, to + end * stager.to_step, columns - end);
    }
  }
}

// The fields that stay the same throughout the layer, and where a residual starts.
EDGEDL_INLINE inline Strip strip_of(const Layer& layer, const Params& p) {
  const View residual = layer.input(layer.input_count() - 1);
  int16_t* const scratch = static_cast<int16_t*>(layer.scratch());
  Strip strip;
  strip.residual = layer.input_count() == 2 ? bytes_of(residual) : nullptr;
  strip.x = scratch + p.expanded_size();
  strip.expanded = p.loop == wide ? nullptr : scratch;
  strip.record_bytes = p.record_bytes();
  strip.depth = p.depth;
  strip.x_step = p.x_step();
  strip.pitch = p.out_channels;
  strip.low = p.low;
  strip.high = p.high;
  strip.loop = static_cast<Loop>(p.loop);
  strip.y_type = layer.output().type;
  strip.residual_type = residual.type;
  return strip;
}

// The part of the output that is computed.
struct Extent {
  int rows, columns, groups, channels;  // in each group
};

void compute(const Layer& layer, const Params& p, const Extent& extent, bool in_assembly) {
  const View x = layer.input(), y = layer.output();
  const void* fill = layer.constant_count() == 2 ? layer.constant(1).data : nullptr;
  const uint8_t* records = bytes_of(layer.constant(0));
  const auto stage_strip = by_type(x.type, stage<uint8_t>, stage<int8_t>, stage<int16_t>);
  Strip strip = strip_of(layer, p);
  Multiplier* const multiply = multiplier_for(strip, in_assembly);
  int16_t* const staged = strip.x;
  const uint8_t* const residual = strip.residual;

  for (int row = 0; row < extent.rows; ++row) {
    for (int column = 0; column < extent.columns; column += p.pixels) {
      layer.keep_alive();
      strip.pixels = smaller(p.pixels, extent.columns - column);
      for (int group = 0; group < extent.groups; ++group) {
        const int channel = group * (p.out_channels / p.groups);
        const int index = (row * p.out_width + column) * p.out_channels + channel;
        stage_strip(p, x.data, fill, {row, column, group}, strip.pixels, staged);
        strip.records = records + channel * strip.record_bytes;
        strip.y = bytes_of(y) + index * size_of(y.type);
        if (residual) strip.residual = residual + index * size_of(strip.residual_type);
        strip.channels = extent.channels;
        multiply(&strip);
      }
    }
  }
}

// Two pixels and two channels take every branch of a routine.
void try_corner(const Layer& layer, const Params& p) {
  const Extent extent = {1, smaller(p.pixels, 2), 1, smaller(p.out_channels / p.groups, 2)};
  const int variant =
      variant_of(routine_of(strip_of(layer, p)),
                 {p.loop == wide, p.depth > 16, extent.columns > 1, extent.channels > 1});
  if (!may_use_assembly(layer, trust) || trust.has_tried(variant)) return;

  const int rows = smaller((p.taps_y - 1) * p.dilation_y, p.height - 1);
  const int columns = smaller(p.stride_x + (p.taps_x - 1) * p.dilation_x + 1, p.width);
  const size_t outputs = (extent.columns - 1) * p.out_channels + extent.channels;
  const Corner corner = {{(rows * p.width + columns) * p.channels * size_of(layer.input().type),
                          outputs * size_of(layer.input(layer.input_count() - 1).type)},
                         outputs * size_of(layer.output().type)};
  const auto both_ways = [&](bool in_assembly) { compute(layer, p, extent, in_assembly); };
  trust.record(variant, equals_twin(layer, corner, both_ways));
}

const char* check(const Layer& layer) {
  const int inputs = clamp(layer.input_count(), 1, 2);
  EDGEDL_REQUIRE(layer.takes(inputs, 1, clamp(layer.constant_count(), 1, 2), sizeof(Params)));
  const Params& p = layer.params<Params>();
  if (const char* problem = check_geometry(layer, p)) return problem;
  EDGEDL_REQUIRE(p.loop >= single && p.loop <= wide && p.pixels > 0 && p.pixels <= p.out_width);
  EDGEDL_REQUIRE(p.loop != single || (p.pixels == 1 && inputs == 1 && p.depth % 16 == 0));
  EDGEDL_REQUIRE(p.column % 2 == 0 && p.column >= int64_t{p.taps_y} * (p.channels / p.groups));
  EDGEDL_REQUIRE(p.depth % 4 == 0 && p.depth >= int64_t{p.taps_x} * p.column);
  EDGEDL_REQUIRE(p.depth <= max_elements);

  const View records = layer.constant(0);
  EDGEDL_REQUIRE(records.type == Type::int32);
  EDGEDL_REQUIRE(records.bytes() == uint64_t(p.out_channels) * p.record_bytes() + read_ahead);
  const uint64_t staged = uint64_t(p.pixels - 1) * p.x_step() + p.depth + read_ahead;
  EDGEDL_REQUIRE(layer.scratch_bytes() >= (p.expanded_size() + staged) * sizeof(int16_t));
  if (layer.constant_count() == 2) {
    const View fill = layer.constant(1);
    EDGEDL_REQUIRE(fill.type == layer.input().type && fill.size == p.channels);
  }
  try_corner(layer, p);
  return nullptr;
}

const char* run(const Layer& layer) {
  const Params& p = layer.params<Params>();
  const Extent all = {p.batch * p.out_height, p.out_width, p.groups, p.out_channels / p.groups};
  compute(layer, p, all, may_use_assembly(layer, trust));
  return nullptr;
}

}  // namespace
}  // namespace mac16

extern const Kernel mac16_conv_kernel = {mac16::check, mac16::run};

}  // namespace detail
}  // namespace edgedl
