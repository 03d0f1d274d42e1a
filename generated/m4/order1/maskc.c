/* The functions of maskc.h. They are weak, so that several output folders link together.
 *
 * The helpers are conveniences outside the proof. They work one limb at a time, through volatile
 * accesses and value barriers, and never hold two shares of an element in one variable, except
 * to recombine them.
 */
#include "maskc_chacha.h"

#define WEAK __attribute__((weak))
#define BATCH 16

WEAK void maskc_rng_init(maskc_rng *rng, maskc_fill fill, void *context)
{
    rng->fill = fill;
    rng->context = context;
}

/* ---- The generator ---- */

#ifndef MASKC_WORDS_PER_SEED
#define MASKC_WORDS_PER_SEED ((size_t)1 << 18)
#endif

static void wipe_words(volatile uint32_t *words, size_t count)
{
    while (count)
        words[--count] = 0;
}

/* The old key stays in the new one, so one weak seed does no harm. */
static int reseed(maskc_generator *generator)
{
    uint32_t seed[8] = {0};
    int failed = !generator->entropy || generator->entropy(generator->context, seed, 8), i;
    for (i = 0; i < 8; i++)
        generator->key[i] ^= seed[i];
    wipe_words(seed, 8);
    generator->left = failed ? 0 : MASKC_WORDS_PER_SEED;
    return failed ? MASKC_ERROR_RNG : MASKC_OK;
}

/* The first `count` words of the key stream. The next eight replace the key, so that nothing
 * which stays in memory gives earlier words: Bernstein's "fast-key-erasure". */
static void expand(uint32_t key[8], uint32_t *words, size_t count)
{
    uint32_t last[32], counter = 0;
    size_t i;
    for (; count >= 16; count -= 16, words += 16)
        maskc_chacha(key, counter++, words);
    maskc_chacha(key, counter, last);
    if (count > 8)
        maskc_chacha(key, counter + 1, last + 16);
    for (i = 0; i < count; i++)
        words[i] = last[i];
    for (i = 0; i < 8; i++)
        key[i] = last[count + i];
    wipe_words(last, count > 8 ? 32 : 16);
    MASKC_CHACHA_WIPE();
}

WEAK int maskc_generator_init(maskc_generator *generator, maskc_fill entropy, void *context)
{
    wipe_words(generator->key, 8);
    generator->entropy = entropy;
    generator->context = context;
    return reseed(generator);
}

WEAK int maskc_generator_fill(void *context, uint32_t *words, size_t count)
{
    maskc_generator *generator = (maskc_generator *)context;
    while (count) {
        size_t now;
        if (!generator->left && reseed(generator))
            return MASKC_ERROR_RNG;
        now = count < generator->left ? count : generator->left;
        expand(generator->key, words, now);
        generator->left -= now;
        words += now;
        count -= now;
    }
    return MASKC_OK;
}

/* ---- The helpers ---- */

/* A word of up to 64 bits, or a residue, is one limb. */
static size_t limb_size(const maskc_sharing *how)
{
    return how->size > 8 ? 4 : how->size;
}

/* Its logarithm, since some cores cannot divide. */
static size_t limb_shift(const maskc_sharing *how)
{
    return limb_size(how) / 2 - limb_size(how) / 8;
}

static uint64_t limb_mask(const maskc_sharing *how, size_t offset)
{
    size_t bits = how->width - 8 * offset;
    if (bits > 8 * limb_size(how))
        bits = 8 * limb_size(how);
    /* By halves: on a small core a shift of 64 bits would call the compiler's helper. */
    if (bits <= 32)
        return UINT32_MAX >> (32 - bits);
    return (uint64_t)(UINT32_MAX >> (64 - bits)) << 32 | UINT32_MAX;
}

static uint64_t load(const maskc_sharing *how, const uint8_t *at)
{
    switch (limb_size(how)) {
    case 1: return maskc_load_u8(at);
    case 2: return maskc_load_u16(at);
    case 4: return maskc_load_u32(at);
    default: return maskc_load_u64(at);
    }
}

static void store(const maskc_sharing *how, uint8_t *at, uint64_t limb)
{
    switch (limb_size(how)) {
    case 1: maskc_store_u8(at, (uint32_t)limb); break;
    case 2: maskc_store_u16(at, (uint32_t)limb); break;
    case 4: maskc_store_u32(at, (uint32_t)limb); break;
    default: maskc_store_u64(at, limb);
    }
}

