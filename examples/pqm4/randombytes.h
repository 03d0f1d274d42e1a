/* Your project has its own copy of this header. */
#ifndef RANDOMBYTES_H
#define RANDOMBYTES_H

#include <stddef.h>
#include <stdint.h>

/* Returns 0 once it has written `count` fresh uniform bytes. */
int randombytes(uint8_t *bytes, size_t count);

#endif
