/* One segment with no padding, which would be most of the file. The program has no variables outside its stack. */
ENTRY(_start)
PHDRS { code PT_LOAD FILEHDR PHDRS FLAGS(5); stack 0x6474e551 FLAGS(6); }
SECTIONS {
  . = 0x400000 + SIZEOF_HEADERS;
  .text : { *(.text*) *(.rodata*) *(.got) } :code
  /DISCARD/ : { *(.eh_frame*) *(.comment) *(.note*) }
}
