/* Firmware that checks generated libraries against known answers. */
#include "board/board.h"
#include "fill/fill.h"

#include "first/fpr.h"
#include "second/fpr.h"
#ifdef WITH_KEM
#include "kem/mlkem.h"
#endif
#ifdef WITH_SIGN
#include "sign/mldsa.h"
#endif

/* 1.1 * -3.3 = -3.63, as IEEE 754 doubles. */
static const uint64_t factors[2] = {0x3ff199999999999a, 0xc00a666666666666};
static const uint64_t product = 0xc00d0a3d70a3d70a;

/* Assembly, at order 1. */
static int multiplies_at_order_1(maskc_rng *rng)
{
    uint64_t x[MASKED_FPR_SHARES], y[MASKED_FPR_SHARES], plain;
    if (masked_fpr_share_u64(x, &factors[0], 1, rng) ||
        masked_fpr_share_u64(y, &factors[1], 1, rng) || masked_fpr_mul(x, x, y, rng))
        return 0;
    masked_fpr_recombine_u64(&plain, x, 1);
    return plain == product;
}

/* The same spec, at order 2 and under another prefix. */
static int multiplies_at_order_2(maskc_rng *rng)
{
    uint64_t x[FPR2_SHARES], y[FPR2_SHARES], plain;
    if (fpr2_share_u64(x, &factors[0], 1, rng) || fpr2_share_u64(y, &factors[1], 1, rng) ||
        fpr2_mul(x, x, y, rng))
        return 0;
    fpr2_recombine_u64(&plain, x, 1);
    return plain == product;
}

static int broken_fill(void *context, uint32_t *words, size_t count)
{
    (void)context, (void)words, (void)count;
    return 1;
}

static int reports_a_broken_generator(void)
{
    uint64_t x[MASKED_FPR_SHARES] = {1, 2}, result[MASKED_FPR_SHARES] = {3, 4};
    maskc_rng rng;
    maskc_rng_init(&rng, broken_fill, NULL);
    return masked_fpr_mul(result, x, x, &rng) == MASKC_ERROR_RNG && !result[0] && !result[1];
}

#ifdef WITH_KEM
/* ML-KEM-768 with d, z = 0, 1, ..., 63 and m = 64, ..., 95. The answer is kyber-py's. */
static const uint8_t shared_secret[32] = {
    0x9c, 0xdd, 0xd0, 0x89, 0xff, 0xe7, 0x0e, 0x39, 0x96, 0xe7, 0x6f, 0x7c, 0x8d, 0x06, 0x74, 0x6d,
    0xf3, 0x4d, 0x07, 0xe8, 0x65, 0x7b, 0xc0, 0xfc, 0xf2, 0xbb, 0x0e, 0x1c, 0x30, 0x84, 0xae, 0xa1,
};

static int is_the_shared_secret(const uint8_t *shares)
{
    uint8_t plain[32], difference = 0;
    masked_mlkem_recombine_u8(plain, shares, 32);
    for (size_t i = 0; i < 32; i++)
        difference |= plain[i] ^ shared_secret[i];
    return difference == 0;
}

static int agrees_on_a_key(maskc_rng *rng)
{
    static masked_mlkem_Key key;
    static uint8_t pk[1184], ct[1088];
    uint8_t counting[96];
    MASKC_ALIGNED uint8_t seed[MASKED_MLKEM_SHARES][64], m[MASKED_MLKEM_SHARES][32];
    MASKC_ALIGNED uint8_t sent[MASKED_MLKEM_SHARES][32], received[MASKED_MLKEM_SHARES][32];
    for (size_t i = 0; i < sizeof counting; i++)
        counting[i] = (uint8_t)i;
    if (masked_mlkem_share_u8((uint8_t *)seed, counting, 64, rng) ||
        masked_mlkem_share_u8((uint8_t *)m, counting + 64, 32, rng) ||
        masked_mlkem_keygen(pk, &key, seed, rng) || masked_mlkem_encaps(ct, sent, pk, m, rng) ||
        masked_mlkem_decaps(received, &key, ct, rng))
        return 0;
    return is_the_shared_secret((uint8_t *)sent) && is_the_shared_secret((uint8_t *)received);
}
#endif

#ifdef WITH_SIGN
/* ML-DSA-65 with a seed of zeros, signing the byte 5 deterministically. The answer is dilithium-py's. */
static int signs(maskc_rng *rng)
{
    static const uint8_t zeros[32] = {0}, message = 5;
    static const uint8_t start[8] = {0x63, 0xf2, 0xb9, 0xbc, 0x95, 0xba, 0xb4, 0x8e};
    static masked_mldsa_Key key;
    static uint8_t pk[1952], signature[3309];
    MASKC_ALIGNED uint8_t seed[MASKED_MLDSA_SHARES][32], rnd[MASKED_MLDSA_SHARES][32];
    uint8_t valid;
    if (masked_mldsa_share_u8((uint8_t *)seed, zeros, 32, rng) ||
        masked_mldsa_share_u8((uint8_t *)rnd, zeros, 32, rng) ||
        masked_mldsa_keygen(pk, &key, seed, rng) ||
        masked_mldsa_sign(signature, &key, &message, 1, NULL, 0, rnd, rng) ||
        masked_mldsa_verify(&valid, pk, &message, 1, NULL, 0, signature, rng))
        return 0;
    for (size_t i = 0; i < sizeof start; i++)
        valid &= signature[i] == start[i];
    return valid;
}
#endif

static int report(const char *name, int passed)
{
    board_print(name);
    board_print(passed ? ": ok\n" : ": FAILED\n");
    return !passed;
}

int main(void)
{
    uint32_t state = 1;
    int failures = 0;
    maskc_generator generator;
    maskc_rng rng;
    /* A product seeds it from the chip's true source, such as fill_stm32f4. */
    if (maskc_generator_init(&generator, fill_predictable, &state))
        return 1;
    maskc_rng_init(&rng, maskc_generator_fill, &generator);
    failures += report("fpr mul, order 1", multiplies_at_order_1(&rng));
    failures += report("fpr mul, order 2", multiplies_at_order_2(&rng));
    failures += report("failing fill", reports_a_broken_generator());
#ifdef WITH_KEM
    failures += report("ML-KEM-768", agrees_on_a_key(&rng));
#endif
#ifdef WITH_SIGN
    failures += report("ML-DSA-65", signs(&rng));
#endif
    return failures;
}
