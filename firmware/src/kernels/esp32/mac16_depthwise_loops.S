// Stages each channel of a tile in the plane, and slides that channel's filters over it.
// mac16_depthwise.cpp has the twin.
#include "mac16.h"

#if EDGEDL_MAC16
#include "../routine.inc"
#include "mac16_sums.inc"

#define tile a2
#define x a10
#define filter_end t /* until a filter's windows start */
#define y_step a13
#define next_row a14
#define next_window a15
#define SAVED_FILTERS_LEFT 0
#define SAVED_WEIGHTS 4
#define SAVED_ROW_END 8

// While staging.
#define to y
#define x_skip bias
#define to_skip head
#define to_end a11
#define columns a12
#define x_step u

.macro stage x_bytes, is_signed=0
    advance x, tile, TILE_X, \x_bytes
.Lrow\@:
    loopnez columns, .Lcopied\@
.if \x_bytes == 2
    l16si t, x, 0
.else
    l8ui t, x, 0
.endif
    add x, x, x_step
.if \is_signed
    sext t, t, 7
.endif
    s32i t, to, 0
    addi to, to, 4
.Lcopied\@:
    add x, x, x_skip
    add to, to, to_skip
    bne to, to_end, .Lrow\@
.endm

// A window starts with its first two inputs in m0 and m1, and ends with those of the next one.
.macro start_row
    ldinc m0, x
    ldinc m1, x
.endm

.macro end_row start
    l32i t, tile, TILE_WINDOWS_SKIP
    l32i u, tile, TILE_Y_SKIP
    add x, x, t
    l32i t, tile, TILE_WINDOWS_END
    add y, y, u
    bne x, t, \start
.endm

.macro start_windows y_bytes
    l32i x, tile, TILE_PLANE
    advance y, tile, TILE_Y, \y_bytes
    addi x, x, -4
.endm

// Weight 0 is the upper half of `head`, and weights 1 to 4 are in m2 and m3.
#define weights_5_6 a11
#define weights_7_8 a12

.macro slide_3x3 y_bytes
    l32i weights_5_6, x, FILTER_WEIGHTS + 10
    l32i weights_7_8, x, FILTER_WEIGHTS + 14
    addi x, x, FILTER_WEIGHTS + 2 - 4
    ldinc m2, x
    ldinc m3, x
    start_windows \y_bytes
.Lrow\@:
    l32i t, tile, TILE_OUT_COLUMNS
    start_row
    loop t, .Lslid\@
    start_sum
    mula.dd.ll.ldinc m1, x, m1, m2
    add x, x, next_row
    mula.da.lh.ldinc m0, x, m0, head
    mula.dd.lh.ldinc m1, x, m1, m2
    mula.dd.ll.ldinc m0, x, m0, m3
    add x, x, next_row
    mula.dd.lh.ldinc m1, x, m1, m3
    mula.da.ll.ldinc m0, x, m0, weights_5_6
    mula.da.lh.ldinc m1, x, m1, weights_5_6
    add x, x, next_window
    mula.da.ll.ldinc m0, x, m0, weights_7_8
    mula.da.lh.ldinc m1, x, m1, weights_7_8
    finish_sum \y_bytes
    add y, y, y_step
.Lslid\@:
    end_row .Lrow\@
.endm

// Any other window reads its weights from memory, a pair ahead, into m2.
#define w a11
#define last_row a12 /* what `w` is when that row starts */

.macro two_taps
    mula.dd.ll.ldinc m0, x, m0, m2
    mula.dd.lh.ldinc m2, w, m1, m2
    ldinc m1, x
.endm

.macro all_but_two_taps
    loopnez t, .Lsummed\@
    two_taps
.Lsummed\@:
.endm

.macro slide_any y_bytes
    l32i u, tile, TILE_ROUNDS
    addi w, x, RECORD_WEIGHTS - 4
    s32i w, sp, SAVED_WEIGHTS
    slli u, u, 2
    sub last_row, filter_end, u
    addi last_row, last_row, -4
    ldinc m2, w
    start_windows \y_bytes
.Lrow\@:
    l32i t, tile, TILE_OUT_COLUMNS
    start_row
    mull t, t, y_step
    add t, t, y
    s32i t, sp, SAVED_ROW_END
.Lwindow\@:
    l32i t, tile, TILE_ROUNDS
    start_sum
    beq w, last_row, .Llast\@
.Ltaps\@:
    all_but_two_taps
    add x, x, next_row
    two_taps
    bne w, last_row, .Ltaps\@
.Llast\@:
    all_but_two_taps
    l32i w, sp, SAVED_WEIGHTS
    add x, x, next_window
    two_taps
    finish_sum \y_bytes
    l32i t, sp, SAVED_ROW_END
    add y, y, y_step
    bne y, t, .Lwindow\@
    end_row .Lrow\@
.endm

routine MAC16_SYMBOL(depthwise), 16
    l32i y_step, tile, TILE_Y_STEP
    l32i next_row, tile, TILE_NEXT_ROW
    l32i next_window, tile, TILE_NEXT_WINDOW
    l32i low, tile, TILE_LOW
    l32i high, tile, TILE_HIGH
    l32i u, tile, TILE_FILLS
    beqz u, .Lfill  // zeros stay from one channel to the next
.Lnext_fill:
    advance u, tile, TILE_FILLS, 2
    l16si u, u, 0
.Lfill:
    l32i t, tile, TILE_QUADS
    l32i to, tile, TILE_PLANE
    loop t, .Lchannel
    s32i u, to, 0
    s32i u, to, 4
    s32i u, to, 8
    s32i u, to, 12
    addi to, to, 16
.Lchannel:
    l32i t, tile, TILE_MULTIPLIER
    l32i to, tile, TILE_INSIDE
    l32i to_end, tile, TILE_INSIDE_END
    s32i t, sp, SAVED_FILTERS_LEFT
    l32i t, tile, TILE_KIND
    l32i columns, tile, TILE_COLUMNS
    l32i x_step, tile, TILE_X_STEP
    l32i x_skip, tile, TILE_X_SKIP
    l32i to_skip, tile, TILE_INSIDE_SKIP
    bbsi t, KIND_INT16_X, .Lint16
    bbci t, KIND_INT8_X, .Luint8
    stage 1, 1
    j .Lfilter
.Lint16:
    stage 2
    j .Lfilter
.Luint8:
    stage 1

.Lfilter:
    l32i x, tile, TILE_FILTERS
    l32i t, tile, TILE_FILTER_BYTES
    l32i bias, x, RECORD_BIAS_LOW
    l32i head, x, RECORD_BIAS_HIGH
    l32i y, tile, TILE_KIND
    add filter_end, t, x
    s32i filter_end, tile, TILE_FILTERS
    set_shift
    bbsi y, KIND_ANY_WINDOW, .Lany
    bbsi y, KIND_INT16_Y, .L3x3_to_16
    slide_3x3 1
.Lfiltered:
    advance t, sp, SAVED_FILTERS_LEFT, -1
    bnez t, .Lfilter
    l32i u, tile, TILE_FILLS
    advance t, tile, TILE_CHANNELS, -1
    beqz t, .Ldone
    beqz u, .Lchannel
    j .Lnext_fill

.L3x3_to_16:
    slide_3x3 2
    j .Lfiltered
.Lany:
    bbsi y, KIND_INT16_Y, .Lany_to_16
    slide_any 1
    j .Lfiltered
.Lany_to_16:
    slide_any 2
    j .Lfiltered
.Ldone:
end_routine MAC16_SYMBOL(depthwise)

#endif
