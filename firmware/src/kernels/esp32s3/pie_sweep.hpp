// The inner loops of windowed layers. One call sweeps a band of staged rows, block by block.
//
// A block is the output channels of one vector: 16 with 20-bit sums if the lanes are int8 (narrow),
// and 8 with 40-bit sums if they are int16 (wide). Its record is read from start to end for each
// pixel:
//
//   a Header, which has the biases
//   if the loop is `carried`, minus the biases' upper bits
//   `terms` vectors, which add up to the residual's factor in each lane
//   the weights, in the order of the runs
//   what to add to each lane after its shift
//   for each shift from the header's on, a mask of the lanes that have it
#pragma once

#include "pie_copy.hpp"

namespace edgedl {
namespace detail {
namespace pie {

struct Header {
  uint8_t sums[40];     // QACC as it is loaded: 16 bytes of each half, then 4 more of each
  uint8_t shift;        // of the first mask
  uint8_t steps;        // how many masks follow it
  uint8_t early_shift;  // of a carried sum, before its upper bits return and `shift` applies
  uint8_t carries;      // they return in this many products with 128
  uint32_t x_offset;    // bytes from a window's start to the block's inputs
};

// Inputs of a window that follow each other. A count of 0 ends the list. A negative one stands for
// its magnitude, and tells a carried loop to make room in the sums first.
struct Run {
  int32_t offset;  // bytes
  int32_t count;   // vectors
};

struct Vectors {
  uint8_t zeros[4][vector_bytes];
  uint8_t low[vector_bytes], high[vector_bytes];  // the output's bounds
  uint8_t flip[vector_bytes];                     // 128, to make uint8 of a narrow lane
  int8_t lowest[vector_bytes];                    // -128
  uint8_t kept_bits[2 * vector_bytes];            // the low 16 of every 20
};

// Steps are in bytes.
struct Shape {
  int32_t blocks;
  int32_t columns, column_step, row_step;  // of the windows
  int32_t y_step;                          // from one output pixel to the next
  int32_t tap_step;                        // within a run of a depthwise window
  int32_t terms;                           // 0 without a residual
  int32_t wide_output;
};

struct Sweep {
  Shape shape;
  int32_t rows, run_count;
  const uint8_t* records;
  const Run* runs;
  const Vectors* vectors;
  const uint8_t* x;
  uint8_t* y;
  const uint8_t* residual;  // laid out as y is, in lanes
};

enum class Kind : uint8_t {
  run,            // each lane multiplies every input of one aligned run
  runs,           // the same, for any number of runs
  carried,        // the same, and the sums' upper bits move aside before they could saturate
  packed,         // the same as `runs`, with int8 weights that stand for 256 times as much
  gather,         // each run is the first `inputs` of a vector at any address
  depthwise,      // each lane multiplies its own inputs
  depthwise_3x3,  // the same, for three evenly spaced runs of three
  highest,        // each lane keeps its highest input, and a record is only its header
};

struct Loop {
  Kind kind;
  uint8_t lane_bytes;
  uint8_t inputs;  // of each vector, each with a weight for every lane. 0 if lanes have their own
  void (*routine)(const Sweep* sweep);

  int weight_bytes() const {  // for each vector of inputs
    if (kind == Kind::highest) return 0;
    return inputs == 0 ? vector_bytes : inputs * vector_bytes / (kind == Kind::packed ? 2 : 1);
  }
};

void sweep_twin(const Loop& loop, const Sweep& sweep);

// The bytes from `x` on that the sweep reads, or -1 if it is unsound. Only its sizes, its runs and
// its records have to be set.
int64_t reach_of(const Loop& loop, const Sweep& sweep, size_t record_bytes);

PIE_FIELD(Sweep, shape.blocks, SWEEP_BLOCKS);
PIE_FIELD(Sweep, shape.columns, SWEEP_COLUMNS);
PIE_FIELD(Sweep, shape.column_step, SWEEP_COLUMN_STEP);
PIE_FIELD(Sweep, shape.row_step, SWEEP_ROW_STEP);
PIE_FIELD(Sweep, shape.y_step, SWEEP_Y_STEP);
PIE_FIELD(Sweep, shape.tap_step, SWEEP_TAP_STEP);
PIE_FIELD(Sweep, shape.terms, SWEEP_TERMS);
PIE_FIELD(Sweep, shape.wide_output, SWEEP_WIDE_OUTPUT);
PIE_FIELD(Sweep, rows, SWEEP_ROWS);
PIE_FIELD(Sweep, run_count, SWEEP_RUN_COUNT);
PIE_FIELD(Sweep, records, SWEEP_RECORDS);
PIE_FIELD(Sweep, runs, SWEEP_RUNS);
PIE_FIELD(Sweep, vectors, SWEEP_VECTORS);
PIE_FIELD(Sweep, x, SWEEP_X);
PIE_FIELD(Sweep, y, SWEEP_Y);
PIE_FIELD(Sweep, residual, SWEEP_RESIDUAL);
PIE_FIELD(Run, offset, RUN_OFFSET);
PIE_FIELD(Run, count, RUN_COUNT);
PIE_FIELD(Header, shift, HEADER_SHIFT);
PIE_FIELD(Header, steps, HEADER_STEPS);
PIE_FIELD(Header, early_shift, HEADER_EARLY_SHIFT);
PIE_FIELD(Header, carries, HEADER_CARRIES);
PIE_FIELD(Header, x_offset, HEADER_X_OFFSET);
PIE_FIELD(Vectors, zeros, VECTORS_ZEROS);
PIE_FIELD(Vectors, low, VECTORS_LOW);
PIE_FIELD(Vectors, high, VECTORS_HIGH);
PIE_FIELD(Vectors, flip, VECTORS_FLIP);
PIE_FIELD(Vectors, kept_bits, VECTORS_KEPT_BITS);
PIE_FIELD(Vectors, lowest, VECTORS_LOWEST);
static_assert(sizeof(Run) == RUN_BYTES && sizeof(Header) == HEADER_BYTES, "as the assembly has it");

}  // namespace pie
}  // namespace detail
}  // namespace edgedl
