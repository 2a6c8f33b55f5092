MEMORY {
  CODE (rx) : ORIGIN = 0x60000000, LENGTH = 4M
  RAM (rw) : ORIGIN = 0x60800000, LENGTH = 4M
}
/* The de212 core starts here, whatever the ELF file says. */
SECTIONS { .reset 0x50000000 : { KEEP(*(.reset)) } }
