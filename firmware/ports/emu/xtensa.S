// Windowed, which the simulator lets code of either convention call.
  .text
  .globl entry, host_call

  .align 4
entry:
  movi a1, stack_top - 16
  call8 start

  .align 4
  .type host_call, @function
host_call:
  entry a1, 16
  simcall
  retw
  .size host_call, . - host_call
