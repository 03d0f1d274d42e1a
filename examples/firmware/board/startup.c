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
    register uint32_t r0 __asm__("r0") = operation;
    register uintptr_t r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

void board_print(const char *text)
{
    semihost(SYS_WRITE0, (uintptr_t)text);
}

static void fault(void)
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

__attribute__((section(".vectors"), used)) static const struct {
    uint32_t *stack;
    void (*handlers[3])(void);
} vectors = {stack_top, {reset, fault, fault}};
