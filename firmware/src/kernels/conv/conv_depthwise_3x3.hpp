// A 3x3 depthwise convolution, one channel at a time. Its weights stay in registers while it slides
// along the rows, and it reads each input column once for a row.
// Weights: [output channel, y tap, x tap], as int16 for 64-bit sums. No scratch.
#pragma once

#include "conv_output.hpp"

namespace edgedl {
namespace detail {
namespace conv {

template <typename Sum>
using WeightFor =
    typename std::conditional<sizeof(typename Sum::Total) == 8, int16_t, int8_t>::type;

// Output rows whose windows have the same taps clear of the padding.
struct Band {
  const Params& p;
  uintptr_t input;  // under the first of those taps
  uintptr_t output;
  Block block;
  const void* fill;  // null for zeros
  int first_tap;     // row
  int rows;
  bool at_edge;             // one row of taps is in the padding
  bool wide, ties_to_even;  // of the outputs
};

// One channel's window, of which `Rows` rows are clear of the padding. Addresses are integers,
// since the last steps go past the ends. The `Usual` layer has bytes out, ties up, padding of zeros
// and no multiplier.
template <typename In, typename Sum, bool Usual, int Rows>
class Slider {
  using Weight = WeightFor<Sum>;

 public:
  EDGEDL_INLINE Slider(const Band& band, int channel)
      : wide_(!Usual && band.wide),
        ties_to_even_(!Usual && band.ties_to_even),
        step_(band.p.channels * sizeof(In)),
        output_step_((Usual ? band.p.channels : band.p.out_channels) << wide_),
        low_(band.p.low),
        high_(band.p.high),
        shift_(channels_of<Sum>(band.block)[channel].shift),
        output_(band.output + (channel << wide_)) {
    const int source = Usual ? channel : channel / (band.p.out_channels / band.p.channels);
    const Weight* const window = reinterpret_cast<const Weight*>(band.block.weights) + channel * 9;
    const Weight* const weights = window + 3 * band.first_tap;
    bias_.start(channels_of<Sum>(band.block)[channel]);
    if (!Usual && band.fill) {
      fill_ = static_cast<const In*>(band.fill)[source];
      const Weight* const in_padding = band.first_tap ? window : window + 6;
      repeat<9 - 3 * Rows>([&](int tap) EDGEDL_INLINE { bias_.add(fill_ * in_padding[tap]); });
    }
    repeat<Rows * 3>([&](int i) EDGEDL_INLINE { weights_[i / 3][i % 3] = weights[i]; });
    repeat<Rows>([&](int row) EDGEDL_INLINE {
      inputs_[row] = band.input + source * sizeof(In) + row * band.p.width * step_;
    });
  }

  // `inner` counts the outputs whose last tap is clear of the padding.
  EDGEDL_INLINE void slide_by_one(bool pad_left, int inner, bool pad_right) {
    Sum next = first_column(pad_left);
    load();
    Sum sum = plus(next, 1);
    next = plus(bias_, 0);
    const uintptr_t end = output_ + inner * output_step_;
    do {
      load();
      emit(plus(sum, 2));
      sum = plus(next, 1);
      next = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) emit(plus_padding(sum, 2));
  }

