// An LSTM's, a GRU's or a plain RNN's steps through a sequence. edgedl/ops/recurrent.py explains.
#include "recurrent.hpp"

#include "carry.hpp"

namespace edgedl {
namespace detail {
namespace {

enum Cell { rnn, lstm, gru, gru_reset_first };
enum Constant { weights_at, scales_at, bias_at, table_at, constant_count };

constexpr int fraction_bits = 16;
constexpr int32_t one = 1 << fraction_bits;
constexpr int32_t limit = (1 << 30) - 1;
constexpr int segments = 256, segment_bits = 11;
constexpr int max_units = 4096;
constexpr int scratch_per_unit = sizeof(int32_t) + 3 * sizeof(int16_t);

struct Params {
  int32_t cell;
  int32_t relu;
  int32_t reverse;
  int32_t clip;
  int32_t spare_bits;  // the fraction bits that a stored h lacks
  int32_t shift;       // from a scaled sum of products
};

int pitch_of(const Layer& layer, int grain) {
  return (layer.output().shape[2] + grain - 1) / grain * grain;
}

int32_t bounded(int64_t value) {
  return static_cast<int32_t>(clamp<int64_t>(value, -limit, limit));
}

int32_t bounded_sum(int32_t a, int32_t b) { return clamp<int32_t>(a + b, -limit, limit); }

// `gate` is from 0 to one.
int32_t times(int32_t gate, int32_t value) {
  return static_cast<int32_t>((int64_t{gate} * value + one / 2) >> fraction_bits);
}

// Element `index`, with 16 fraction bits.
int32_t fine(const View& view, int index) {
  const int lift = fraction_bits + view.exponent;
  const bool fits_32_bits = is_quantized(view.type) && lift >= 0 && lift <= 14;
  if (fits_32_bits) return load(view, index) * (1 << lift);
  return bounded(shift_round(load_carried(view, index), -lift, Rounding::half_up));
}

int64_t dot_int8(const void* row, const int16_t* h, int count) {
  const int8_t* weights = static_cast<const int8_t*>(row);
  constexpr int fits_int32 = 256;
  int64_t total = 0;
  for (; count > 0; count -= fits_int32) {
    int32_t sum = 0;
    int left = count < fits_int32 ? count : fits_int32;
    for (; left >= 4; left -= 4, weights += 4, h += 4) {
      sum += weights[0] * h[0] + weights[1] * h[1] + weights[2] * h[2] + weights[3] * h[3];
    }
    for (; left > 0; --left) sum += *weights++ * *h++;
    total += sum;
  }
  return total;
}

int64_t dot_int16(const void* row, const int16_t* h, int count) {
  const int16_t* weights = static_cast<const int16_t*>(row);
  int64_t total = 0;
  for (int i = 0; i < count; ++i) total += int32_t{weights[i]} * h[i];
  return total;
}

class Recurrence {
 public:
  Recurrence(const Layer& layer, int pitch, Dot* dot)
      : layer_(layer),
        p_(layer.params<Params>()),
        x_(layer.input()),
        y_(layer.output()),
        weights_(layer.constant(weights_at)),
        scales_(layer.constant(scales_at).as<int16_t>()),
        bias_(layer.constant(bias_at).as<int32_t>()),
        table_(layer.constant(table_at).as<int32_t>()),
        dot_(dot),
        units_(y_.shape[2]),
        pitch_(pitch),
        row_bytes_(pitch * size_of(weights_.type)),
        c_(static_cast<int32_t*>(layer.scratch())),
        h_(reinterpret_cast<int16_t*>(c_ + pitch)),
        next_(h_ + pitch),
        reset_(next_ + pitch) {}

  void run_sequence(int sequence) {
    const int time = y_.shape[1], first = sequence * units_, inputs = layer_.input_count();
    for (int unit = 0; unit < units_; ++unit) {
      h_[unit] = inputs > 1 ? kept(fine(layer_.input(1), first + unit)) : 0;
      c_[unit] = inputs > 2 ? fine(layer_.input(2), first + unit) : 0;
    }
    for (int count = 0; count < time; ++count) {
      step(sequence * time + (p_.reverse ? time - 1 - count : count));
      layer_.keep_alive();
    }
    for (int unit = 0; inputs > 2 && unit < units_; ++unit) {
      put(layer_.output(1), first + unit, c_[unit]);
    }
  }

 private:
  void step(int position) {
    given_ = position * (x_.size / y_.size) * units_;
    for (int unit = 0; p_.cell == gru_reset_first && unit < units_; ++unit) {
      reset_[unit] = kept(times(sigmoid(sum(1, unit)), widened(h_[unit])));
    }
    for (int unit = 0; unit < units_; ++unit) {
      const int32_t h = p_.cell == rnn    ? activate(sum(0, unit))
                        : p_.cell == lstm ? lstm_unit(unit)
                                          : gru_unit(unit);
      next_[unit] = kept(h);
      put(y_, position * units_ + unit, widened(next_[unit]));
    }
    std::memcpy(h_, next_, units_ * sizeof *h_);
  }

  int32_t lstm_unit(int unit) {
    const int32_t stays = times(sigmoid(sum(1, unit)), c_[unit]);
    const int32_t enters = times(sigmoid(sum(0, unit)), activate(sum(2, unit)));
    c_[unit] = clamp<int32_t>(stays + enters, -p_.clip, p_.clip);
    return times(sigmoid(sum(3, unit)), activate(c_[unit]));
  }

