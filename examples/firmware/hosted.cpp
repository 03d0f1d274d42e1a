// The same spec on a hosted system, from C++.
#include <cstdio>
#include <cstring>

#include "fill/fill.h"
#include "host/fpr.h"

int main()
{
    const double factors[2] = {1.1, -3.3};
    uint64_t bits[2], x[MASKED_FPR_SHARES], y[MASKED_FPR_SHARES];
    std::memcpy(bits, factors, sizeof bits);

    maskc_rng rng;
    maskc_rng_init(&rng, fill_hosted, nullptr);
    if (masked_fpr_share_u64(x, &bits[0], 1, &rng) || masked_fpr_share_u64(y, &bits[1], 1, &rng) ||
        masked_fpr_mul(x, x, y, &rng))
        return 1;

    double product;
    masked_fpr_recombine_u64(bits, x, 1);
    std::memcpy(&product, bits, sizeof product);
    std::printf("%g * %g = %g\n", factors[0], factors[1], product);
    return product != factors[0] * factors[1];
}
