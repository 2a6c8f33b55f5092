// A 3x3 depthwise convolution from bytes to bytes, one channel at a time. Its weights stay in
// registers while it slides along the rows, and it reads each input column once for a row.
// Weights: [channel, y tap, x tap]. No scratch.
#include "conv_depthwise.hpp"

namespace edgedl::detail {
namespace conv {
namespace {

// Output rows whose windows have the same taps clear of the padding.
struct Band {
  const Params& p;
  const uint8_t* input;  // under the first of those taps
  uint8_t* output;
  const int8_t* weights;  // of the first of those taps
  const Channel<int32_t>* channels;
  int rows;
};

// One channel's window, of which `Rows` rows are clear of the padding.
template <typename In, int Rows>
class Slider {
 public:
  EDGEDL_INLINE Slider(const Band& band, int channel)
      : step_(band.p.channels),
        low_(band.p.low),
        high_(band.p.high),
        shift_(band.channels[channel].shift),
        output_(reinterpret_cast<uintptr_t>(band.output + channel)) {
    bias_.start(band.channels[channel].bias);
    repeat<Rows * 3>([&](int i)
                         EDGEDL_INLINE { weights_[i / 3][i % 3] = band.weights[channel * 9 + i]; });
    repeat<Rows>([&](int row) EDGEDL_INLINE {
      inputs_[row] = reinterpret_cast<uintptr_t>(band.input + channel) + row * band.p.width * step_;
    });
  }

  // `inner_bytes` spans the outputs whose last tap is clear of the padding.
  EDGEDL_INLINE void slide_by_one(bool pad_left, uintptr_t inner_bytes, bool pad_right) {
    NarrowSum next = bias_;
    if (!pad_left) load(), next = plus(bias_, 0);
    load();
    NarrowSum sum = plus(next, 1);
    next = plus(bias_, 0);
    const uintptr_t end = output_ + inner_bytes;
    do {
      load();
      emit(plus(sum, 2));
      sum = plus(next, 1);
      next = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) emit(sum);
  }

  EDGEDL_INLINE void slide_by_two(bool pad_left, uintptr_t inner_bytes, bool pad_right) {
    NarrowSum sum = bias_;
    if (!pad_left) load(), sum = plus(bias_, 0);
    const uintptr_t end = output_ + inner_bytes;
    do {
      load();
      sum = plus(sum, 1);
      load();
      emit(plus(sum, 2));
      sum = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) load(), emit(plus(sum, 1));
  }

  EDGEDL_INLINE void skip(uintptr_t bytes) {
    repeat<Rows>([&](int row) EDGEDL_INLINE { inputs_[row] += bytes; });
  }

 private:
  EDGEDL_INLINE void load() {
    repeat<Rows>([&](int row) EDGEDL_INLINE {
      column_[row] = *reinterpret_cast<const In*>(inputs_[row]);
      pin(inputs_[row] += step_);
    });
  }

  // The sum, with the loaded column under this tap.
  EDGEDL_INLINE NarrowSum plus(NarrowSum sum, int tap) const {
    repeat<Rows>([&](int row) EDGEDL_INLINE { sum.add(column_[row] * weights_[row][tap]); });
    return sum;
  }

  EDGEDL_INLINE void emit(NarrowSum sum) {
    *reinterpret_cast<uint8_t*>(output_) = Output::to_byte(sum, shift_, low_, high_);
    pin(output_ += step_);
  }

  const uintptr_t step_;
  const int32_t low_, high_, shift_;
  uintptr_t output_, inputs_[Rows];  // as integers, since the last steps go past the ends
  NarrowSum bias_;
  int32_t weights_[Rows][3], column_[Rows];
};

// How many outputs along an axis have their last tap clear of the padding.
int inner_outputs(const Axis& axis) {
  return smaller(axis.outputs, (axis.inputs + axis.pad - 3) / axis.stride + 1);
}

template <typename In, int Rows, int Stride>
EDGEDL_INNER_LOOP void slide(const Band& band) {
  const Params& p = band.p;
  const int inner = inner_outputs(p.x());
  const bool pad_left = p.pad_left, pad_right = inner < p.out_width;
  const int loads = Stride == 1 ? inner + 2 - pad_left : 2 * inner + 1 - pad_left + pad_right;
  const uintptr_t inner_bytes = inner * p.channels;
  const uintptr_t rest_of_row = (uintptr_t(p.stride_y) * p.width - loads) * p.channels;
  for (int channel = 0; channel < p.channels; ++channel) {
    Slider<In, Rows> slider(band, channel);
    for (int rows = band.rows; rows > 0; --rows) {
      if constexpr (Stride == 1) slider.slide_by_one(pad_left, inner_bytes, pad_right);
      if constexpr (Stride == 2) slider.slide_by_two(pad_left, inner_bytes, pad_right);
      slider.skip(rest_of_row);
    }
  }
}

template <typename In>
void slide_band(const Band& band, bool at_edge) {
  if (band.p.stride_x == 1) return at_edge ? slide<In, 2, 1>(band) : slide<In, 3, 1>(band);
  return at_edge ? slide<In, 2, 2>(band) : slide<In, 3, 2>(band);
}

// Some window is clear of the far padding, and no window has more than one tap in the padding.
bool is_plain(const Axis& axis) {
  return axis.taps == 3 && axis.dilation == 1 && axis.stride <= 2 && axis.pad <= 1 &&
         axis.inputs + axis.pad >= 3 && axis.start(axis.outputs - 1) + 2 <= axis.inputs;
}

const char* check(const Layer& layer) {
  if (const char* problem = check_operands(layer, false)) return problem;
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(is_plain(p.y()) && is_plain(p.x()) && layer.input_count() == 1);
  EDGEDL_REQUIRE(layer.constant(channels_constant).type == Type::int32);
  return check_depthwise(layer);
}

const char* run(const Layer& layer) {
  constexpr int band_pixels = 256;  // about how many to compute between calls of the hook
  const Params& p = layer.params<Params>();
  const Axis y = p.y();
  const View input = layer.input();
  const Block block = first_block(layer);
  const int inner = inner_outputs(y), most_rows = band_pixels / p.out_width + 1;
  Band band{p,
            nullptr,
            static_cast<uint8_t*>(layer.output().data),
            nullptr,
            channels_of<NarrowSum>(block),
            0};
  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < y.outputs; row += band.rows) {
      layer.keep_alive();
      const Taps taps(y, row);
      const bool at_edge = taps.count < 3;
      band.rows = at_edge ? 1 : smaller(most_rows, inner - row);
      band.input = static_cast<const uint8_t*>(input.data) +
                   (image * y.inputs + taps.input) * p.width * p.channels;
      band.weights = reinterpret_cast<const int8_t*>(block.weights) + 3 * taps.first;
      (input.type == Type::uint8 ? slide_band<uint8_t> : slide_band<int8_t>)(band, at_edge);
      band.output += band.rows * p.out_width * p.channels;
    }
  }
  return nullptr;
}

}  // namespace
}  // namespace conv

extern const Kernel conv_depthwise_3x3_kernel = {conv::check, conv::run};

}  // namespace edgedl::detail
