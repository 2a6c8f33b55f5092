// Stages each channel of a band in the plane, and slides its 3x3 filter over that.
// mac16_depthwise.cpp has the twin.
#include "mac16.h"

#if EDGEDL_MAC16
#include "../routine.inc"
#include "mac16_sums.inc"

// Weight 0 is the upper half of `head`, and weights 1 to 4 are in m2 and m3.
#define band a2
#define x a10
#define weights_5_6 a11
#define weights_7_8 a12
#define y_step a13
#define next_row a14
#define next_window a15
#define SAVED_Y_END 0

// While staging.
#define to y
#define x_skip bias
#define to_skip head
#define rows weights_5_6
#define columns weights_7_8
#define x_step u

.macro stage x_bytes, is_signed
    advance x, band, BAND_X, \x_bytes
    l32i to, band, BAND_INSIDE
    l32i rows, band, BAND_ROWS
    l32i columns, band, BAND_COLUMNS
    l32i x_step, band, BAND_X_STEP
    l32i x_skip, band, BAND_X_SKIP
    l32i to_skip, band, BAND_INSIDE_SKIP
.Lrow\@:
    loop columns, .Lcopied\@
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
    addi rows, rows, -1
    bnez rows, .Lrow\@
.endm

// It starts with the first two inputs in m1 and m0, and ends with those of the next window.
.macro window
    mula.dd.ll.ldinc m0, x, m0, m2
    add x, x, next_row
    mula.da.lh.ldinc m1, x, m1, head
    mula.dd.lh.ldinc m0, x, m0, m2
    mula.dd.ll.ldinc m1, x, m1, m3
    add x, x, next_row
    mula.dd.lh.ldinc m0, x, m0, m3
    mula.da.ll.ldinc m1, x, m1, weights_5_6
    mula.da.lh.ldinc m0, x, m0, weights_5_6
    add x, x, next_window
    mula.da.ll.ldinc m1, x, m1, weights_7_8
    mula.da.lh.ldinc m0, x, m0, weights_7_8
.endm

.macro depthwise name, y_bytes, x_bytes, is_signed=0
routine \name, 16
    l32i t, band, BAND_PITCH
    l32i next_window, band, BAND_STRIDE
    l32i y_step, band, BAND_Y_STEP
    l32i low, band, BAND_LOW
    l32i high, band, BAND_HIGH
    addi next_row, t, -12
    subx2 next_window, t, next_window
    neg next_window, next_window
    addi next_window, next_window, -12
.Lchannel\@:
    stage \x_bytes, \is_signed
    advance x, band, BAND_FILTERS, FILTER_BYTES
    l32i bias, x, RECORD_BIAS_LOW
    l32i head, x, RECORD_BIAS_HIGH
    l32i weights_5_6, x, FILTER_WEIGHTS + 10
    l32i weights_7_8, x, FILTER_WEIGHTS + 14
    addi x, x, FILTER_WEIGHTS + 2 - 4
    ldinc m2, x
    ldinc m3, x
    set_shift
    l32i u, band, BAND_Y_BYTES
    advance y, band, BAND_Y, \y_bytes
    l32i x, band, BAND_PLANE
    add u, u, y
    s32i u, sp, SAVED_Y_END
    addi x, x, -4
.Lrow\@:
    l32i t, band, BAND_OUT_COLUMNS
    ldinc m1, x
    ldinc m0, x
    loop t, .Lslid\@
    start_sum
    window
    finish_sum \y_bytes
    add y, y, y_step
.Lslid\@:
    l32i t, band, BAND_ROW_SKIP
    l32i u, sp, SAVED_Y_END
    add x, x, t
    bne y, u, .Lrow\@
    advance t, band, BAND_CHANNELS, -1
    bnez t, .Lchannel\@
end_routine \name
.endm

depthwise MAC16_SYMBOL(depthwise_u8_8), 1, 1
depthwise MAC16_SYMBOL(depthwise_u8_16), 2, 1
depthwise MAC16_SYMBOL(depthwise_s8_8), 1, 1, 1
depthwise MAC16_SYMBOL(depthwise_s8_16), 2, 1, 1
depthwise MAC16_SYMBOL(depthwise_s16_8), 1, 2
depthwise MAC16_SYMBOL(depthwise_s16_16), 2, 2

#endif
