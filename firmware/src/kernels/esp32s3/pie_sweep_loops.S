// The loops that pie_sweep.hpp describes. Each is the macro `sweeper` around a body, which adds
// up one window for one block. A load's result comes an instruction late, so two registers take
// turns with the record's vectors, and a body leaves the two that follow its weights in them.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define sweep a2
#define record a3
#define stream a4  /* reads the record */
#define window a5
#define temp a6
#define y a7
#define y_step a8
#define columns_left a9
#define column_step a10
#define count a11
#define shift a12
#define steps a13
#define mode a14  /* twice the terms, plus 1 for an int16 output */
#define table a15

#define inputs q2
#define flip q5
#define low q6
#define high q7

// On the stack, after two vectors.
#define BLOCKS_LEFT 32
#define ROWS_LEFT 36
#define ROW_GAP 40
#define BLOCK_Y 44
#define TO_RESIDUAL 48
#define KEPT_WORD 52
#define LOCALS 64

// Multiplies the first `number` inputs by a vector of weights each. If `refills`, the last product
// loads the next inputs, which then have the load of its weights to arrive in.
.macro products type, number, refills
.irp pair, 0, 2, 4, 6, 8, 10, 12, 14
.if \pair < \number
    ee.vsmulas.\type\().qacc.ld.incp q0, stream, q0, inputs, \pair
.if \refills && \pair + 2 == \number
    ee.vsmulas.\type\().qacc.ld.incp inputs, temp, q1, inputs, \pair + 1
    ee.vld.128.ip q1, stream, 16
.else
    ee.vsmulas.\type\().qacc.ld.incp q1, stream, q1, inputs, \pair + 1
.endif
.endif
.endr
.endm

.macro first_run
    l32i table, sweep, SWEEP_RUNS
    ee.vld.128.ip q1, stream, 16
    l32i count, table, RUN_COUNT
.endm

// Points `temp` at a run's inputs.
.macro start_run
    l32i temp, table, RUN_OFFSET
    addi table, table, RUN_BYTES
    add temp, temp, window
.endm

.macro aligned_run type, lanes
    ee.vld.128.ip inputs, temp, 16
    loop count, .Lend\@
    products \type, \lanes, 1
.Lend\@:
.endm

// Each lane takes its result at its own shift: the sums move on by a bit for each further mask.
.macro shift_lanes type, result, mask
    movi temp, 1
    ee.srcmb.\type\().qacc q2, shift, 0
    ee.andq q2, q2, \mask
    ee.vadds.\type\().ld.incp \mask, stream, \result, \result, q2
    loopnez steps, .Lend\@
    ee.srcmb.\type\().qacc q2, temp, 0
    ee.andq q2, q2, \mask
    ee.vadds.\type\().ld.incp \mask, stream, \result, \result, q2
.Lend\@:
    ee.vmax.\type q0, \result, low
    ee.vmin.\type q0, q0, high
.endm

// The bodies. `_setup` runs once in a call. Each leaves its results in q0.

.macro no_setup
.endm

.macro one_run_setup
    l32i table, sweep, SWEEP_RUNS
    l32i count, table, RUN_COUNT
.endm

.macro one_run type, lanes
    ee.vld.128.ip q1, stream, 16
    mov temp, window
    aligned_run \type, \lanes
    shift_lanes \type, q0, q1
.endm

.macro runs type, lanes
    first_run
.Lrun\@:
    start_run
    aligned_run \type, \lanes
    l32i count, table, RUN_COUNT
    bnez count, .Lrun\@
    shift_lanes \type, q0, q1
.endm

// q3 is minus what has been taken out of the sums, in units of 2^16. q4 masks what stays in them.
.macro carried_setup
    l32i temp, sweep, SWEEP_VECTORS
    l32i count, temp, VECTORS_KEPT_BITS + 16
    movi shift, VECTORS_KEPT_BITS
    add temp, temp, shift
    ee.vld.128.ip q4, temp, 0
    s32i count, sp, KEPT_WORD
.endm

