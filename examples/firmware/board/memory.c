/* All that generated code needs of a C library. Leave this file out if you link one. */
#include <stddef.h>

/* Volatile, or the compiler would turn each loop into a call to the function itself. */
void *memcpy(void *to, const void *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = ((const char *)from)[i];
    return to;
}

void *memset(void *to, int byte, size_t size)
{
    for (size_t i = 0; i < size; i++)
        ((volatile char *)to)[i] = (char)byte;
    return to;
}

/* clang calls them by their names in Arm's run-time ABI. */
#define ABI_NAMES(alignment)                                                \
    void __aeabi_memcpy##alignment(void *to, const void *from, size_t size) \
    {                                                                       \
        memcpy(to, from, size);                                             \
    }                                                                       \
    void __aeabi_memset##alignment(void *to, size_t size, int byte)         \
    {                                                                       \
        memset(to, byte, size);                                             \
    }                                                                       \
    void __aeabi_memclr##alignment(void *to, size_t size)                   \
    {                                                                       \
        memset(to, 0, size);                                                \
    }

ABI_NAMES()
ABI_NAMES(4)
ABI_NAMES(8)
