// Elementwise loops, each over `groups` vectors of int16. pie_map.cpp has the twin.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define y a2
#define first a3
#define second a4
#define groups a5
#define constants a6
#define shift a7
#define table a8

#define factors q4
#define half q5
#define low q6
#define high q7

.macro load_constants
    addi table, constants, MAP_TABLE
    addi constants, constants, MAP_LOW
    ee.vld.128.ip low, constants, MAP_HIGH - MAP_LOW
    ee.vld.128.ip high, constants, MAP_HALF - MAP_HIGH
    ee.vld.128.ip half, constants, MAP_FACTORS - MAP_HALF
    ee.vld.128.ip factors, constants, MAP_SIGN - MAP_FACTORS
.endm

.macro write bytes
.if \bytes == 2
    ee.vst.128.ip q2, y, 16
.else
    ee.vunzip.8 q2, q3
    ee.vst.l.64.ip q2, y, 8
.endif
.endm

.macro write_sums bytes
    ee.srcmb.s16.qacc q2, shift, 0
    ee.vmax.s16 q2, q2, low
    ee.vmin.s16 q2, q2, high
    write \bytes
.endm

// Each of these adds up q0 and q1 in its own way, and loads the next two.

.macro add_sum
    ee.vsmulas.s16.qacc.ld.incp q0, first, q0, factors, 0
    ee.vsmulas.s16.qacc.ld.incp q1, second, q1, factors, 1
.endm

.macro add_product
    ee.vmulas.s16.qacc.ld.ip q0, first, 16, q0, q1
    ee.vld.128.ip q1, second, 16
.endm

.macro add_lifted  // a product that is shifted left: every factor is the same
    ee.vmul.s16 q0, q0, factors
    add_product
.endm

.macro add_prelu
    ee.zero.q q3
    ee.vmax.s16 q2, q0, q3
    ee.vmin.s16 q3, q0, q3
    ee.vsmulas.s16.qacc.ld.incp q0, first, q2, factors, 0
    ee.vmulas.s16.qacc.ld.ip q1, second, 16, q3, q1
.endm

.macro arithmetic name, body, bytes
routine \name
    load_constants
    ee.vld.128.ip q0, first, 16
    ee.vld.128.ip q1, second, 16
    ssai 0
    loop groups, .Lend\@
    ee.zero.qacc
    ee.vsmulas.s16.qacc half, factors, 2
    \body
    write_sums \bytes
.Lend\@:
end_routine \name
.endm

// The table's words at eight indices, in q2 and q3. Unzipping those parts the words' halves.
.macro look_up indices
.irp lane, 0, 1, 2, 3
    ee.ldxq.32 q2, \indices, table, \lane, \lane
    ee.ldxq.32 q3, \indices, table, \lane, \lane + 4
.endr
.endm

// In a table with rows, the second input says where each lane's row starts. It takes q2.
.macro add_row indices, rows
.if \rows
    ee.vld.128.ip q2, second, 16
    ee.vadds.s16 \indices, \indices, q2
.endif
.endm

.macro lookup name, bytes, rows
routine \name
    ee.vld.128.ip q0, first, 16
    addi table, constants, MAP_TABLE
    loop groups, .Lend\@
    add_row q0, \rows
    look_up q0
    ee.vld.128.ip q0, first, 16
    ee.vunzip.16 q2, q3
    write \bytes
.Lend\@:
end_routine \name
.endm

.macro interpolate name, bytes, rows
routine \name
    load_constants
    loop groups, .Lend\@
    ee.vld.128.ip q0, first, 16
    ee.vld.128.ip q2, constants, MAP_TO_SEGMENT - MAP_SIGN
    ee.vld.128.ip q1, constants, MAP_WITHIN_SEGMENT - MAP_TO_SEGMENT
    ee.xorq q0, q0, q2
    ssai 15
    ee.vmul.u16 q1, q0, q1
    ee.vld.128.ip q2, constants, MAP_SIGN - MAP_WITHIN_SEGMENT
    ee.zero.qacc
    ee.andq q0, q0, q2
    look_up q1  // the segment's first entry, and 2^15 over the entries' spacing
    ee.vsmulas.s16.qacc half, factors, 2
    ee.vunzip.16 q2, q3
    ee.vmul.u16 q1, q0, q3
    ssai 0
    ee.vmul.u16 q0, q0, q3  // the way from one entry to the next, in its low 15 bits
    ee.vadds.s16 q1, q1, q2
    add_row q1, \rows
    look_up q1  // those two entries
    ee.vld.128.ip q1, constants, 0  // the sign's bit
    ee.vunzip.16 q2, q3
    ee.notq q1, q1
    ee.andq q0, q0, q1
    ee.xorq q1, q0, q1
    ee.vmulas.s16.qacc q3, q0
    ee.vmulas.s16.qacc q2, q1
    ee.vsmulas.s16.qacc q2, factors, 0
    write_sums \bytes
.Lend\@:
end_routine \name
.endm

arithmetic PIE_SYMBOL(sum_8), add_sum, 1
arithmetic PIE_SYMBOL(sum_16), add_sum, 2
arithmetic PIE_SYMBOL(product_8), add_product, 1
arithmetic PIE_SYMBOL(product_16), add_product, 2
arithmetic PIE_SYMBOL(lifted_8), add_lifted, 1
arithmetic PIE_SYMBOL(lifted_16), add_lifted, 2
arithmetic PIE_SYMBOL(prelu_8), add_prelu, 1
arithmetic PIE_SYMBOL(prelu_16), add_prelu, 2
lookup PIE_SYMBOL(lookup_8), 1, 0
lookup PIE_SYMBOL(lookup_16), 2, 0
interpolate PIE_SYMBOL(interpolate_8), 1, 0
interpolate PIE_SYMBOL(interpolate_16), 2, 0
lookup PIE_SYMBOL(lookup_rows_8), 1, 1
lookup PIE_SYMBOL(lookup_rows_16), 2, 1
interpolate PIE_SYMBOL(interpolate_rows_8), 1, 1
interpolate PIE_SYMBOL(interpolate_rows_16), 2, 1

#endif
