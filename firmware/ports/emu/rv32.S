  .section .entry, "ax"
  .globl entry, host_call
host_call:  // the emulator stops on reaching the start of flash
  ret
entry:
  la sp, stack_top
  j start
