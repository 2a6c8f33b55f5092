/* Follows a machine's script, which defines the regions CODE and RAM. */
ENTRY(entry)
SECTIONS {
  .text : { KEEP(*(.entry)) *(.literal .literal.* .text .text.*) } > CODE
  .rodata : ALIGN(16) {
    *(.rodata .rodata.* .srodata .srodata.* .data.rel.ro*)
    . = ALIGN(4);
    constructors_start = .;
    KEEP(*(SORT(.init_array.*) .init_array .ctors))
    constructors_end = .;
  } > CODE
  /* First in RAM, so that an overflow leaves it instead of damaging it. */
  .stack (NOLOAD) : { . += 8K; stack_top = .; } > RAM
  .data : { *(.data .data.* .sdata .sdata.*) } > RAM
  .bss (NOLOAD) : { *(.sbss .sbss.* .bss .bss.* COMMON) . = ALIGN(16); heap_start = .; } > RAM
  heap_end = ORIGIN(RAM) + LENGTH(RAM);
  /DISCARD/ : { *(.eh_frame*) }
}
