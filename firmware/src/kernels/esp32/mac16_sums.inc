// Starts and ends a sum, in a3 to a9.

#define y a3
#define bias a4
#define head a5 /* a record's second word */
#define low a6
#define high a7
#define t a8
#define u a9

.macro head_byte target, offset
    extui \target, head, 8 * (\offset - RECORD_BIAS_HIGH), 8
.endm

.macro set_shift
    head_byte u, RECORD_SHIFT
    wsr.sar u
.endm

.macro start_sum
    wsr.acclo bias
    wsr.acchi head
.endm

.macro shifted_sum
    rsr.acclo t
    rsr.acchi u
    src t, u, t
.endm

.macro put y_bytes
.if \y_bytes == 1
    s8i t, y, 0
.else
    s16i t, y, 0
.endif
.endm

.macro finish_sum y_bytes
    shifted_sum
    max t, t, low
    min t, t, high
    put \y_bytes
.endm

// Adds to a field. Its old value is left in `old`, and then its new one in `t`.
.macro advance old, base, field, amount
    l32i \old, \base, \field
    addi t, \old, \amount
    s32i t, \base, \field
.endm
