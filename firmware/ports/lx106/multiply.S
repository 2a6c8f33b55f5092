// For `emu`, whose cores have the ESP32s' long multiplication. QEMU's takes arithmetic.cpp's.
  .text

  .globl __umulsidi3
  .balign 4
__umulsidi3:
  mull a4, a2, a3
  muluh a3, a2, a3
  mov a2, a4
  ret

  .globl __muldi3
  .balign 4
__muldi3:
  mull a3, a3, a4
  mull a5, a2, a5
  add a3, a3, a5
  muluh a5, a2, a4
  add a3, a3, a5
  mull a2, a2, a4
  ret