/* Adds `term` to the limb at `offset` of an element, or subtracts it, in the sharing's group. */
static void combine(const maskc_sharing *how, uint8_t *element, size_t offset, uint64_t term,
                    int subtract)
{
    do {
        uint64_t limb = load(how, element + offset);
        if (!how->additive)
            limb ^= term;
        else
            limb = subtract ? limb - term : limb + term - how->modulus;
        MASKC_PIN(limb);
        if (how->modulus) {
            uint64_t negative = 0 - (limb >> 63);
            MASKC_PIN(negative);
            limb += negative & how->modulus;
        }
        store(how, element + offset, limb & limb_mask(how, offset));
        term = limb >> 32 & 1; /* the carry or the borrow */
        offset += limb_size(how);
    } while (how->additive && offset < how->size);
}

typedef struct {
    uint32_t words[2 * BATCH];
    size_t left;
} batch;

/* A uniform limb or residue, from words that give no other. It asks `fill` for no more than
 * `wanted` limbs at once. */
static int draw(const maskc_sharing *how, batch *from, uint64_t *limb, size_t offset,
                size_t wanted, maskc_rng *rng)
{
    size_t words = limb_size(how) == 8 ? 2 : 1;
    int tries;
    for (tries = 0; tries < MASKC_TRIES; tries++) {
        if (!from->left) {
            from->left = words * (wanted < BATCH ? wanted : BATCH);
            if (rng->fill(rng->context, from->words, from->left))
                break;
        }
        from->left -= words;
        *limb = load(how, (const uint8_t *)(from->words + from->left)) & limb_mask(how, offset);
        if (!how->modulus || *limb < how->modulus)
            return MASKC_OK;
    }
    return MASKC_ERROR_RNG;
}

/* Moves a fresh mask between each of the first `rows` shares and every later share. The value
 * is the same after each step, so it survives a failure. */
static MASKC_NOINLINE int remask(maskc_state *state, const maskc_sharing *how, uint8_t *shares,
                                 size_t count, size_t stride, size_t rows)
{
    size_t bytes = count * how->size, step = stride * how->size, i, j, at, offset;
    batch masks;
    maskc_mark(state);
    masks.left = 0;
    for (i = 0; i < rows; i++)
        for (j = i + 1; j < how->shares; j++)
            for (at = 0; at < bytes; at += how->size)
                for (offset = 0; offset < how->size; offset += limb_size(how)) {
                    size_t wanted = (bytes - at - offset) >> limb_shift(how);
                    uint64_t mask;
                    if (draw(how, &masks, &mask, offset, wanted, state->rng))
                        return MASKC_ERROR_RNG;
                    combine(how, shares + i * step + at, offset, mask, 1);
                    combine(how, shares + j * step + at, offset, mask, 0);
                }
    return MASKC_OK;
}

static int remask_and_wipe(const maskc_sharing *how, void *shares, size_t count, size_t stride,
                           size_t rows, maskc_rng *rng)
{
    maskc_state state = MASKC_STATE(rng, NULL);
    int status;
    MASKC_RUN(&state, status = remask(&state, how, (uint8_t *)shares, count, stride, rows));
    return status;
}

WEAK int maskc_share_rows(const maskc_sharing *how, void *shares, const void *plain, size_t count,
                          size_t stride, maskc_rng *rng)
{
    size_t bytes = count * how->size, all = how->shares * stride * how->size, at, offset;
    int status;
    if (stride < count)
        return MASKC_ERROR_INDEX;
    if (!count)
        return MASKC_OK;
    for (at = 0; at < bytes; at += how->size)
        for (offset = 0; offset < how->size; offset += limb_size(how)) {
            uint64_t limb = load(how, (const uint8_t *)plain + at + offset);
            store(how, (uint8_t *)shares + at + offset, limb & limb_mask(how, offset));
        }
    maskc_wipe((uint8_t *)shares + bytes, all - bytes);
    status = remask_and_wipe(how, shares, count, stride, 1, rng);
    if (status)
        maskc_wipe(shares, all);
    return status;
}

WEAK int maskc_refresh_rows(const maskc_sharing *how, void *shares, size_t count, size_t stride,
                            maskc_rng *rng)
{
    if (stride < count)
        return MASKC_ERROR_INDEX;
    return remask_and_wipe(how, shares, count, stride, how->shares, rng);
}

WEAK void maskc_recombine_rows(const maskc_sharing *how, void *plain, const void *shares,
                               size_t count, size_t stride)
{
    size_t bytes = count * how->size, step = stride * how->size, i, at, offset;
    for (i = 0; i < how->shares; i++)
        for (at = 0; at < bytes; at += how->size)
            for (offset = 0; offset < how->size; offset += limb_size(how)) {
                uint64_t limb = load(how, (const uint8_t *)shares + i * step + at + offset);
                if (i)
                    combine(how, (uint8_t *)plain + at, offset, limb, 0);
                else
                    store(how, (uint8_t *)plain + at + offset, limb);
            }
}
