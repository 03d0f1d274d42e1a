/* The usual crypto_sign_* interface over masked ML-DSA. Define MLDSA_LEVEL as 44, 65 or 87.
 *
 * The private key crosses this interface UNSHARED, and the adapter's own sharing of it is not
 * protected. To keep a key masked, call the generated functions.
 */
#ifndef API_H
#define API_H

#include <stddef.h>
#include <stdint.h>

#if MLDSA_LEVEL == 44
#define CRYPTO_ALGNAME "ML-DSA-44"
#define CRYPTO_PUBLICKEYBYTES 1312
#define CRYPTO_SECRETKEYBYTES 2560
#define CRYPTO_BYTES 2420
#elif MLDSA_LEVEL == 65
#define CRYPTO_ALGNAME "ML-DSA-65"
#define CRYPTO_PUBLICKEYBYTES 1952
#define CRYPTO_SECRETKEYBYTES 4032
#define CRYPTO_BYTES 3309
#elif MLDSA_LEVEL == 87
#define CRYPTO_ALGNAME "ML-DSA-87"
#define CRYPTO_PUBLICKEYBYTES 2592
#define CRYPTO_SECRETKEYBYTES 4896
#define CRYPTO_BYTES 4627
#else
#error "define MLDSA_LEVEL as 44, 65 or 87"
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns 0, or a negative MASKC_ERROR_*. A bad signature is MASKC_ERROR_FAIL.
 * Signing is hedged. A signed message is the signature and then the message, with no context. */
int crypto_sign_keypair(uint8_t *pk, uint8_t *sk);
int crypto_sign_signature_ctx(uint8_t *sig, size_t *siglen, const uint8_t *m, size_t mlen,
                              const uint8_t *ctx, size_t ctxlen, const uint8_t *sk);
int crypto_sign_verify_ctx(const uint8_t *sig, size_t siglen, const uint8_t *m, size_t mlen,
                           const uint8_t *ctx, size_t ctxlen, const uint8_t *pk);
int crypto_sign_signature(uint8_t *sig, size_t *siglen, const uint8_t *m, size_t mlen,
                          const uint8_t *sk);
int crypto_sign_verify(const uint8_t *sig, size_t siglen, const uint8_t *m, size_t mlen,
                       const uint8_t *pk);
int crypto_sign(uint8_t *sm, size_t *smlen, const uint8_t *m, size_t mlen, const uint8_t *sk);
int crypto_sign_open(uint8_t *m, size_t *mlen, const uint8_t *sm, size_t smlen, const uint8_t *pk);

#ifdef __cplusplus
}
#endif

#endif
