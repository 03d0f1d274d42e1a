/* For the STM32F405, F407, F415 and F417. It is compiled by the tests, but HAS NOT BEEN RUN ON A
 * BOARD: check the registers against your part's reference manual. The generator needs the 48 MHz
 * output of the PLL.
 */
#include "fill.h"

#define RCC_AHB2ENR (*(volatile uint32_t *)0x40023834)
#define RNG_CR (*(volatile uint32_t *)0x50060800)
#define RNG_SR (*(volatile uint32_t *)0x50060804)
#define RNG_DR (*(volatile uint32_t *)0x50060808)

#define AHB2ENR_RNGEN (1u << 6)
#define CR_RNGEN (1u << 2)
#define SR_READY (1u << 0)
#define SR_CLOCK_ERROR (1u << 1)
#define SR_SEED_ERROR (1u << 2)

#define MOST_POLLS 10000

void stm32f4_rng_start(void)
{
    RCC_AHB2ENR |= AHB2ENR_RNGEN;
    (void)RCC_AHB2ENR; /* waits until the clock is on */
    RNG_CR |= CR_RNGEN;
}

static int read_word(uint32_t *word)
{
    for (int polls = 0; polls < MOST_POLLS; polls++) {
        uint32_t status = RNG_SR;
        if (status & (SR_CLOCK_ERROR | SR_SEED_ERROR))
            break;
        if (status & SR_READY) {
            *word = RNG_DR;
            return 0;
        }
    }
    return -1;
}

int fill_stm32f4(void *context, uint32_t *words, size_t count)
{
    (void)context;
    while (count--)
        if (read_word(words++))
            return -1;
    return 0;
}
