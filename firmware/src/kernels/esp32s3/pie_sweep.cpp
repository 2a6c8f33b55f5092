// The scalar twin of pie_sweep_loops.S, and what makes both safe.
#include "pie_sweep.hpp"

#include <type_traits>

#include "kernels/unroll.hpp"

namespace edgedl {
namespace detail {
namespace pie {
namespace {

int magnitude(int32_t count) { return count < 0 ? -count : count; }

// Where the parts of a record start.
struct Parts {
  int64_t terms, weights, bases;

  Parts(const Loop& loop, const Sweep& sweep)
      : terms(sizeof(Header) + (loop.kind == Kind::carried) * vector_bytes),
        weights(terms + int64_t{sweep.shape.terms} * vector_bytes),
        bases(weights) {
    for (const Run* run = sweep.runs; run->count; ++run) {
      bases += int64_t{magnitude(run->count)} * loop.weight_bytes();
    }
  }

  int64_t end(const Loop& loop, const Header& header) const {
    return loop.kind == Kind::highest ? sizeof header : bases + (header.steps + 2) * vector_bytes;
  }
};

// The 20 or 40 bits of a lane.
int64_t bias_of(const Header& header, int lane, int bits) {
  const int half = lane * bits / 160, first = lane * bits % 160;
  uint64_t bytes = 0;
  for (int index = (first + bits - 1) / 8; index >= first / 8; --index) {
    bytes = bytes << 8 | header.sums[index < 16 ? 16 * half + index : 16 + 4 * half + index];
  }
  return int64_t(bytes << (64 - bits - first % 8)) >> (64 - bits);
}

template <typename Lane>
class Block {
 public:
  Block(const Loop& loop, const Sweep& sweep, const Parts& parts, const Header& header)
      : loop_(loop),
        sweep_(sweep),
        terms_(lanes_at(&header, parts.terms)),
        weights_(lanes_at(&header, parts.weights)),
        bases_(lanes_at(&header, parts.bases)) {
    if (loop.kind == Kind::highest) return;
    const bool carried = loop.kind == Kind::carried;
    for (int lane = 0; lane < lanes; ++lane) {
      biases_[lane] = Sum(bias_of(header, lane, 20 * sizeof(Lane)));
      if (carried) biases_[lane] -= Sum(lanes_at(&header, sizeof header)[lane]) << 16;
      shifts_[lane] = -1;
      for (int step = 0; step <= header.steps; ++step) {
        if (!bases_[(step + 1) * lanes + lane]) continue;
        shifts_[lane] = int8_t(carried * header.early_shift + header.shift + step);
      }
    }
  }

  void compute(const uint8_t* x, const uint8_t* residual, uint8_t* y) const {
    int32_t results[lanes];
    loop_.kind == Kind::highest ? find_highest(x, results) : add_up(x, residual, results);
    const Vectors& vectors = *sweep_.vectors;
    const Lane *low = lanes_at(vectors.low, 0), *high = lanes_at(vectors.high, 0);
    for (int lane = 0; lane < lanes; ++lane) {
      const int32_t result = clamp<int32_t>(results[lane], low[lane], high[lane]);
      if (sweep_.shape.wide_output) {
        reinterpret_cast<int16_t*>(y)[lane] = int16_t(result);
      } else {
        y[lane] = uint8_t(result ^ vectors.flip[lane]);
      }
    }
  }

 private:
  static constexpr int lanes = vector_bytes / sizeof(Lane);
  // Unsigned, so that a forged image wraps around instead of overflowing.
  using Sum = typename std::conditional<sizeof(Lane) == 1, uint32_t, uint64_t>::type;
  using Total = typename std::make_signed<Sum>::type;

  static const Lane* lanes_at(const void* start, int64_t offset) {
    return reinterpret_cast<const Lane*>(static_cast<const uint8_t*>(start) + offset);
  }

  template <typename Body>
  void for_each_vector(const uint8_t* x, Body body) const {
    const int step = loop_.inputs ? vector_bytes : sweep_.shape.tap_step;
    for (const Run* run = sweep_.runs; run->count; ++run) {
      for (int i = 0; i < magnitude(run->count); ++i) body(lanes_at(x, run->offset + i * step));
    }
  }

  template <typename Weight>
  EDGEDL_INNER_LOOP static void add_products(Sum* sums, const Weight* weights, int32_t input) {
    repeat<lanes>([=](int lane) { sums[lane] += Sum(weights[lane] * input); });
  }

  static void add_pairwise(Sum* sums, const Lane* a, const Lane* b) {
    for (int lane = 0; lane < lanes; ++lane) sums[lane] += Sum(a[lane] * b[lane]);
  }