.macro make_room
    mov temp, sp
    ee.st.qacc_l.l.128.ip temp, 16
    ee.st.qacc_h.l.128.ip temp, -16
    rur.qacc_l_4 shift
    rur.qacc_h_4 steps
    movi count, 16
    ee.srcmb.s8.qacc q2, count, 0
    l32i count, sp, KEPT_WORD
    ee.vsubs.s8 q3, q3, q2
    ee.vld.128.ip q2, temp, 0
    and shift, shift, count
    ee.andq q2, q2, q4
    ee.vst.128.ip q2, temp, 16
    ee.vld.128.ip q2, temp, 0
    and steps, steps, count
    ee.andq q2, q2, q4
    ee.vst.128.ip q2, temp, -16
    wur.qacc_l_4 shift
    wur.qacc_h_4 steps
    l32i count, table, RUN_COUNT
    ee.ld.qacc_l.l.128.ip temp, 16
    ee.ld.qacc_h.l.128.ip temp, 0
.endm

.macro carried type, lanes
    first_run
    j .Lrun\@
.Lfull\@:
    make_room
    neg count, count
.Lrun\@:
    start_run
    aligned_run \type, \lanes
    l32i count, table, RUN_COUNT
    bgei count, 1, .Lrun\@
    bnez count, .Lfull\@
    // Shifted a little, the sums have room for their upper bits again.
    l8ui shift, record, HEADER_EARLY_SHIFT
    l32i temp, sweep, SWEEP_VECTORS
    l8ui count, record, HEADER_CARRIES
    ee.srcmb.s8.qacc q2, shift, 0
    addi temp, temp, VECTORS_LOWEST
    ee.vld.128.ip q2, temp, 0
    l8ui shift, record, HEADER_SHIFT
    l8ui steps, record, HEADER_STEPS
    loopnez count, .Lreturned\@
    ee.vmulas.s8.qacc q3, q2
.Lreturned\@:
    shift_lanes \type, q0, q1
.endm

// Zipping 16 weights with zeros makes two vectors of int16. The products fetch more of both.
.macro packed_setup
    ee.zero.q q3
    ee.zero.q q4
.endm

.macro packed_products zeros, weights, input
    ee.vzip.8 \zeros, \weights
    ee.vsmulas.s16.qacc.ld.incp \zeros, count, \zeros, inputs, \input
    ee.vsmulas.s16.qacc.ld.incp \weights, stream, \weights, inputs, \input + 1
.endm

.macro packed type, lanes
    first_run
.Lrun\@:
    start_run
    loop count, .Lend\@
    ee.vld.128.ip inputs, temp, 16
    l32i count, sweep, SWEEP_VECTORS
    packed_products q3, q0, 0
    packed_products q4, q1, 2
    packed_products q3, q0, 4
    packed_products q4, q1, 6
.Lend\@:
    l32i count, table, RUN_COUNT
    bnez count, .Lrun\@
    shift_lanes \type, q0, q1
.endm

.macro gather_setup
    l32i count, sweep, SWEEP_RUN_COUNT
.endm

.macro gather type, number
    l32i table, sweep, SWEEP_RUNS
    ee.vld.128.ip q1, stream, 16
    l32i temp, table, RUN_OFFSET
    loop count, .Lend\@
    add temp, temp, window
    ee.ld.128.usar.ip inputs, temp, 16
    ee.ld.128.usar.ip q3, temp, 0
    l32i temp, table, RUN_BYTES + RUN_OFFSET
    ee.src.q inputs, inputs, q3
    addi table, table, RUN_BYTES
    products \type, \number, 0
.Lend\@:
    shift_lanes \type, q0, q1
.endm

.macro depthwise type, lanes
    l32i table, sweep, SWEEP_RUNS
    l32i shift, sweep, SWEEP_TAP_STEP
    l32i count, table, RUN_COUNT
.Lrun\@:
    start_run
    loop count, .Lend\@
    ee.vld.128.xp inputs, temp, shift
    ee.vmulas.\type\().qacc.ld.ip q0, stream, 16, q0, inputs
