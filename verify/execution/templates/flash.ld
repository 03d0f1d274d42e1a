/* Generated code has no mutable globals, so flash is all there is to lay out. */
SECTIONS {
    . = 0x08000000;
    .text : { *(.text .text.*) }
    .rodata : { *(.rodata .rodata.* .srodata .srodata.*) }
    /DISCARD/ : { *(.ARM.exidx* .ARM.extab* .eh_frame) }
}
