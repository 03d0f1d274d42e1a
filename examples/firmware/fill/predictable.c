/* INSECURE: masks from a xorshift generator protect nothing. */
#include "fill.h"

int fill_predictable(void *context, uint32_t *words, size_t count)
{
    uint32_t *state = context, x = *state;
    while (count--) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
        *words++ = x;
    }
    *state = x;
    return 0;
}
