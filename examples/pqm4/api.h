/* The usual crypto_kem_* interface over a masked KEM. Define one of the KEM_* names below.
 *
 * Keys and shared secrets cross this interface UNSHARED, and the adapter's own copying and
 * sharing of them is not protected. To keep a key masked, call the generated functions.
 */
#ifndef API_H
#define API_H

#include <stdint.h>

#if defined(KEM_MLKEM512)
#define CRYPTO_ALGNAME "ML-KEM-512"
#define CRYPTO_PUBLICKEYBYTES 800
#define CRYPTO_SECRETKEYBYTES 1632
#define CRYPTO_CIPHERTEXTBYTES 768
#elif defined(KEM_MLKEM768)
#define CRYPTO_ALGNAME "ML-KEM-768"
#define CRYPTO_PUBLICKEYBYTES 1184
#define CRYPTO_SECRETKEYBYTES 2400
#define CRYPTO_CIPHERTEXTBYTES 1088
#elif defined(KEM_MLKEM1024)
#define CRYPTO_ALGNAME "ML-KEM-1024"
#define CRYPTO_PUBLICKEYBYTES 1568
#define CRYPTO_SECRETKEYBYTES 3168
#define CRYPTO_CIPHERTEXTBYTES 1568
#elif defined(KEM_SABLE)
#define CRYPTO_ALGNAME "Sable"
#define CRYPTO_PUBLICKEYBYTES 896
#define CRYPTO_SECRETKEYBYTES 1152
#define CRYPTO_CIPHERTEXTBYTES 1024
#elif defined(KEM_FLORETE)
#define CRYPTO_ALGNAME "Florete"
#define CRYPTO_PUBLICKEYBYTES 896
#define CRYPTO_SECRETKEYBYTES 1152
#define CRYPTO_CIPHERTEXTBYTES 1248
#elif defined(KEM_ESPADA)
#define CRYPTO_ALGNAME "Espada"
#define CRYPTO_PUBLICKEYBYTES 1280
#define CRYPTO_SECRETKEYBYTES 1728
#define CRYPTO_CIPHERTEXTBYTES 1304
#else
#error "define KEM_MLKEM512, KEM_MLKEM768, KEM_MLKEM1024, KEM_SABLE, KEM_FLORETE or KEM_ESPADA"
#endif

#define CRYPTO_BYTES 32

#ifdef __cplusplus
extern "C" {
#endif

/* Each returns 0, or a negative MASKC_ERROR_* with its outputs zeroed. */
int crypto_kem_keypair(uint8_t *pk, uint8_t *sk);
int crypto_kem_enc(uint8_t *ct, uint8_t *ss, const uint8_t *pk);
int crypto_kem_dec(uint8_t *ss, const uint8_t *ct, const uint8_t *sk);

#ifdef __cplusplus
}
#endif

#endif
