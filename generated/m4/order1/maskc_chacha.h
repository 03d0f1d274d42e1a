/* One block of ChaCha8 with a zero nonce: Bernstein, "ChaCha, a variant of Salsa20". */
#ifndef MASKC_CHACHA_H
#define MASKC_CHACHA_H

#include "maskc_internal.h"

#if defined(__thumb2__) && defined(__ARM_ARCH_PROFILE) && __ARM_ARCH_PROFILE == 'M'

/* A rotation is free in the operand that next uses the word. So between quarter rounds each b
 * still has to be rotated right by 25, and each d by 24. */
#define MASKC_QUARTER(a, b, c, d)                                               \
    "add " #a "," #a "," #b ",ror #25\n" "eor " #d "," #a "," #d ",ror #24\n"   \
    "add " #c "," #c "," #d ",ror #16\n" "eor " #b "," #c "," #b ",ror #25\n"   \
    "add " #a "," #a "," #b ",ror #20\n" "eor " #d "," #a "," #d ",ror #16\n"   \
    "add " #c "," #c "," #d ",ror #24\n" "eor " #b "," #c "," #b ",ror #20\n"
#define MASKC_WORD(r, low, high) "movw " #r ",#" #low "\n" "movt " #r ",#" #high "\n"
#define MASKC_UNUSED __attribute__((unused))

/* The rows are r0-r3, r4-r7, the stack and r8-r11. Half of the third is in r12 and lr at a time.
 * Above it on the stack lie the count of rounds, and from sp + 24 the arguments. */
static __attribute__((naked, noinline)) void maskc_chacha(MASKC_UNUSED const uint32_t key[8],
                                                          MASKC_UNUSED uint32_t counter,
                                                          MASKC_UNUSED uint32_t block[16])
{
    __asm__(".syntax unified\n"
            "push {r0-r2, r4-r11, lr}\n" "sub sp, #24\n"
            "ror r8, r1, #8\n" "mov r9, #0\n" "mov r10, #0\n" "mov r11, #0\n"
            "ldm r0!, {r4-r7}\n"
            "ldr r12, [r0]\n" "ldr lr, [r0, #4]\n" "ldr r2, [r0, #8]\n" "ldr r3, [r0, #12]\n"
            "str r2, [sp, #8]\n" "str r3, [sp, #12]\n"
            "ror r4, r4, #7\n" "ror r5, r5, #7\n" "ror r6, r6, #7\n" "ror r7, r7, #7\n"
            "movs r0, #4\n" "str r0, [sp, #16]\n"
            MASKC_WORD(r0, 0x7865, 0x6170) MASKC_WORD(r1, 0x646e, 0x3320)
            MASKC_WORD(r2, 0x2d32, 0x7962) MASKC_WORD(r3, 0x6574, 0x6b20)
            "1:\n"
            MASKC_QUARTER(r0, r4, r12, r8) MASKC_QUARTER(r1, r5, lr, r9)
            "str r12, [sp]\n" "str lr, [sp, #4]\n" "ldr r12, [sp, #8]\n" "ldr lr, [sp, #12]\n"
            MASKC_QUARTER(r2, r6, r12, r10) MASKC_QUARTER(r3, r7, lr, r11)
            MASKC_QUARTER(r0, r5, r12, r11) MASKC_QUARTER(r1, r6, lr, r8)
            "str r12, [sp, #8]\n" "str lr, [sp, #12]\n"
            "ldr lr, [sp, #16]\n" "subs lr, lr, #1\n" "str lr, [sp, #16]\n"
            "ldr r12, [sp]\n" "ldr lr, [sp, #4]\n"
            MASKC_QUARTER(r2, r7, r12, r9) MASKC_QUARTER(r3, r4, lr, r10)
            "bne 1b\n"
            "str r12, [sp]\n" "str lr, [sp, #4]\n" "ldr r12, [sp, #32]\n"
            MASKC_WORD(lr, 0x7865, 0x6170) "add r0, lr\n"
            MASKC_WORD(lr, 0x646e, 0x3320) "add r1, lr\n"
            MASKC_WORD(lr, 0x2d32, 0x7962) "add r2, lr\n"
            MASKC_WORD(lr, 0x6574, 0x6b20) "add r3, lr\n"
            "stm r12!, {r0-r3}\n" "ldr lr, [sp, #24]\n" "ldm lr!, {r0-r3}\n"
            "add r0, r0, r4, ror #25\n" "add r1, r1, r5, ror #25\n"
            "add r2, r2, r6, ror #25\n" "add r3, r3, r7, ror #25\n"
            "stm r12!, {r0-r3}\n" "ldm lr, {r0-r3}\n" "ldm sp, {r4-r7}\n"
            "add r0, r4\n" "add r1, r5\n" "add r2, r6\n" "add r3, r7\n"
            "ldr r4, [sp, #28]\n" "add r4, r4, r8, ror #24\n"
            "ror r5, r9, #24\n" "ror r6, r10, #24\n" "ror r7, r11, #24\n"
            "stm r12, {r0-r7}\n"
            "movs r0, #0\n" "movs r1, #0\n" "movs r2, #0\n" "movs r3, #0\n" "stm sp, {r0-r3}\n"
            "add sp, #36\n" "pop {r4-r11, pc}\n");
}

#define MASKC_CHACHA_WIPE() (void)0

#else

#define MASKC_STEP(a, b, d, by) (x[a] += x[b], x[d] ^= x[a], x[d] = x[d] << by | x[d] >> (32 - by))
#define MASKC_QUARTER(a, b, c, d) \
    (MASKC_STEP(a, b, d, 16), MASKC_STEP(c, d, b, 12), MASKC_STEP(a, b, d, 8), MASKC_STEP(c, d, b, 7))

static MASKC_NOINLINE void maskc_chacha(const uint32_t key[8], uint32_t counter, uint32_t block[16])
{
    uint32_t x[16] = {0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
    int i;
    for (i = 0; i < 8; i++)
        x[4 + i] = key[i];
    x[12] = counter;
    for (i = 0; i < 16; i++)
        block[i] = x[i];
    for (i = 0; i < 4; i++) {
        MASKC_QUARTER(0, 4, 8, 12), MASKC_QUARTER(1, 5, 9, 13);
        MASKC_QUARTER(2, 6, 10, 14), MASKC_QUARTER(3, 7, 11, 15);
        MASKC_QUARTER(0, 5, 10, 15), MASKC_QUARTER(1, 6, 11, 12);
        MASKC_QUARTER(2, 7, 8, 13), MASKC_QUARTER(3, 4, 9, 14);
    }
    for (i = 0; i < 16; i++)
        block[i] += x[i];
}

/* The compiler may have left the key anywhere in that function's frame. */
#define MASKC_CHACHA_WIPE() maskc_wipe_stack(UINTPTR_MAX)

#endif
#endif
