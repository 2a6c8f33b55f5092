// A 3x3 depthwise convolution, one channel at a time. Its weights stay in registers while it slides
// along the rows, and it reads each input column once for a row.
// Weights: [channel, y tap, x tap]. No scratch.
#pragma once

#include "conv_depthwise.hpp"

namespace edgedl {
namespace detail {
namespace conv {

// Output rows whose windows have the same taps clear of the padding.
struct Band {
  const Params& p;
  uintptr_t input;  // under the first of those taps
  uintptr_t output;
  const int8_t* weights;  // of the first of those taps
  const Channel<int32_t>* channels;
  int rows;
  bool at_edge;             // one row of taps is in the padding
  bool wide, ties_to_even;  // of the outputs
};

// One channel's window, of which `Rows` rows are clear of the padding. Addresses are integers,
// since the last steps go past the ends. The `Usual` layer has bytes out, and ties up.
template <typename In, bool Usual, int Rows>
class Slider {
 public:
  EDGEDL_INLINE Slider(const Band& band, int channel)
      : wide_(!Usual && band.wide),
        ties_to_even_(!Usual && band.ties_to_even),
        step_(band.p.channels * sizeof(In)),
        output_step_(band.p.channels << wide_),
        low_(band.p.low),
        high_(band.p.high),
        shift_(band.channels[channel].shift),
        output_(band.output + (channel << wide_)) {
    bias_.start(band.channels[channel]);
    const int8_t* weights = band.weights + channel * 9;
    repeat<Rows * 3>([&](int i) EDGEDL_INLINE { weights_[i / 3][i % 3] = weights[i]; });
    repeat<Rows>([&](int row) EDGEDL_INLINE {
      inputs_[row] = band.input + channel * sizeof(In) + row * band.p.width * step_;
    });
  }

  // `inner` counts the outputs whose last tap is clear of the padding.
  EDGEDL_INLINE void slide_by_one(bool pad_left, int inner, bool pad_right) {
    NarrowSum next = bias_;
    if (!pad_left) load(), next = plus(bias_, 0);
    load();
    NarrowSum sum = plus(next, 1);
    next = plus(bias_, 0);
    const uintptr_t end = output_ + inner * output_step_;
    do {
      load();
      emit(plus(sum, 2));
      sum = plus(next, 1);
      next = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) emit(sum);
  }

  EDGEDL_INLINE void slide_by_two(bool pad_left, int inner, bool pad_right) {
    NarrowSum sum = bias_;
    if (!pad_left) load(), sum = plus(bias_, 0);
    const uintptr_t end = output_ + inner * output_step_;
    do {
      load();
      sum = plus(sum, 1);
      load();
      emit(plus(sum, 2));
      sum = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) load(), emit(plus(sum, 1));
  }

  EDGEDL_INLINE void skip(int columns) {
    repeat<Rows>([&](int row) EDGEDL_INLINE { inputs_[row] += columns * step_; });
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
    const int32_t value = shift_down<int32_t>(sum.value, shift_, ties_to_even_);
    put(reinterpret_cast<uint8_t*>(output_), bounded(value, low_, high_), wide_);
    pin(output_ += output_step_);
  }

  const bool wide_, ties_to_even_;
  const uintptr_t step_, output_step_;
  const int32_t low_, high_, shift_;
  uintptr_t output_, inputs_[Rows];
  NarrowSum bias_;
  int32_t weights_[Rows][3], column_[Rows];
};

template <typename In, bool Usual, int Rows, int Stride>
EDGEDL_INNER_LOOP void slide(const Band& band) {
  const Params& p = band.p;
  const int inner = p.x().inner_end();
  const bool pad_left = p.pad_left, pad_right = inner < p.out_width;
  const int loads = Stride == 1 ? inner + 2 - pad_left : 2 * inner + 1 - pad_left + pad_right;
  const int rest_of_row = p.stride_y * p.width - loads;
  for (int channel = 0; channel < p.channels; ++channel) {
    Slider<In, Usual, Rows> slider(band, channel);
    for (int rows = band.rows; rows != 0; --rows) {
      if (Stride == 1) slider.slide_by_one(pad_left, inner, pad_right);
      if (Stride == 2) slider.slide_by_two(pad_left, inner, pad_right);
      slider.skip(rest_of_row);
    }
  }
}

template <typename In, bool Usual>
void slide_band(const Band& band) {
  if (band.p.stride_x == 1) {
    return band.at_edge ? slide<In, Usual, 2, 1>(band) : slide<In, Usual, 3, 1>(band);
  }
  return band.at_edge ? slide<In, Usual, 2, 2>(band) : slide<In, Usual, 3, 2>(band);
}

// Some window is clear of the far padding, and no window has more than one tap in the padding.
inline bool is_plain_3(const Axis& axis) {
  return axis.taps == 3 && axis.dilation == 1 && axis.stride <= 2 && axis.pad <= 1 &&
         axis.inner_end() > 0 && axis.start(axis.outputs - 1) + 2 <= axis.inputs;
}

inline const char* check_3x3(const Layer& layer) {
  if (const char* problem = check_operands(layer, false)) return problem;
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(is_plain_3(p.y()) && is_plain_3(p.x()));
  EDGEDL_REQUIRE(layer.constant(channels_constant).type == Type::int32 && !has_extra(layer));
  return check_depthwise(layer);
}

inline const char* run_3x3(const Layer& layer, void (*loop)(const Band&)) {
  constexpr int band_pixels = 256;  // about how many to compute between calls of the hook
  const Params& p = layer.params<Params>();
  const Axis y = p.y();
  const View input = layer.input(), output = layer.output();
  const Block block = first_block(layer);
  const int inner = y.inner_end(), most_rows = band_pixels / p.out_width + 1;
  const size_t input_row = p.width * p.channels * size_of(input.type);
  const size_t output_row = p.out_width * p.channels * size_of(output.type);
  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < y.outputs;) {
      layer.keep_alive();
      const Taps taps(y, row);
      const bool at_edge = taps.count < 3;
      const Band band{p,
                      uintptr_t(input.data) + (image * y.inputs + taps.input) * input_row,
                      uintptr_t(output.data) + (image * y.outputs + row) * output_row,
                      reinterpret_cast<const int8_t*>(block.weights) + 3 * taps.first,
                      channels_of<NarrowSum>(block),
                      at_edge ? 1 : smaller(most_rows, inner - row),
                      at_edge,
                      output.type == Type::int16,
                      layer.rounding() == Rounding::half_even};
      loop(band);
      row += band.rows;
    }
  }
  return nullptr;
}

}  // namespace conv
}  // namespace detail
}  // namespace edgedl
