/* The C library and Rust's std come with tables for unwinding, which a program that aborts on a panic never reads. */
SECTIONS {
  /DISCARD/ : { *(EXCLUDE_FILE(*crtbegin*.o *crtend*.o) .eh_frame) *(.gcc_except_table*) }
} INSERT AFTER .text;
