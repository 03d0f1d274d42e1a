/* What both adapters need beside the generated code. */
#ifndef MASKS_H
#define MASKS_H

#include <string.h>

#include "maskc.h"
#include "randombytes.h"

/* Masks come from randombytes too, unless KEM_FILL or SIGN_FILL names a maskc_fill.
 * Name one where randombytes is seeded to produce known answers:
 * masks would use up its stream, and be predictable. */
#ifdef SIGN_FILL
#define KEM_FILL SIGN_FILL
#endif
#ifdef KEM_FILL
int KEM_FILL(void *context, uint32_t *words, size_t count);
#else
static int KEM_FILL(void *context, uint32_t *words, size_t count)
{
    (void)context;
    return randombytes((uint8_t *)words, count * sizeof *words);
}
#endif

static maskc_rng masks(void)
{
    maskc_rng rng;
    maskc_rng_init(&rng, KEM_FILL, NULL);
    return rng;
}

static void wipe(void *memory, size_t size)
{
    memset(memory, 0, size);
    __asm__ volatile("" : : "r"(memory) : "memory");
}

#endif
