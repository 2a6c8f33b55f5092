// Adds up staged rows of int16, and divides the totals. pie_mean.cpp has the twins.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define totals a2
#define source a3
#define rows a4
#define blocks a5
#define row_bytes a6
#define from a7

// It reads a row ahead.
routine PIE_SYMBOL(add_rows)
    slli row_bytes, blocks, 4
    ee.zero.q q7
.Lblock:
    mov from, source
    ee.vld.128.xp q0, from, row_bytes
    ee.vld.128.ip q2, totals, 16
    ee.vld.128.ip q3, totals, -16
    loop rows, .Ladded
    ee.vcmp.lt.s16 q1, q0, q7
    ee.vzip.16 q0, q1
    ee.vadds.s32 q2, q2, q0
    ee.vld.128.xp q0, from, row_bytes
    ee.vadds.s32 q3, q3, q1
.Ladded:
    ee.vst.128.ip q2, totals, 16
    ee.vst.128.ip q3, totals, 16
    addi source, source, 16
    addi blocks, blocks, -1
    bnez blocks, .Lblock
end_routine PIE_SYMBOL(add_rows)

#define y a3
#define count a4
#define division a5
#define value a6
#define factor a7
#define bias a8
#define divisor a9
#define offset a10
#define low a11
#define high a12

.macro divider name, store, bytes
routine \name
    l32i factor, division, DIVISION_FACTOR
    l32i bias, division, DIVISION_BIAS
    l32i divisor, division, DIVISION_DIVISOR
    l32i offset, division, DIVISION_OFFSET
    l32i low, division, DIVISION_LOW
    l32i high, division, DIVISION_HIGH
    addi y, y, -\bytes
    loop count, .Lend\@
    l32i value, totals, 0
    addi totals, totals, 4
    mull value, value, factor
    addi y, y, \bytes
    add value, value, bias
    quou value, value, divisor
    add value, value, offset
    max value, value, low
    min value, value, high
    \store value, y, 0
.Lend\@:
end_routine \name
.endm

divider PIE_SYMBOL(divide_8), s8i, 1
divider PIE_SYMBOL(divide_16), s16i, 2

#endif
