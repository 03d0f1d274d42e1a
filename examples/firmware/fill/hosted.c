/* For systems with getentropy. The tests run it on Linux. */
#define _DEFAULT_SOURCE
#include "fill.h"

#include <unistd.h>
#ifdef __APPLE__
#include <sys/random.h>
#endif

#define MOST_WORDS 64 /* getentropy gives up to 256 bytes */

int fill_hosted(void *context, uint32_t *words, size_t count)
{
    (void)context;
    while (count) {
        size_t some = count < MOST_WORDS ? count : MOST_WORDS;
        if (getentropy(words, some * sizeof *words))
            return -1;
        words += some;
        count -= some;
    }
    return 0;
}
