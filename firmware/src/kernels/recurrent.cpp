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

EDGEDL_INLINE inline int32_t limited(int32_t value) {
  if (EDGEDL_UNLIKELY(static_cast<uint32_t>(value) + limit > 2u * limit))
    pin(value = value < 0 ? -limit : limit);
  return value;
}

// `gate` is from 0 to one.
int32_t times(int32_t gate, int32_t value) {
  return static_cast<int32_t>((int64_t{gate} * value + one / 2) >> fraction_bits);
}

// Gives a view's elements with 16 fraction bits.
struct Reader {
  View view;
  Shifter shifted;

  explicit Reader(const View& from)
      : view(from), shifted(-fraction_bits - from.exponent, Rounding::half_up) {}
  EDGEDL_INLINE int32_t operator[](int index) const {
    return limited(shifted(load_carried(view, index)));
  }
};

// The reverse.
struct Writer {
  View view;
  Shifter shifted;

  Writer(const View& to, Rounding rounding)
      : view(to), shifted(fraction_bits + to.exponent, rounding) {}
  EDGEDL_INLINE void put(int index, int32_t value) const {
    store_carried(view, index, shifted(value));
  }
};

// Some neighbouring units, which take each stage of a step together.
struct Block {
  static constexpr int most = 16;
  int first, count;
};

class Recurrence {
 public:
  Recurrence(const Layer& layer, int pitch, Dots* dots)
      : layer_(layer),
        p_(layer.params<Params>()),
        x_(layer.input()),
        y_(layer.output(), layer.rounding()),
        weights_(layer.constant(weights_at)),
        scales_(layer.constant(scales_at).as<int16_t>()),
        bias_(layer.constant(bias_at).as<int32_t>()),
        table_(layer.constant(table_at).as<int32_t>()),
        dots_(dots),
        units_(y_.view.shape[2]),
        pitch_(pitch),
        row_bytes_(pitch * size_of(weights_.type)),
        c_(static_cast<int32_t*>(layer.scratch())),
        h_(reinterpret_cast<int16_t*>(c_ + pitch)),
        next_(h_ + pitch),
        reset_(next_ + pitch) {}

  void run_sequence(int sequence) {
    const int time = y_.view.shape[1], first = sequence * units_, inputs = layer_.input_count();
    const Reader first_h(layer_.input(inputs > 1)), first_c(layer_.input(inputs - 1));
    for (int unit = 0; unit < units_; ++unit) {
      h_[unit] = inputs > 1 ? kept(first_h[first + unit]) : 0;
      c_[unit] = inputs > 2 ? first_c[first + unit] : 0;
    }
    for (int count = 0; count < time; ++count) {
      step(sequence * time + (p_.reverse ? time - 1 - count : count));
      layer_.keep_alive();
    }
    if (inputs <= 2) return;
    const Writer last_c(layer_.output(1), layer_.rounding());
    for (int unit = 0; unit < units_; ++unit) last_c.put(first + unit, c_[unit]);
  }

 private:
  using Values = int32_t[Block::most];

  template <typename Body>
  void for_each_block(Body body) const {
    for (int first = 0; first < units_; first += Block::most)
      body(Block{first, smaller(units_ - first, Block::most)});
  }

  void step(int position) {
    given_ = position * (x_.view.size / y_.view.size) * units_;
    if (p_.cell == gru_reset_first) {
      for_each_block([&](Block block) {
        Values r;
        gate(1, block, r);
        for (int i = 0; i < block.count; ++i)
          reset_[block.first + i] = kept(times(r[i], widened(h_[block.first + i])));
      });
    }
    for_each_block([&](Block block) {
      Values h;
      p_.cell == rnn    ? candidates(0, block, h)
      : p_.cell == lstm ? lstm_units(block, h)
                        : gru_units(block, h);
      finish(block, h, position * units_);
    });
    std::memcpy(h_, next_, units_ * sizeof *h_);
  }

  EDGEDL_INNER_LOOP void finish(Block block, const Values& h, int row_start) const {
    const Writer y = y_;  // a copy, which no store can change
    for (int i = 0, unit = block.first; i < block.count; ++i, ++unit)
      y.put(row_start + unit, widened(next_[unit] = kept(h[i])));
  }

  void lstm_units(Block block, Values& h) const {
    Values in, forget, fresh;
    gate(0, block, in), gate(1, block, forget), candidates(2, block, fresh);
    int32_t* const c = c_ + block.first;
    for (int i = 0; i < block.count; ++i) {
      fresh[i] = c[i] =
          clamp<int32_t>(times(forget[i], c[i]) + times(in[i], fresh[i]), -p_.clip, p_.clip);
    }
    activate(fresh, block.count);
    gate(3, block, h);
    for (int i = 0; i < block.count; ++i) h[i] = times(h[i], fresh[i]);
  }

