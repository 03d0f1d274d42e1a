/* One key exchange through the adapter, on a machine that has /dev/urandom. */

#include <stdio.h>
#include <string.h>

#include "api.h"
#include "randombytes.h"

static FILE *source;

int randombytes(uint8_t *bytes, size_t count)
{
    return source && fread(bytes, 1, count, source) == count ? 0 : -1;
}

int main(void)
{
    uint8_t pk[CRYPTO_PUBLICKEYBYTES], sk[CRYPTO_SECRETKEYBYTES], ct[CRYPTO_CIPHERTEXTBYTES];
    uint8_t sent[CRYPTO_BYTES], received[CRYPTO_BYTES];
    source = fopen("/dev/urandom", "rb");
    int failed = crypto_kem_keypair(pk, sk) || crypto_kem_enc(ct, sent, pk) ||
                 crypto_kem_dec(received, ct, sk) || memcmp(sent, received, CRYPTO_BYTES);
    printf("%s: %s\n", CRYPTO_ALGNAME, failed ? "FAILED" : "both sides hold the same secret");
    return failed;
}