  int32_t gru_unit(int unit) const {
    const int row = 2 * units_ + unit;
    const int32_t recalled =
        p_.cell == gru ? times(sigmoid(sum(1, unit)), products(row, h_)) : products(row, reset_);
    const int32_t fresh = activate(bounded_sum(fine(x_, given_ + row), recalled));
    return fresh + times(sigmoid(sum(0, unit)), widened(h_[unit]) - fresh);
  }

  int32_t sum(int gate, int unit) const {
    const int row = gate * units_ + unit;
    return bounded_sum(fine(x_, given_ + row), products(row, h_));
  }

  int32_t products(int row, const int16_t* h) const {
    const int64_t total =
        dot_(static_cast<const char*>(weights_.data) + row * row_bytes_, h, pitch_);
    return bounded(shift_round(total * scales_[row], p_.shift, Rounding::half_up) + bias_[row]);
  }

  int32_t tanh(int32_t value) const {
    const int32_t size = clamp<int32_t>(value < 0 ? -value : value, 0, 8 * one - 1);
    const int32_t* ends = table_ + (size >> segment_bits);
    const int32_t part = size & ((1 << segment_bits) - 1), half = 1 << (segment_bits - 1);
    const int32_t result = ends[0] + (((ends[1] - ends[0]) * part + half) >> segment_bits);
    return value < 0 ? -result : result;
  }

  int32_t sigmoid(int32_t value) const { return (one + tanh(value >> 1) + 1) >> 1; }
  int32_t activate(int32_t value) const { return !p_.relu ? tanh(value) : value < 0 ? 0 : value; }
  int32_t widened(int16_t h) const { return h * (1 << p_.spare_bits); }

  int16_t kept(int32_t h) const {
    const int32_t rounded = (h + (1 << (p_.spare_bits - 1))) >> p_.spare_bits;
    return static_cast<int16_t>(clamp<int32_t>(rounded, -32767, 32767));
  }

  void put(const View& to, int index, int32_t value) const {
    store_carried(to, index, shift_round(value, fraction_bits + to.exponent, layer_.rounding()));
  }

  const Layer& layer_;
  const Params p_;
  const View x_, y_, weights_;
  const int16_t* const scales_;
  const int32_t* const bias_;
  const int32_t* const table_;
  Dot* const dot_;
  const int units_, pitch_, row_bytes_;
  int32_t* const c_;
  int16_t* const h_;
  int16_t* const next_;
  int16_t* const reset_;
  int given_ = 0;  // where this step's part of the input starts
};

const char* check(const Layer& layer) { return check_recurrent(layer, 1); }

const char* run(const Layer& layer) {
  run_recurrent(layer, 1, portable_dot(layer.constant(weights_at).type));
  return nullptr;
}

}  // namespace

Dot* portable_dot(Type weights) { return weights == Type::int8 ? dot_int8 : dot_int16; }

const char* check_recurrent(const Layer& layer, int grain) {
  const int inputs = layer.input_count(), outputs = inputs == 3 ? 2 : 1;
  EDGEDL_REQUIRE(inputs >= 1 && inputs <= 3);
  EDGEDL_REQUIRE(layer.takes(inputs, outputs, constant_count, sizeof(Params)));
  const Params& p = layer.params<Params>();
  EDGEDL_REQUIRE(p.cell >= rnn && p.cell <= gru_reset_first && p.clip >= 0 && p.clip <= limit);
  EDGEDL_REQUIRE(p.spare_bits >= 1 && p.spare_bits <= 15 && p.shift > -1024 && p.shift < 1024);
  const View x = layer.input(), y = layer.output();
  EDGEDL_REQUIRE(y.rank == 3 && y.shape[2] <= max_units);
  const int units = y.shape[2], gates = p.cell == rnn ? 1 : p.cell == lstm ? 4 : 3;
  const int pitch = pitch_of(layer, grain);
  for (int index = 0; index < inputs + outputs; ++index) {
    const View operand = layer.operand(index);
    const bool is_c = inputs == 3 && (index == 2 || index == 4);
    EDGEDL_REQUIRE(is_c ? can_carry(operand.type) : is_quantized(operand.type));
    EDGEDL_REQUIRE(index == 0 || index == inputs || operand.size == y.shape[0] * units);
  }
  const View weights = layer.constant(weights_at), scales = layer.constant(scales_at);
  const View bias = layer.constant(bias_at), table = layer.constant(table_at);
  EDGEDL_REQUIRE(weights.type == Type::int8 || weights.type == Type::int16);
  EDGEDL_REQUIRE(x.size == gates * y.size && weights.size == gates * units * pitch);
  EDGEDL_REQUIRE(scales.type == Type::int16 && scales.size == gates * units);
  EDGEDL_REQUIRE(bias.type == Type::int32 && bias.size == gates * units);
  EDGEDL_REQUIRE(table.type == Type::int32 && table.size == segments + 1);
  for (int i = 0; i < table.size; ++i) {
    EDGEDL_REQUIRE(table.as<int32_t>()[i] >= 0 && table.as<int32_t>()[i] <= one);
  }
  EDGEDL_REQUIRE(layer.scratch_bytes() >= static_cast<size_t>(pitch) * scratch_per_unit);
  return nullptr;
}

void run_recurrent(const Layer& layer, int grain, Dot* dot) {
  Recurrence recurrence(layer, pitch_of(layer, grain), dot);
  for (int sequence = 0; sequence < layer.output().shape[0]; ++sequence) {
    recurrence.run_sequence(sequence);
  }
}

extern const Kernel recurrent_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