  void gru_units(Block block, Values& h) const {
    Values share;
    products(2, block, p_.cell == gru ? h_ : reset_, h);
    if (p_.cell == gru) {
      gate(1, block, share);
      for (int i = 0; i < block.count; ++i) h[i] = times(share[i], h[i]);
    }
    add_given(2, block, h);
    activate(h, block.count);
    gate(0, block, share);
    for (int i = 0; i < block.count; ++i)
      h[i] += times(share[i], widened(h_[block.first + i]) - h[i]);
  }

  void gate(int number, Block block, Values& values) const {
    products(number, block, h_, values);
    add_given(number, block, values);
    for (int i = 0; i < block.count; ++i) values[i] = (one + tanh(values[i] >> 1) + 1) >> 1;
  }

  void candidates(int number, Block block, Values& values) const {
    products(number, block, h_, values);
    add_given(number, block, values);
    activate(values, block.count);
  }

  EDGEDL_INNER_LOOP void products(int gate, Block block, const int16_t* h, Values& values) const {
    const int row = gate * units_ + block.first;
    int64_t sums[Block::most];
    dots_(static_cast<const char*>(weights_.data) + row * row_bytes_, block.count, h, pitch_, sums);
    const Shifter shifted(p_.shift, Rounding::half_up);
    const int16_t* const scales = scales_ + row;
    const int32_t* const bias = bias_ + row;
    for (int i = 0; i < block.count; ++i) {
      const int64_t scaled = sums[i] * scales[i];
      const int32_t part = shifted(scaled);
      // A large bias can bring back what has saturated.
      const bool is_plain = !EDGEDL_UNLIKELY(uint32_t(part) + limit > 2u * limit ||
                                             uint32_t(bias[i]) + limit > 2u * limit);
      values[i] = limited(is_plain ? part + bias[i] : exactly(scaled, bias[i]));
    }
  }

  EDGEDL_OUT_OF_LINE int32_t exactly(int64_t scaled, int32_t bias) const {
    return saturate<int32_t>(shift_round(scaled, p_.shift, Rounding::half_up) + bias);
  }

  EDGEDL_INNER_LOOP void add_given(int gate, Block block, Values& values) const {
    const Reader x = x_;  // a copy, which no store can change
    const int first = given_ + gate * units_ + block.first;
    for (int i = 0; i < block.count; ++i) values[i] = limited(values[i] + x[first + i]);
  }

  void activate(Values& values, int count) const {
    for (int i = 0; i < count; ++i)
      values[i] = !p_.relu ? tanh(values[i]) : values[i] < 0 ? 0 : values[i];
  }

  int32_t tanh(int32_t value) const {
    int32_t size = value < 0 ? -value : value;
    if (EDGEDL_UNLIKELY(size >= 8 * one)) pin(size = 8 * one - 1);
    const int32_t* ends = table_ + (size >> segment_bits);
    const int32_t part = size & ((1 << segment_bits) - 1), half = 1 << (segment_bits - 1);
    const int32_t result = ends[0] + (((ends[1] - ends[0]) * part + half) >> segment_bits);
    return value < 0 ? -result : result;
  }

  int32_t widened(int16_t h) const { return h * (1 << p_.spare_bits); }

  int16_t kept(int32_t h) const {
    const int32_t rounded = (h + (1 << (p_.spare_bits - 1))) >> p_.spare_bits;
    return static_cast<int16_t>(clamp<int32_t>(rounded, -32767, 32767));
  }

  const Layer& layer_;
  const Params p_;
  const Reader x_;
  const Writer y_;
  const View weights_;
  const int16_t* const scales_;
  const int32_t* const bias_;
  const int32_t* const table_;
  Dots* const dots_;
  const int units_, pitch_, row_bytes_;
  int32_t* const c_;
  int16_t* const h_;
  int16_t* const next_;
  int16_t* const reset_;
  int given_ = 0;  // where this step's part of the input starts
};

const char* check(const Layer& layer) { return check_recurrent(layer, 1); }

const char* run(const Layer& layer) {
  run_recurrent(layer, 1, portable_dots(layer.constant(weights_at).type));
  return nullptr;
}

}  // namespace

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

void run_recurrent(const Layer& layer, int grain, Dots* dots) {
  Recurrence recurrence(layer, pitch_of(layer, grain), dots);
  for (int sequence = 0; sequence < layer.output().shape[0]; ++sequence) {
    recurrence.run_sequence(sequence);
  }
}

extern const Kernel recurrent_kernel{check, run};

}  // namespace detail
}  // namespace edgedl
