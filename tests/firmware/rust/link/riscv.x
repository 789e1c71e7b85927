/* QEMU's virt board, which loads the whole image into RAM and jumps to its start. */
ENTRY(_start)
SECTIONS {
  . = 0x80000000;
  .text : { KEEP(*(.text.start)) *(.text .text.*) }
  .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
  .data ALIGN(4K) : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*) }
  stack_top = ALIGN(16) + 16K;
  /DISCARD/ : { *(.eh_frame) }
}
