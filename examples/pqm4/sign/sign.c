/* See api.h. mldsa.mldsa is compiled with `--prefix masked_sign_`. */

#include "api.h"

#include <string.h>

#include "../masks.h"
#include "mldsa.h"

#define SHARES MASKED_SIGN_SHARES
#define SK_BYTES CRYPTO_SECRETKEYBYTES

/* Fails to compile if the generated code has another level than api.h. */
typedef char same_level[sizeof((masked_sign_Key *)0)->t0 / 416 * 320 + 32 == CRYPTO_PUBLICKEYBYTES
                            ? 1
                            : -1];

static int draw_coins(void *shares, maskc_rng *rng)
{
    uint8_t coins[32];
    int status = randombytes(coins, 32) ? MASKC_ERROR_RNG : masked_sign_share_u8(shares, coins, 32, rng);
    wipe(coins, sizeof coins);
    return status;
}

int crypto_sign_keypair(uint8_t *pk, uint8_t *sk)
{
    maskc_rng rng = masks();
    masked_sign_Key key;
    MASKC_ALIGNED uint8_t seed[SHARES][32], shares[SHARES][SK_BYTES];
    int status = draw_coins(seed, &rng);
    if (!status)
        status = masked_sign_keygen(pk, &key, seed, &rng);
    if (!status)
        status = masked_sign_export_key(shares, &key, &rng);
    if (status) {
        memset(pk, 0, CRYPTO_PUBLICKEYBYTES);
        memset(sk, 0, SK_BYTES);
    } else {
        masked_sign_recombine_u8(sk, shares[0], SK_BYTES);
    }
    wipe(seed, sizeof seed);
    wipe(shares, sizeof shares);
    wipe(&key, sizeof key);
    return status;
}

/* Not inlined, so that the shared bytes of a key are off the stack while it is used. */
static __attribute__((noinline)) int load_key(masked_sign_Key *key, const uint8_t *sk, maskc_rng *rng)
{
    MASKC_ALIGNED uint8_t shares[SHARES][SK_BYTES];
    int status = masked_sign_share_u8((uint8_t *)shares, sk, SK_BYTES, rng);
    if (!status)
        status = masked_sign_import_key(key, shares, rng);
    wipe(shares, sizeof shares);
    return status;
}

int crypto_sign_signature_ctx(uint8_t *sig, size_t *siglen, const uint8_t *m, size_t mlen,
                              const uint8_t *ctx, size_t ctxlen, const uint8_t *sk)
{
    maskc_rng rng = masks();
    masked_sign_Key key;
    MASKC_ALIGNED uint8_t rnd[SHARES][32];
    int status = load_key(&key, sk, &rng);
    if (!status)
        status = draw_coins(rnd, &rng);
    if (!status)
        status = masked_sign_sign(sig, &key, m, mlen, ctx, ctxlen, rnd, &rng);
    *siglen = status ? 0 : CRYPTO_BYTES;
    wipe(rnd, sizeof rnd);
    wipe(&key, sizeof key);
    return status;
}

int crypto_sign_verify_ctx(const uint8_t *sig, size_t siglen, const uint8_t *m, size_t mlen,
                           const uint8_t *ctx, size_t ctxlen, const uint8_t *pk)
{
    maskc_rng rng = masks();
    uint8_t valid = 0;
    int status = MASKC_OK;
    if (siglen == CRYPTO_BYTES)
        status = masked_sign_verify(&valid, pk, m, mlen, ctx, ctxlen, sig, &rng);
    return status || valid ? status : MASKC_ERROR_FAIL;
}

int crypto_sign_signature(uint8_t *sig, size_t *siglen, const uint8_t *m, size_t mlen,
                          const uint8_t *sk)
{
    return crypto_sign_signature_ctx(sig, siglen, m, mlen, NULL, 0, sk);
}

int crypto_sign_verify(const uint8_t *sig, size_t siglen, const uint8_t *m, size_t mlen,
                       const uint8_t *pk)
{
    return crypto_sign_verify_ctx(sig, siglen, m, mlen, NULL, 0, pk);
}

int crypto_sign(uint8_t *sm, size_t *smlen, const uint8_t *m, size_t mlen, const uint8_t *sk)
{
    int status;
    if (mlen)
        memmove(sm + CRYPTO_BYTES, m, mlen);
    status = crypto_sign_signature(sm, smlen, sm + CRYPTO_BYTES, mlen, sk);
    *smlen += status ? 0 : mlen;
    return status;
}

int crypto_sign_open(uint8_t *m, size_t *mlen, const uint8_t *sm, size_t smlen, const uint8_t *pk)
{
    int status = MASKC_ERROR_FAIL;
    if (smlen >= CRYPTO_BYTES)
        status = crypto_sign_verify(sm, CRYPTO_BYTES, sm + CRYPTO_BYTES, smlen - CRYPTO_BYTES, pk);
    *mlen = status ? 0 : smlen - CRYPTO_BYTES;
    if (*mlen)
        memmove(m, sm + CRYPTO_BYTES, *mlen);
    return status;
}
