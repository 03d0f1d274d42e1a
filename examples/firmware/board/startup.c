/* Reset, faults, and output by semihosting. */
#include "board.h"

#include <stdint.h>

#define CPACR (*(volatile uint32_t *)0xe000ed88)
#define CPACR_FPU (0xfu << 20)

#define SYS_WRITE0 0x04
#define SYS_EXIT 0x18
#define APPLICATION_EXIT 0x20026
#define RUN_TIME_ERROR 0x20023

extern uint32_t data_source[], data_start[], data_end[], bss_end[], stack_top[];
int main(void);
void reset(void);

static void semihost(uint32_t operation, uintptr_t argument)
{
#ifdef __riscv
    register uint32_t a0 __asm__("a0") = operation;
    register uintptr_t a1 __asm__("a1") = argument;
    /* A debugger knows the call by these three instructions, uncompressed and in one page. */
    __asm__ volatile(".p2align 4; .option push; .option norvc\n"
                     "slli x0, x0, 31; ebreak; srai x0, x0, 7\n"
                     ".option pop" : "+r"(a0) : "r"(a1) : "memory");
#else
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
#endif
}

void board_print(const char *text)
{
    semihost(SYS_WRITE0, (uintptr_t)text);
}

__attribute__((used, aligned(4))) static void fault(void)
{
    board_print("fault\n");
    semihost(SYS_EXIT, RUN_TIME_ERROR);
}

void reset(void)
{
    uint32_t *from = data_source, *to = data_start;
#ifdef __ARM_FP
    CPACR |= CPACR_FPU;
    __asm__ volatile("dsb; isb" : : : "memory");
#endif
    while (to < data_end)
        *to++ = *from++;
    while (to < bss_end)
        *to++ = 0;
    semihost(SYS_EXIT, main() ? RUN_TIME_ERROR : APPLICATION_EXIT);
}

#ifdef __riscv
__asm__(".section .vectors, \"ax\"\n"
        ".global start\n"
        "start: la sp, stack_top; la t0, fault\n"
        ".insn i SYSTEM, 1, x0, t0, 0x305\n" /* csrw mtvec, t0 */
        "j reset\n"
        ".previous");
#else
__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
#endif
