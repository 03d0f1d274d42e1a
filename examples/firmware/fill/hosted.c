/* For Linux, macOS and the BSDs. */
#define _DEFAULT_SOURCE
#include "fill.h"

#include <sys/random.h>
#include <unistd.h>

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
