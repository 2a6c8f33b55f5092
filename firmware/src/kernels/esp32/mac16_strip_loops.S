// Multiplies a strip of windows by each output channel's weights. mac16_strip.cpp has the twin.
// `ldinc` steps before it loads, and every load is at least two instructions ahead of its use.
#include "mac16.h"

#if EDGEDL_MAC16
#include "../routine.inc"
#include "mac16_sums.inc"

#define x a10
#define w a11
#define y_end a12
#define rounds a13

.macro make_mask target  // the upper byte of each half
    movi t, 0xff
    slli \target, t, 16
    or \target, \target, t
    slli \target, \target, 8
.endm

// Makes four int16 of the bytes in `word`: two in `t`, and then two in their place.
.macro split word, mask
    and t, \word, \mask
    slli \word, \word, 8
    and \word, \word, \mask
.endm

// One pixel, straight from int8 weights.
#define strip a2
#define v a14
#define mask a15

.macro four_bytes word
    split \word, mask
    mula.da.ll m0, t
    mula.da.hh.ldinc m0, x, m0, t
    mula.da.ll m1, \word
    mula.da.hh.ldinc m1, x, m1, \word
.endm

.macro single name, y_bytes
routine \name
    l32i w, strip, STRIP_RECORDS
    l32i y, strip, STRIP_Y
    l32i y_end, strip, STRIP_CHANNELS
    l32i rounds, strip, STRIP_DEPTH
    l32i low, strip, STRIP_LOW
    l32i high, strip, STRIP_HIGH
    l32i x, strip, STRIP_X
    make_mask mask
    slli y_end, y_end, \y_bytes
    srli y_end, y_end, 1
    add y_end, y_end, y
    srli rounds, rounds, 4
    addi strip, x, -4  // from here on, only the window is needed
.Lchannel\@:
    l32i bias, w, RECORD_BIAS_LOW
    l32i head, w, RECORD_BIAS_HIGH
    mov x, strip
    ldinc m0, x
    ldinc m1, x
    start_sum
    set_shift
    loop rounds, .Lsummed\@
    l32i u, w, RECORD_WEIGHTS
    l32i v, w, RECORD_WEIGHTS + 4
    four_bytes u
    l32i u, w, RECORD_WEIGHTS + 8
    four_bytes v
    l32i v, w, RECORD_WEIGHTS + 12
    four_bytes u
    addi w, w, 16
    four_bytes v
.Lsummed\@:
    addi w, w, RECORD_WEIGHTS
    finish_sum \y_bytes
    addi y, y, \y_bytes
    bne y, y_end, .Lchannel\@
end_routine \name
.endm

single MAC16_SYMBOL(single_8), 1
single MAC16_SYMBOL(single_16), 2

// Any number of pixels, for one product an instruction.
#undef strip
#define strip u /* until a channel's pixels start */
#define x_skip a2
#define weights a14
#define y_step a15
// With a residual, the bounds make room.
#define residual low
#define factor high
#define SAVED_STRIP 0
#define SAVED_MASK 4
#define SAVED_LOW 8
#define SAVED_HIGH 12
#define SAVED_RESIDUAL_STEP 16

// Writes the weights at `w` to `x` as int16, eight at a time.
.macro expand
    l32i y, sp, SAVED_MASK
    addi t, rounds, 2
    srli t, t, 1
    loop t, .Lexpanded\@
    l32i bias, w, 4
    l32i head, w, 8
    split bias, y
    s32i t, x, 0
    s32i bias, x, 4
    split head, y
    s32i t, x, 8
    s32i head, x, 12
    addi w, w, 8
    addi x, x, 16
.Lexpanded\@:
.endm

.macro two_products next_weights, inputs, these_weights
    mula.dd.ll.ldinc \next_weights, w, \inputs, \these_weights
    mula.dd.hh.ldinc \inputs, x, \inputs, \these_weights
.endm

.macro finish_with_residual y_bytes, residual_bytes, is_signed
    shifted_sum
.if \residual_bytes == 2
    l16si u, residual, 0
.else
    l8ui u, residual, 0
