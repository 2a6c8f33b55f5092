// The loops of sound/micro_bands.hpp, whose portable kernel has the twins. A vector holds four
// points, each a real and an imaginary part.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define samples a2
#define window a3
#define results a4
#define vectors a5

routine PIE_SYMBOL(weigh)
    ssai 12
    loop vectors, .Lweighed
    ee.vld.128.ip q0, samples, 16
    ee.vld.128.ip q1, window, 16
    ee.vmul.s16 q0, q0, q1
    ee.vst.128.ip q0, results, 16
.Lweighed:
end_routine PIE_SYMBOL(weigh)

#define values a2
#define count a3

routine PIE_SYMBOL(extremes)
    ee.zero.q q6
    ee.zero.q q7
    loop count, .Lcompared
    ee.vld.128.ip q0, values, 16
    ee.vmin.s16 q6, q6, q0
    ee.vmax.s16 q7, q7, q0
.Lcompared:
    ee.vst.128.ip q6, results, 16
    ee.vst.128.ip q7, results, 16
end_routine PIE_SYMBOL(extremes)

#define points a2
#define turns a3
#define shift a5
#define quarter a6
#define rounds a7
#define narrowing a8
#define point a9
#define turn a10
#define first_half a11
#define second_half a12
#define factor a13

// Loads the next quarter's points, and scales them. q6 has the factor, and q7 what rounds it.
.macro load_scaled x
    ee.vld.128.xp \x, point, quarter
    ee.mov.s16.qacc q7
    ee.vmulas.s16.qacc \x, q6
    ee.srcmb.s16.qacc \x, shift, 0
.endm

// Each point of x times i goes to y. It takes one more register.
.macro times_i x, y, real
    ee.orq \real, \x, \x
    ee.orq \y, \x, \x
    ee.vunzip.16 \real, \y
    ee.zero.q q7
    ee.vsubs.s16 \y, q7, \y
    ee.vzip.16 \y, \real
.endm

// x * w is x's real part times w, plus its imaginary part times i * w.
.macro turn_points x
    ee.vld.128.xp q4, turn, quarter
    times_i q4, q5, q6
    ee.orq q6, \x, \x
    ee.vzip.16 \x, q6
    ee.vldbc.16 q7, second_half
    ee.vunzip.32 \x, q6
    ee.mov.s16.qacc q7
    ee.vmulas.s16.qacc \x, q4
    ee.vmulas.s16.qacc q6, q5
    ee.srcmb.s16.qacc \x, narrowing, 0
.endm

routine PIE_SYMBOL(fft_pass), 16
    // Three constants go on the stack, to be copied into every lane.
    addi factor, sp, 4
    movi point, 1
    slli turn, point, 13
    addi turn, turn, -1
    s16i turn, factor, 0
    addi second_half, sp, 2
    slli turn, point, 14
    s16i turn, second_half, 0
    mov first_half, sp
    ssl shift
    sll turn, point
    srli turn, turn, 1
    s16i turn, first_half, 0

    movi narrowing, 15
    movi rounds, 16
    movi quarter, 256  // in bytes
.Lbutterflies:
    mov point, points
    mov turn, turns
    ee.vldbc.16 q6, factor
    ee.vldbc.16 q7, first_half
    load_scaled q0
    load_scaled q1
    load_scaled q2
    load_scaled q3
    turn_points q1
    turn_points q2
    turn_points q3

    ee.vadds.s16 q4, q0, q2
    ee.vsubs.s16 q5, q0, q2
    ee.vadds.s16 q2, q1, q3
    ee.vsubs.s16 q1, q1, q3
    times_i q1, q3, q6
    ee.vadds.s16 q0, q4, q2
    ee.vsubs.s16 q2, q4, q2
    ee.vsubs.s16 q1, q5, q3
    ee.vadds.s16 q3, q5, q3

    // From a vector for each result to a vector for each butterfly.
    ee.vzip.32 q0, q2
    ee.vzip.32 q1, q3
    ee.vzip.32 q0, q1
    ee.vzip.32 q2, q3
    ee.vst.128.ip q0, results, 16
    ee.vst.128.ip q1, results, 16
    ee.vst.128.ip q2, results, 16
    ee.vst.128.ip q3, results, 16
    addi points, points, 16
    addi turns, turns, 16
    addi rounds, rounds, -1
    bnez rounds, .Lbutterflies
end_routine PIE_SYMBOL(fft_pass)

#endif