.Lend\@:
    l32i count, table, RUN_COUNT
    bnez count, .Lrun\@
    l8ui shift, record, HEADER_SHIFT
    ee.vld.128.ip q1, stream, 16
    shift_lanes \type, q0, q1
.endm

// `count` is the step to the next tap of a row, and `table` that from its last to the next row.
.macro depthwise_3x3_setup
    l32i table, sweep, SWEEP_RUNS
    l32i count, sweep, SWEEP_TAP_STEP
    l32i table, table, RUN_BYTES + RUN_OFFSET
    add temp, count, count
    sub table, table, temp
.endm

.macro tap type, weights, step
    ee.vmulas.\type\().qacc.ld.xp inputs, temp, \step, \weights, inputs
    ee.vld.128.ip \weights, stream, 16
.endm

.macro depthwise_3x3 type, lanes
    mov temp, window
    ee.vld.128.xp inputs, temp, count
    ee.vld.128.ip q1, stream, 16
    tap \type, q0, count
    tap \type, q1, table
    tap \type, q0, count
    tap \type, q1, count
    tap \type, q0, table
    tap \type, q1, count
    tap \type, q0, count
    tap \type, q1, count
    ee.vmulas.\type\().qacc.ld.ip q0, stream, 16, q0, inputs
    shift_lanes \type, q1, q0
.endm

.macro highest type, lanes
    l32i table, sweep, SWEEP_RUNS
    l32i shift, sweep, SWEEP_TAP_STEP
    l32i count, table, RUN_COUNT
    ee.orq q0, low, low
.Lrun\@:
    start_run
    loop count, .Lend\@
    ee.vld.128.xp inputs, temp, shift
    ee.vmax.\type q0, q0, inputs
.Lend\@:
    l32i count, table, RUN_COUNT
    bnez count, .Lrun\@
.endm

// What is around a body.

.macro load_biases
    mov stream, record
    ee.ld.qacc_l.l.128.ip stream, 16
    ee.ld.qacc_h.l.128.ip stream, 16
    ee.ld.qacc_l.h.32.ip stream, 4
    ee.ld.qacc_h.h.32.ip stream, HEADER_BYTES - 36
.endm

// A residual is in lanes, so where an output is narrower, it moves on twice as fast.
.macro twice_if_narrowed type, operation, result, value
    \operation \result, \result, \value
.ifc \type, s16
    bbsi mode, 0, .Lend\@
    \operation \result, \result, \value
.Lend\@:
.endif
.endm

.macro add_residual type
    l32i temp, sp, TO_RESIDUAL
    twice_if_narrowed \type, add, temp, y
    ee.vld.128.ip inputs, temp, 0
    srli temp, mode, 1
    loop temp, .Lend\@
    ee.vmulas.\type\().qacc.ld.ip q0, stream, 16, q0, inputs
.Lend\@:
.endm

.macro next_pixel label
    addi columns_left, columns_left, -1
    add window, window, column_step
    bnez columns_left, \label
.endm

.macro sweeper name, type, number, body, setup=no_setup
routine \name, LOCALS
    l32i temp, sweep, SWEEP_VECTORS
    l32i record, sweep, SWEEP_RECORDS
    addi temp, temp, VECTORS_LOW
    ee.vld.128.ip low, temp, VECTORS_HIGH - VECTORS_LOW
    ee.vld.128.ip high, temp, VECTORS_FLIP - VECTORS_HIGH
    ee.vld.128.ip flip, temp, 0
    l32i temp, sweep, SWEEP_TERMS
    l32i mode, sweep, SWEEP_WIDE_OUTPUT
    l32i y, sweep, SWEEP_Y
    addx2 mode, temp, mode
    l32i temp, sweep, SWEEP_RESIDUAL
    l32i column_step, sweep, SWEEP_COLUMN_STEP
    twice_if_narrowed \type, sub, temp, y
    s32i temp, sp, TO_RESIDUAL
    l32i temp, sweep, SWEEP_COLUMNS
    l32i count, sweep, SWEEP_ROW_STEP
    mull temp, temp, column_step
    l32i y_step, sweep, SWEEP_Y_STEP
    sub temp, count, temp
    s32i temp, sp, ROW_GAP
    \setup
    l32i columns_left, sweep, SWEEP_BLOCKS
    j .Lblock\@

