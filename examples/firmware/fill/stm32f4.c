/* For the STM32F405, F407, F415 and F417. The tests run it on mock registers, but it HAS NOT BEEN
 * RUN ON A BOARD: check the registers against your part's reference manual. The generator needs the
 * 48 MHz output of the PLL.
 */
#include "fill.h"

#ifndef READ /* The tests bring their own. */
#define READ(address) (*(volatile uint32_t *)(address))
#define WRITE(address, value) (READ(address) = (value))
#endif

#define RCC_AHB2ENR 0x40023834u
#define RNG_CR 0x50060800u
#define RNG_SR 0x50060804u
#define RNG_DR 0x50060808u

#define AHB2ENR_RNGEN (1u << 6)
#define CR_RNGEN (1u << 2)
#define SR_READY (1u << 0)
#define SR_CURRENT_ERRORS (1u << 1 | 1u << 2) /* CECS and SECS, which clear themselves */
#define SR_LATCHED_ERRORS (1u << 5 | 1u << 6) /* CEIS and SEIS, which a write of 0 clears */

#define MOST_POLLS 10000

/* Clears the errors, and discards the state that a bad seed may have spoilt. */
static void restart(void)
{
    WRITE(RNG_CR, READ(RNG_CR) & ~CR_RNGEN);
    WRITE(RNG_SR, 0);
    WRITE(RNG_CR, READ(RNG_CR) | CR_RNGEN);
}

void stm32f4_rng_start(void)
{
    WRITE(RCC_AHB2ENR, READ(RCC_AHB2ENR) | AHB2ENR_RNGEN);
    (void)READ(RCC_AHB2ENR); /* waits until the clock is on */
    restart();
}

/* The status is read after the word, since an error may come between the two. */
static int read_word(uint32_t *word)
{
    for (int polls = 0; polls < MOST_POLLS; polls++)
        if (READ(RNG_SR) & SR_READY) {
            *word = READ(RNG_DR);
            return READ(RNG_SR) & (SR_CURRENT_ERRORS | SR_LATCHED_ERRORS) ? -1 : 0;
        }
    return -1;
}

/* Each word must differ from the one before. The first of a call is only compared: it may be the
 * first since a restart, and this way no word stays in memory between calls. */
int fill_stm32f4(void *context, uint32_t *words, size_t count)
{
    uint32_t first = 0;
    int failed = read_word(&first);
    (void)context;
    for (size_t i = 0; i < count && !failed; i++)
        failed = read_word(&words[i]) || words[i] == (i ? words[i - 1] : first);
    if (failed)
        restart();
    return failed ? -1 : 0;
}
