/* The Cortex-M4 runtime. The backend copies it into each output, after setting .LHARDENED and the
 * offsets into the context. Its symbols are local, so that outputs link together. */

	.syntax unified
	.thumb

	.macro function name
	.section .text.\name, "ax", %progbits
	.p2align 2
	.type \name, %function
	.thumb_func
\name:
	.endm

	.macro constant register, number
	movw \register, #(\number) & 0xffff
	movt \register, #((\number) >> 16) & 0xffff
	.endm

/* Zeroes r1 bytes at r0, both multiples of four. Changes r0 to r2 and no other register. */
	function maskc_m4_wipe
	movs r2, #0
	subs r1, r1, #128
	blo 2f
1:	.set .Lword, 0
	.rept 32
	str r2, [r0, #.Lword]
	.set .Lword, .Lword + 4
	.endr
	adds r0, r0, #128
	subs r1, r1, #128
	bhs 1b
2:	.irp bit, 6, 5, 4, 3, 2
	tst r1, #1 << \bit
	beq 3f
	.rept 1 << (\bit - 2)
	str r2, [r0], #4
	.endr
3:
	.endr
	bx lr
	.size maskc_m4_wipe, . - maskc_m4_wipe

/* Ends the export whose context is in r12, with the status in r0. */
	function maskc_m4_fail
	ldr r1, [r12, #.LFAILURE]
	bx r1
	.size maskc_m4_fail, . - maskc_m4_fail

/* Has the caller's source write r2 words at r1. r4 is the context, and r5 is lost. The source runs
 * below all the stack that the export uses, so that nothing it leaves there ever meets a share.
 * Afterwards r12 is the context again, r0 to r3 are public, and so are the bus and the latches. */
	.macro fill
	mov r5, sp
	ldr r3, [r4, #.LRNG]
	ldr r0, [r4, #.LFLOOR]
	mov sp, r0
	ldr r0, [r3, #4]
	ldr r3, [r3]
	blx r3
	mov sp, r5
	mov r12, r4
	.if .LHARDENED
	ldr r1, [r4, #.LFLOOR]
	movs r2, #0
	orr r3, r2, r2
	.endif
	cbz r0, 9f
	mvn r0, #0
	b.w maskc_m4_fail
9:
	.endm

/* Saves r0 to r12 and lr in 56 bytes, and puts the context in r4 to r11, which `fill` may push.
 * Hardened, it does so in r0 to r3 too, and the bus is public between any two. */
	.macro save
	.if .LHARDENED
	push {r12, lr}
	sub sp, sp, #48
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	str r\n, [sp, #4 * \n]
	ldr r\n, [sp, #48]
	.endr
	.else
	push {r0-r12, lr}
	.irp n, 4, 5, 6, 7, 8, 9, 10, 11
	mov r\n, r12
	.endr
	.endif
	.endm

/* Returns. Hardened, each register must be public, and the place where it was saved is wiped. */
	.macro restore
	.if .LHARDENED
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11
	ldr r\n, [sp, #4 * \n]
	str r12, [sp, #4 * \n]
	.endr
	add sp, sp, #48
	pop {r12, pc}
	.else
	pop {r0-r12, pc}
	.endif
	.endm

/* Marks the pool at that offset in the context as full. Its used bytes are at r6, r7 of them. */
	.macro take_used pool
	ldr r6, [r4, #\pool + .LSTART]
	ldr r7, [r4, #\pool + .LCAPACITY]
	ldr r0, [r4, #\pool + .LLEFT]
	str r7, [r4, #\pool + .LLEFT]
	add r6, r6, r0
	subs r7, r7, r0
	.endm

	.macro byte_pool name, pool
/* For the entry, where no register holds a secret. Keeps r11 and r12. */
	function maskc_m4_first_fill
	mov r4, r12
	mov r8, lr
	take_used \pool
	mov r1, r6
	lsrs r2, r7, #2
	fill
	bx r8
	.size maskc_m4_first_fill, . - maskc_m4_first_fill

	function \name
	save
	take_used \pool
/* Overwriting shows two random words to one probe. They tell nothing without a second probe. */
	.if .LHARDENED && .LORDER > 1
	mov r0, r6
	mov r1, r7
	bl maskc_m4_wipe
	.endif
	mov r1, r6
	lsrs r2, r7, #2
	fill
	restore
	.size \name, . - \name
	.endm

/* Stores `size` bytes at r6 and moves it on by `step`; `high` counts only if the size is eight. */
	.macro put size, low, high, step
	.if \size == 8
	str \high, [r6, #4]
	.endif
	.if \size == 1
	strb \low, [r6], #\step
	.elseif \size == 2
	strh \low, [r6], #\step
	.else
	str \low, [r6], #\step
	.endif
	.endm

/* Takes a candidate of `width` bytes from r9, and perhaps puts a residue at r6.
 *
 * One of two or four bytes is multiplied by the modulus in r2, and gives the high half of the
 * product unless the low half is above r3: Lemire, "Fast Random Integer Generation in an Interval",
 * rejecting the top of the range. One of eight bytes has its high word masked with r3, and is taken
 * if it is below the modulus in r2 and r5. r11 is zero. */
	.macro candidate modulus, size, width
	.if .LHARDENED
	put \size, r11, r11, 0
	umull r0, r1, r11, r11
	.endif
	.if \width == 2
	ldrh r0, [r9], #2
	muls r0, r2, r0
	cmp r3, r0, lsl #16
	blo 8f
	lsrs r0, r0, #16
	.elseif \modulus == 0x100000000
	ldr r0, [r9], #4
	.elseif \width == 4
	ldr r0, [r9], #4
	umull r1, r0, r0, r2
	cmp r3, r1
	blo 8f
	.else
	ldr r1, [r9, #4]
	ldr r0, [r9], #8
	ands r1, r1, r3
	cmp r0, r2
	sbcs lr, r1, r5
	.if .LHARDENED
	mov lr, r11
	.endif
	bhs 8f
	.endif
	put \size, r0, r1, \size
8:
	.endm

/* Uniform residues of `size` bytes, by rejection. Each round asks for no more candidates than there
 * are places left up to r7, and r10 is their end. .LTRIES rejections in a row are a failure: r8
 * counts down those of the rounds that give nothing, and 0(sp) is where this one began. */
	.macro residue_pool name, pool, modulus, size, width, bound
	function \name
	save
	take_used \pool
	add r7, r7, r6
	sub sp, sp, #4 + .LCANDIDATES
	mov r11, #0
0:	mov r8, #.LTRIES * \width
1:	str r6, [sp]
	subs r2, r7, r6
	.if \width > \size
	lsls r2, r2, #1
	.endif
	cmp r2, #.LCANDIDATES
	bls 2f
	mov r2, #.LCANDIDATES
2:	sub r8, r8, r2
	add r1, sp, #4
	mov r9, r1
	add r10, r1, r2
	adds r2, r2, #3
	lsrs r2, r2, #2
	fill
	constant r2, \modulus
	constant r3, \bound
	.if \width == 8
	constant r5, \modulus >> 32
	.endif
	b 4f
3:	candidate \modulus, \size, \width
4:	sub r12, r10, r9
	tst r12, #3 * \width
	bne 3b
	b 6f
5:	.rept 4
	candidate \modulus, \size, \width
	.endr
6:	cmp r9, r10
	blo 5b

	.if .LHARDENED
	umull r0, r1, r11, r11
	add r0, sp, #4
	subs r1, r10, r0
	adds r1, r1, #3
	bic r1, r1, #3
	bl maskc_m4_wipe
	.endif
	mov r12, r4
	cmp r6, r7
	beq 7f
	ldr r0, [sp]
	cmp r0, r6
	bne 0b
	cmp r8, #0
	bgt 1b
	mvn r0, #0
	b.w maskc_m4_fail
7:	add sp, sp, #4 + .LCANDIDATES
	restore
	.size \name, . - \name
	.endm
