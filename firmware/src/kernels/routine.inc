// Opens and closes a routine of the windowed ABI, in a section that the linker can drop.

.macro routine name, locals=0
    .section .text.\name, "ax", @progbits
    .align 4
    .global \name
    .type \name, @function
\name:
    entry sp, 32 + \locals
.endm

.macro end_routine name
    retw
    .size \name, . - \name
.endm