.if \is_signed
    sext u, u, 7
.endif
.endif
    mull u, u, factor
    add t, t, u
    head_byte u, RECORD_LATE_SHIFT
    ssr u
    l32i u, sp, SAVED_LOW
    sra t, t
    max t, t, u
    l32i u, sp, SAVED_HIGH
    min t, t, u
    l32i u, sp, SAVED_RESIDUAL_STEP
    put \y_bytes
    add residual, residual, u
    set_shift
.endm

.macro many name, y_bytes, residual_bytes=0, is_signed=0
routine \name, 32
    mov strip, a2
    s32i strip, sp, SAVED_STRIP
    make_mask x
    s32i x, sp, SAVED_MASK
    l32i rounds, strip, STRIP_DEPTH
    l32i x_skip, strip, STRIP_X_STEP
    l32i low, strip, STRIP_LOW
    l32i high, strip, STRIP_HIGH
    sub x_skip, x_skip, rounds
    slli x_skip, x_skip, 1
    srli rounds, rounds, 2
    addi rounds, rounds, -1  // the last round is apart, since it loads for the next pixel
    l32i y_step, strip, STRIP_PITCH
.if \residual_bytes
    s32i low, sp, SAVED_LOW
    s32i high, sp, SAVED_HIGH
    slli t, y_step, \residual_bytes
    srli t, t, 1
    s32i t, sp, SAVED_RESIDUAL_STEP
.endif
.if \y_bytes == 2
    slli y_step, y_step, 1
.endif
    l32i t, strip, STRIP_PIXELS
    l32i y_end, strip, STRIP_Y
    mull t, t, y_step
    add y_end, y_end, t

.Lchannel\@:
    l32i w, strip, STRIP_RECORDS
    l32i weights, strip, STRIP_EXPANDED
    addi w, w, RECORD_WEIGHTS - 4
    bnez weights, .Lbytes\@
    mov weights, w
    j .Lready\@
.Lbytes\@:
    mov x, weights
    addi weights, weights, -4
    expand
.Lready\@:
    l32i w, strip, STRIP_RECORDS
    l32i t, strip, STRIP_RECORD_BYTES
    l32i bias, w, RECORD_BIAS_LOW
    l32i head, w, RECORD_BIAS_HIGH
    add t, t, w
    s32i t, strip, STRIP_RECORDS
    advance y, strip, STRIP_Y, \y_bytes
.if \residual_bytes
    advance residual, strip, STRIP_RESIDUAL, \residual_bytes
    head_byte t, RECORD_RESIDUAL_SHIFT
    ssl t
    movi factor, 1
    sll factor, factor
.endif
    l32i x, strip, STRIP_X
    mov w, weights
    addi x, x, -4
    ldinc m0, x
    ldinc m2, w
    ldinc m1, x
    set_shift

.Lpixel\@:
    start_sum
    loopnez rounds, .Llast\@
    two_products m3, m0, m2
    two_products m2, m1, m3
.Llast\@:
    add x, x, x_skip
    two_products m3, m0, m2
    mov w, weights
    two_products m2, m1, m3
.if \residual_bytes
    finish_with_residual \y_bytes, \residual_bytes, \is_signed
.else
    finish_sum \y_bytes
.endif
    add y, y, y_step
    bne y, y_end, .Lpixel\@

    l32i strip, sp, SAVED_STRIP
    addi y_end, y_end, \y_bytes
    advance t, strip, STRIP_CHANNELS, -1
    bnez t, .Lchannel\@
end_routine \name
.endm

many MAC16_SYMBOL(many_8), 1
many MAC16_SYMBOL(many_16), 2
many MAC16_SYMBOL(many_8_plus_u8), 1, 1
many MAC16_SYMBOL(many_16_plus_u8), 2, 1
many MAC16_SYMBOL(many_8_plus_s8), 1, 1, 1
many MAC16_SYMBOL(many_16_plus_s8), 2, 1, 1
many MAC16_SYMBOL(many_8_plus_s16), 1, 2
many MAC16_SYMBOL(many_16_plus_s16), 2, 2

#endif
