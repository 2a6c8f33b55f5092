// Copies runs of elements into aligned vectors. pie_copy.cpp has the twins.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define copy a2
#define target a3
#define source a4
#define runs a5
#define vectors a6
#define last a7  /* the source's last byte */
#define to a8
#define from a9
#define advance a10
#define source_step a11
#define target_step a12
#define repeats a13
#define next a14
#define flip q7

// After `fetch` and `settle`, q0 has the next 16 bytes. A store fits between the two.
.macro fetch aligned
.if \aligned
    ee.vld.128.xp q0, from, advance
.else
    addi next, from, 16
    minu next, next, last
    ee.ld.128.usar.ip q2, next, 0
    ee.ld.128.usar.ip q0, from, 16
.endif
.endm

.macro settle aligned
.if !\aligned
    ee.src.q q0, q0, q2
.endif
.endm

.macro convert widens, lifts
.if \lifts
    ee.xorq q1, q0, flip
    ee.zero.q q0
    ee.vzip.8 q0, q1
.elseif \widens
    ee.vcmp.lt.s8 q1, q0, flip  // the signs, or zeros, since nothing is below -128
    ee.vzip.8 q0, q1
.else
    ee.xorq q1, q0, flip
.endif
.endm

.macro copier name, aligned, widens, lifts=0
routine \name
    addi next, copy, COPY_FLIP
    ee.vldbc.8 flip, next
    l32i advance, copy, COPY_ADVANCE
    l32i source_step, copy, COPY_SOURCE_STEP
    l32i target_step, copy, COPY_TARGET_STEP
    addi repeats, vectors, -1
.if \widens
    srli repeats, repeats, 1
.endif
.Lrun\@:
    mov from, source
    fetch \aligned
    mov to, target
    settle \aligned
    convert \widens, \lifts
    loopnez repeats, .Lcopied\@
.if \widens
    ee.vst.128.ip q0, to, 16
.endif
    fetch \aligned
    ee.vst.128.ip q1, to, 16
    settle \aligned
    convert \widens, \lifts
.Lcopied\@:
.if \widens
    ee.vst.128.ip q0, to, 16
    bbsi vectors, 0, .Lstored\@
.endif
    ee.vst.128.ip q1, to, 16
.Lstored\@:
    add source, source, source_step
    add target, target, target_step
    addi runs, runs, -1
    bnez runs, .Lrun\@
end_routine \name
.endm

copier PIE_SYMBOL(copy), 1, 0
copier PIE_SYMBOL(copy_unaligned), 0, 0
copier PIE_SYMBOL(widen), 1, 1
copier PIE_SYMBOL(widen_unaligned), 0, 1
copier PIE_SYMBOL(lift), 1, 1, 1
copier PIE_SYMBOL(lift_unaligned), 0, 1, 1

#endif