  EDGEDL_INLINE void slide_by_two(bool pad_left, int inner, bool pad_right) {
    Sum sum = first_column(pad_left);
    const uintptr_t end = output_ + inner * output_step_;
    do {
      load();
      sum = plus(sum, 1);
      load();
      emit(plus(sum, 2));
      sum = plus(bias_, 0);
    } while (output_ != end);
    if (pad_right) load(), emit(plus_padding(plus(sum, 1), 2));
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
  EDGEDL_INLINE Sum plus(Sum sum, int tap) const {
    constexpr int together = Sum::products_at_once;
    const auto product = [&](int row) EDGEDL_INLINE { return column_[row] * weights_[row][tap]; };
    sum.add(sum_of<together>(product));
    repeat<Rows - together>([&](int row) EDGEDL_INLINE { sum.add(product(together + row)); });
    return sum;
  }

  EDGEDL_INLINE Sum plus_padding(Sum sum, int tap) {
    if (fill_ == 0) return sum;
    repeat<Rows>([&](int row) EDGEDL_INLINE { column_[row] = fill_; });
    return plus(sum, tap);
  }

  EDGEDL_INLINE Sum first_column(bool is_padding) {
    if (is_padding) return plus_padding(bias_, 0);
    load();
    return plus(bias_, 0);
  }

  EDGEDL_INLINE int32_t rounded(NarrowSum sum) const {
    return shift_down<int32_t>(sum.value, shift_, ties_to_even_);
  }
  EDGEDL_INLINE int32_t rounded(WideSum sum) const { return sum.shifted(shift_); }

  EDGEDL_INLINE void emit(Sum sum) {
    put(reinterpret_cast<uint8_t*>(output_), bounded(rounded(sum), low_, high_), wide_);
    pin(output_ += output_step_);
  }

  const bool wide_, ties_to_even_;
  const uintptr_t step_, output_step_;
  const int32_t low_, high_, shift_;
  uintptr_t output_, inputs_[Rows];
  Sum bias_;
  int32_t fill_ = 0, weights_[Rows][3], column_[Rows];
};

template <typename In, typename Sum, bool Usual, int Rows, int Stride>
EDGEDL_INNER_LOOP void slide(const Band& band) {
  const Params& p = band.p;
  const int inner = p.x().inner_end();
  const bool pad_left = p.pad_left, pad_right = inner < p.out_width;
  const int loads = Stride == 1 ? inner + 2 - pad_left : 2 * inner + 1 - pad_left + pad_right;
  const int rest_of_row = p.stride_y * p.width - loads;
  for (int channel = 0; channel < p.out_channels; ++channel) {
    Slider<In, Sum, Usual, Rows> slider(band, channel);
    for (int rows = band.rows; rows != 0; --rows) {
      if (Stride == 1) slider.slide_by_one(pad_left, inner, pad_right);
      if (Stride == 2) slider.slide_by_two(pad_left, inner, pad_right);
      slider.skip(rest_of_row);
    }
  }
}

template <typename In, typename Sum, bool Usual>
void slide_band(const Band& band) {
  if (band.p.stride_x == 1) {
    return band.at_edge ? slide<In, Sum, Usual, 2, 1>(band) : slide<In, Sum, Usual, 3, 1>(band);
  }
  return band.at_edge ? slide<In, Sum, Usual, 2, 2>(band) : slide<In, Sum, Usual, 3, 2>(band);
}

// Some window is clear of the far padding, and no window has more than one tap in the padding.
inline bool is_plain_3(const Axis& axis) {
  return axis.taps == 3 && axis.dilation == 1 && axis.stride <= 2 && axis.pad <= 1 &&
         axis.inner_end() > 0 && axis.start(axis.outputs - 1) + 2 <= axis.inputs;
}

template <typename Sum>
const char* check_3x3(const Layer& layer) {
  EDGEDL_TRY(check_operands(layer, false));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(p.groups == p.channels && is_plain_3(p.y()) && is_plain_3(p.x()));
  EDGEDL_REQUIRE(layer.constant(weights_constant).type == type_of<WeightFor<Sum>>() &&
                 layer.constant(channels_constant).type == type_of<typename Sum::Total>());
  return check_fill(layer);
}

inline const char* run_3x3(const Layer& layer, void (*loop)(const Band&)) {
  constexpr int band_pixels = 256;  // about how many to compute between calls of the hook
  const Params& p = layer.params<Params>();
  const Axis y = p.y();
  const View input = layer.input(), output = layer.output();
  const Block block = first_block(layer);
  const int inner = y.inner_end(), most_rows = band_pixels / p.out_width + 1;
  const size_t input_row = p.width * p.channels * size_of(input.type);
  const size_t output_row = p.out_width * p.out_channels * size_of(output.type);
  for (int image = 0; image < p.batch; ++image) {
    for (int row = 0; row < y.outputs;) {
      layer.keep_alive();
      const Taps taps(y, row);
      const bool at_edge = taps.count < 3;
      const Band band{p,
                      uintptr_t(input.data) + (image * y.inputs + taps.input) * input_row,
                      uintptr_t(output.data) + (image * y.outputs + row) * output_row,
                      block,
                      has_extra(layer) ? layer.constant(extra_constant).data : nullptr,
                      taps.first,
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
