/* Random sources for maskc_rng_init. Each returns 0 once it has written all `count` words. */
#ifndef FILL_H
#define FILL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The operating system's generator. No context. */
int fill_hosted(void *context, uint32_t *words, size_t count);

/* The STM32F4's generator. No context; call stm32f4_rng_start once before. A call that
 * fails restarts the generator, so a later one may succeed. Not reentrant. */
void stm32f4_rng_start(void);
int fill_stm32f4(void *context, uint32_t *words, size_t count);

/* INSECURE: for the emulated board, which has no generator. The context is a nonzero uint32_t. */
int fill_predictable(void *context, uint32_t *words, size_t count);

#ifdef __cplusplus
}
#endif

#endif
