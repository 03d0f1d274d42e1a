/* See api.h. The KEM is compiled with `--prefix masked_kem_`. */

#include "api.h"

#include <string.h>

#include "masks.h"

/* Key generation calls randombytes as each scheme's reference does, for the same known answers. */
#if defined(KEM_SABLE) || defined(KEM_FLORETE) || defined(KEM_ESPADA)
#define KEYGEN_COINS 96
#define KEYGEN_DRAW 32
#else
#define KEYGEN_COINS 64
#define KEYGEN_DRAW 64
#endif

#if defined(KEM_SABLE)
#include "sable.h"
#elif defined(KEM_FLORETE)
#include "florete.h"
#elif defined(KEM_ESPADA)
#include "espada.h"
#else
#include "mlkem.h"
#endif

#define SHARES MASKED_KEM_SHARES
#define SK_BYTES CRYPTO_SECRETKEYBYTES

/* Fails to compile if the generated code has another parameter set than api.h. */
typedef char same_parameters[sizeof((masked_kem_Key *)0)->pk == CRYPTO_PUBLICKEYBYTES ? 1 : -1];

static int draw_coins(void *shares, size_t count, size_t at_once, maskc_rng *rng)
{
    uint8_t coins[KEYGEN_COINS];
    int status = MASKC_OK;
    for (size_t done = 0; done < count && !status; done += at_once)
        status = randombytes(coins + done, at_once) ? MASKC_ERROR_RNG : MASKC_OK;
    if (!status)
        status = masked_kem_share_u8(shares, coins, count, rng);
    wipe(coins, sizeof coins);
    return status;
}

/* Writes the plain secret, or zeros after a failure, and wipes the shares. */
static void hand_over(uint8_t *plain, void *shares, size_t count, int status)
{
    if (status)
        memset(plain, 0, count);
    else
        masked_kem_recombine_u8(plain, shares, count);
    wipe(shares, SHARES * count);
}

/* These two are not inlined, so that the shared bytes of a key are off the stack while it is used. */

static __attribute__((noinline)) int save_key(uint8_t *sk, masked_kem_Key *key, maskc_rng *rng)
{
    MASKC_ALIGNED uint8_t shares[SHARES][SK_BYTES];
    int status = masked_kem_export_key(shares, key, rng);
    hand_over(sk, shares, SK_BYTES, status);
    return status;
}

static __attribute__((noinline)) int load_key(masked_kem_Key *key, const uint8_t *sk, maskc_rng *rng)
{
    MASKC_ALIGNED uint8_t shares[SHARES][SK_BYTES];
    int status = masked_kem_share_u8((uint8_t *)shares, sk, SK_BYTES, rng);
    if (!status)
        status = masked_kem_import_key(key, shares, rng);
    wipe(shares, sizeof shares);
    return status;
}

int crypto_kem_keypair(uint8_t *pk, uint8_t *sk)
{
    maskc_rng rng = masks();
    masked_kem_Key key;
    MASKC_ALIGNED uint8_t coins[SHARES][KEYGEN_COINS];
    int status = draw_coins(coins, KEYGEN_COINS, KEYGEN_DRAW, &rng);
    if (!status)
        status = masked_kem_keygen(pk, &key, coins, &rng);
    if (!status)
        status = save_key(sk, &key, &rng);
    if (status) {
        memset(pk, 0, CRYPTO_PUBLICKEYBYTES);
        memset(sk, 0, SK_BYTES);
    }
    wipe(coins, sizeof coins);
    wipe(&key, sizeof key);
    return status;
}

int crypto_kem_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk)
{
    maskc_rng rng = masks();
    MASKC_ALIGNED uint8_t coins[SHARES][32], secret[SHARES][CRYPTO_BYTES];
    int status = draw_coins(coins, 32, 32, &rng);
    if (!status)
        status = masked_kem_encaps(ct, secret, pk, coins, &rng);
    if (status)
        memset(ct, 0, CRYPTO_CIPHERTEXTBYTES);
    hand_over(ss, secret, CRYPTO_BYTES, status);
    wipe(coins, sizeof coins);
    return status;
}

int crypto_kem_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk)
{
    maskc_rng rng = masks();
    masked_kem_Key key;
    MASKC_ALIGNED uint8_t secret[SHARES][CRYPTO_BYTES];
    int status = load_key(&key, sk, &rng);
    if (!status)
        status = masked_kem_decaps(secret, &key, ct, &rng);
    hand_over(ss, secret, CRYPTO_BYTES, status);
    wipe(&key, sizeof key);
    return status;
}