  void add_up(const uint8_t* x, const uint8_t* residual, int32_t* results) const {
    Sum sums[lanes];
    std::memcpy(sums, biases_, sizeof sums);
    for (int term = 0; term < sweep_.shape.terms; ++term) {
      add_pairwise(sums, terms_ + term * lanes, lanes_at(residual, 0));
    }
    const Lane* weights = weights_;
    for_each_vector(x, [&](const Lane* inputs) {
      if (loop_.inputs == 0) add_pairwise(sums, weights, inputs);
      for (int i = 0; i < loop_.inputs; ++i) {
        if (loop_.kind == Kind::packed) {
          add_products(sums, reinterpret_cast<const int8_t*>(weights) + i * lanes, inputs[i] * 256);
        } else {
          add_products(sums, weights + i * lanes, inputs[i]);
        }
      }
      weights = lanes_at(weights, loop_.weight_bytes());
    });
    for (int lane = 0; lane < lanes; ++lane) {
      const Total shifted = shifts_[lane] < 0 ? 0 : Total(sums[lane]) >> shifts_[lane];
      results[lane] = bases_[lane] + saturate<Lane>(shifted);
    }
  }

  void find_highest(const uint8_t* x, int32_t* results) const {
    for (int lane = 0; lane < lanes; ++lane) results[lane] = INT32_MIN;
    for_each_vector(x, [&](const Lane* inputs) {
      for (int lane = 0; lane < lanes; ++lane) {
        if (inputs[lane] > results[lane]) results[lane] = inputs[lane];
      }
    });
  }

  const Loop& loop_;
  const Sweep& sweep_;
  const Lane *terms_, *weights_, *bases_;
  Sum biases_[lanes];
  int8_t shifts_[lanes];  // -1 for a lane that is only its base
};

template <typename Lane>
void sweep_lanes(const Loop& loop, const Sweep& sweep) {
  const Shape& shape = sweep.shape;
  const Parts parts(loop, sweep);
  const int widening = sizeof(Lane) >> shape.wide_output;  // from an output to a lane
  const uint8_t* record = sweep.records;
  for (int index = 0; index < shape.blocks; ++index) {
    const Header& header = *reinterpret_cast<const Header*>(record);
    const Block<Lane> block(loop, sweep, parts, header);
    int at = index * vector_bytes / widening;
    for (int row = 0; row < sweep.rows; ++row) {
      const uint8_t* x = sweep.x + header.x_offset + row * shape.row_step;
      for (int column = 0; column < shape.columns; ++column, at += shape.y_step) {
        const uint8_t* residual = shape.terms ? sweep.residual + at * widening : nullptr;
        block.compute(x + column * shape.column_step, residual, sweep.y + at);
      }
    }
    record += parts.end(loop, header);
  }
}

// Whether the runs are as the loop's assembly takes for granted.
bool suits(const Loop& loop, const Run* runs, int count) {
  if (count < 1 || runs[0].count < 1 || runs[count].count != 0) return false;
  if (loop.kind == Kind::run && (count != 1 || runs[0].offset != 0)) return false;
  if (loop.kind == Kind::depthwise_3x3 && count != 3) return false;
  for (int index = 0; index < count; ++index) {
    const Run& run = runs[index];
    const int lowest = loop.kind == Kind::carried ? -max_elements : 1;
    if (run.offset < 0 || run.count < lowest || run.count > max_elements || !run.count)
      return false;
    if (loop.kind == Kind::gather && run.count != 1) return false;
    const bool is_row = run.count == 3 && run.offset == int64_t{index} * runs[1].offset;
    if (loop.kind == Kind::depthwise_3x3 && !is_row) return false;
  }
  return true;
}

}  // namespace

void sweep_twin(const Loop& loop, const Sweep& sweep) {
  (loop.lane_bytes == 1 ? sweep_lanes<int8_t> : sweep_lanes<int16_t>)(loop, sweep);
}

// The loops read one vector ahead, in the records and in the inputs.
int64_t reach_of(const Loop& loop, const Sweep& sweep, size_t record_bytes) {
  const Shape& shape = sweep.shape;
  if (!suits(loop, sweep.runs, sweep.run_count)) return -1;
  if (shape.wide_output >= loop.lane_bytes || (shape.terms && loop.kind == Kind::highest))
    return -1;

  uint32_t all_offsets = shape.column_step | shape.row_step | shape.tap_step;
  int64_t window = 0;
  for (const Run* run = sweep.runs; run->count; ++run) {
    const int64_t step = loop.inputs ? vector_bytes : shape.tap_step;
    const int64_t end = run->offset + (magnitude(run->count) - 1) * step + 2 * vector_bytes;
    if (end > window) window = end;
    all_offsets |= run->offset;
  }

  const Parts parts(loop, sweep);
  const int64_t room = int64_t(record_bytes) - vector_bytes;
  int64_t at = 0;
  uint32_t furthest = 0;
  for (int block = 0; block < shape.blocks; ++block) {
    if (at + int64_t{sizeof(Header)} > room) return -1;
    const Header& header = *reinterpret_cast<const Header*>(sweep.records + at);
    if (header.early_shift + header.shift + header.steps >= 32 * loop.lane_bytes) return -1;
    if (header.x_offset > furthest) furthest = header.x_offset;
    all_offsets |= header.x_offset;
    at += parts.end(loop, header);
  }
  const int grain = loop.kind == Kind::gather ? loop.lane_bytes : vector_bytes;
  if (at > room || all_offsets & (grain - 1)) return -1;
  return int64_t{sweep.rows - 1} * shape.row_step + int64_t{shape.columns - 1} * shape.column_step +
         furthest + window;
}

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
