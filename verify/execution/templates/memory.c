/* memcpy and memset, a word at a time where they can, for the cores that memory.S does not suit. */
#include <stddef.h>
#include <stdint.h>

/* Volatile, or a compiler would turn each loop back into a call of its own function. */
typedef volatile uint32_t word __attribute__((may_alias));

void *memcpy(void *to, const void *from, size_t size)
{
    volatile uint8_t *a = to;
    const uint8_t *b = from;
    if ((((uintptr_t)a | (uintptr_t)b) & 3) == 0)
        for (; size >= 4; size -= 4, a += 4, b += 4)
            *(word *)a = *(const word *)b;
    while (size--)
        *a++ = *b++;
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    volatile uint8_t *a = to;
    if (((uintptr_t)a & 3) == 0)
        for (; size >= 4; size -= 4, a += 4)
            *(word *)a = (uint8_t)byte * 0x01010101u;
    while (size--)
        *a++ = (uint8_t)byte;
    return to;
}

#ifdef __arm__
#define UNDER_EACH_ALIGNMENT(name, parameters, body) \
    void name parameters { body; }                   \
    void name##4 parameters { body; }                \
    void name##8 parameters { body; }
UNDER_EACH_ALIGNMENT(__aeabi_memcpy, (void *to, const void *from, size_t n), memcpy(to, from, n))
UNDER_EACH_ALIGNMENT(__aeabi_memset, (void *to, size_t n, int byte), memset(to, byte, n))
UNDER_EACH_ALIGNMENT(__aeabi_memclr, (void *to, size_t n), memset(to, 0, n))
#endif
