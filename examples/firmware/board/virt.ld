/* QEMU's RISC-V board starts at the first byte of its memory. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x80000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x80400000, LENGTH = 4M
}

ENTRY(start)

SECTIONS {
    .text : {
        KEEP(*(.vectors)) *(.text .text.*) *(.rodata .rodata.* .srodata .srodata.*) . = ALIGN(4);
    } > FLASH
    .data : {
        data_start = .; *(.data .data.* .sdata .sdata.*) . = ALIGN(4); data_end = .;
    } > RAM AT > FLASH
    .bss (NOLOAD) : { *(.bss .bss.* .sbss .sbss.* COMMON) . = ALIGN(4); bss_end = .; } > RAM
    /DISCARD/ : { *(.eh_frame) }
}

data_source = LOADADDR(.data);
stack_top = ORIGIN(RAM) + LENGTH(RAM);
