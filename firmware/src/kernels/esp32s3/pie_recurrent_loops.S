// `Dot` of pie_recurrent.cpp, for aligned rows of a multiple of 16 elements. The compiler has shown
// that the sum fits 40 bits. The portable kernel has the twins.
#include "pie.h"

#if EDGEDL_PIE
#include "../routine.inc"

#define weights a2
#define inputs a3
#define count a4
#define low_word a2
#define high_word a3

.macro start_sum
    srli count, count, 4
    ee.zero.accx
.endm

.macro read_sum
    rur.accx_0 low_word
    rur.accx_1 high_word
    sext high_word, high_word, 7
.endm

routine PIE_SYMBOL(dot_8)
    start_sum
    ee.zero.q q7
    loop count, .Lsummed_8
    ee.vld.128.ip q0, weights, 16
    ee.vld.128.ip q2, inputs, 16
    ee.vcmp.lt.s8 q1, q0, q7
    ee.vld.128.ip q3, inputs, 16
    ee.vzip.8 q0, q1
    ee.vmulas.s16.accx q0, q2
    ee.vmulas.s16.accx q1, q3
.Lsummed_8:
    read_sum
end_routine PIE_SYMBOL(dot_8)

routine PIE_SYMBOL(dot_16)
    start_sum
    loop count, .Lsummed_16
    ee.vld.128.ip q0, weights, 16
    ee.vld.128.ip q2, inputs, 16
    ee.vld.128.ip q1, weights, 16
    ee.vld.128.ip q3, inputs, 16
    ee.vmulas.s16.accx q0, q2
    ee.vmulas.s16.accx q1, q3
.Lsummed_16:
    read_sum
end_routine PIE_SYMBOL(dot_16)

#endif
