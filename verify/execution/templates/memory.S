/* memcpy and memset, a word at a time, under their C and run-time ABI names. */
    .syntax unified
    .thumb

    .macro function names:vararg
    .irp name, \names
    .weak \name
    .type \name, %function
    .thumb_func
\name:
    .endr
    .endm

    .section .text.memcpy, "ax", %progbits
    function memcpy, __aeabi_memcpy, __aeabi_memcpy4, __aeabi_memcpy8
    mov ip, r0
    subs r2, #4
    blo 2f
1:  ldr r3, [r1], #4
    str r3, [ip], #4
    subs r2, #4
    bhs 1b
2:  adds r2, #4
    beq 4f
3:  ldrb r3, [r1], #1
    strb r3, [ip], #1
    subs r2, #1
    bne 3b
4:  bx lr

    .section .text.memset, "ax", %progbits
    function __aeabi_memclr, __aeabi_memclr4, __aeabi_memclr8
    movs r2, #0
    function __aeabi_memset, __aeabi_memset4, __aeabi_memset8
    mov r3, r1
    mov r1, r2
    mov r2, r3
    function memset
    mov ip, r0
    uxtb r1, r1
    orr r1, r1, r1, lsl #8
    orr r1, r1, r1, lsl #16
    subs r2, #16
    blo 2f
1:  str r1, [ip, #4]
    str r1, [ip, #8]
    str r1, [ip, #12]
    str r1, [ip], #16
    subs r2, #16
    bhs 1b
2:  adds r2, #16
    beq 4f
3:  strb r1, [ip], #1
    subs r2, #1
    bne 3b
4:  bx lr