.ifnc \body, highest
.Lresidual\@:
    add_residual \type
    j .Lbody\@
.endif

.Lblock\@:  // columns_left counts the blocks for a moment
    s32i columns_left, sp, BLOCKS_LEFT
    s32i y, sp, BLOCK_Y
    l32i window, sweep, SWEEP_X
    l32i temp, record, HEADER_X_OFFSET
    l8ui shift, record, HEADER_SHIFT
    add window, window, temp
    l32i temp, sweep, SWEEP_ROWS
    l8ui steps, record, HEADER_STEPS
.Lrow\@:
    s32i temp, sp, ROWS_LEFT
    l32i columns_left, sweep, SWEEP_COLUMNS

.Lpixel\@:
.ifnc \body, highest
    load_biases
.ifc \body, carried
    ee.vld.128.ip q3, stream, 16
.endif
    ee.vld.128.ip q0, stream, 16
    bgei mode, 2, .Lresidual\@
.endif
.Lbody\@:
    \body \type, \number
.ifc \type, s8
    ee.xorq q0, q0, flip
.else
    bbsi mode, 0, .Lwhole\@
    ee.vunzip.8 q0, q2
    ee.vst.l.64.xp q0, y, y_step
    next_pixel .Lpixel\@
    j .Lrow_end\@
.endif
.Lwhole\@:
    ee.vst.128.xp q0, y, y_step
    next_pixel .Lpixel\@

.Lrow_end\@:
    l32i columns_left, sp, ROW_GAP
    l32i temp, sp, ROWS_LEFT
    add window, window, columns_left
    addi temp, temp, -1
    bnez temp, .Lrow\@

.ifc \body, highest
    addi record, record, HEADER_BYTES
.else
    addi record, stream, -16
.endif
    l32i y, sp, BLOCK_Y
    l32i columns_left, sp, BLOCKS_LEFT
.ifc \type, s8
    addi y, y, 16
.else
    extui temp, mode, 0, 1
    addx8 y, temp, y
    addi y, y, 8
.endif
    addi columns_left, columns_left, -1
    bnez columns_left, .Lblock\@
end_routine \name
.endm

sweeper PIE_SYMBOL(narrow_run), s8, 16, one_run, one_run_setup
sweeper PIE_SYMBOL(narrow_runs), s8, 16, runs
sweeper PIE_SYMBOL(narrow_carried), s8, 16, carried, carried_setup
sweeper PIE_SYMBOL(narrow_gather_4), s8, 4, gather, gather_setup
sweeper PIE_SYMBOL(narrow_gather_10), s8, 10, gather, gather_setup
sweeper PIE_SYMBOL(narrow_gather_16), s8, 16, gather, gather_setup
sweeper PIE_SYMBOL(wide_runs), s16, 8, runs
sweeper PIE_SYMBOL(wide_packed), s16, 8, packed, packed_setup
sweeper PIE_SYMBOL(wide_gather_4), s16, 4, gather, gather_setup
sweeper PIE_SYMBOL(wide_gather_8), s16, 8, gather, gather_setup
sweeper PIE_SYMBOL(narrow_depthwise), s8, 16, depthwise
sweeper PIE_SYMBOL(narrow_depthwise_3x3), s8, 16, depthwise_3x3, depthwise_3x3_setup
sweeper PIE_SYMBOL(wide_depthwise), s16, 8, depthwise
sweeper PIE_SYMBOL(wide_depthwise_3x3), s16, 8, depthwise_3x3, depthwise_3x3_setup
sweeper PIE_SYMBOL(narrow_highest), s8, 16, highest
sweeper PIE_SYMBOL(wide_highest), s16, 8, highest

#endif
