/* What generated C is written in: barriers, branch-free arithmetic, random pools and wiping. */
#ifndef MASKC_INTERNAL_H
#define MASKC_INTERNAL_H

#include "maskc.h"

#if !defined(__GNUC__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "maskc's output needs GCC or clang, and a little-endian processor"
#endif

#define MASKC_INLINE inline __attribute__((always_inline, unused))
#define MASKC_NOINLINE __attribute__((noinline, unused))

/* ---- Memory ---- */

typedef uint8_t maskc_any_u8 __attribute__((may_alias));
typedef uint16_t maskc_any_u16 __attribute__((may_alias, aligned(1)));
typedef uint32_t maskc_any_u32 __attribute__((may_alias, aligned(1)));
typedef uint64_t maskc_any_u64 __attribute__((may_alias, aligned(1)));
typedef uint64_t maskc_any_v128 __attribute__((vector_size(16), may_alias, aligned(1)));
typedef uint64_t maskc_any_v256 __attribute__((vector_size(32), may_alias, aligned(1)));

/* Neighbouring elements as one value. */
#define MASKC_AT(type, at) (*(const maskc_any_##type *)(const void *)(at))
#define MASKC_SET(type, at) (*(maskc_any_##type *)(void *)(at))

/* Volatile, so that no compiler merges the accesses to two shares into one wider access. */
#define MASKC_SECRET(type, at) (*(const volatile maskc_any_##type *)(const void *)(at))
#define MASKC_SET_SECRET(type, at) (*(volatile maskc_any_##type *)(void *)(at))

/* ---- Value barriers ----
 *
 * The compiler must compute a pinned value as written, and knows nothing about it afterwards. So
 * it cannot turn (a0 & b) ^ (a1 & b) into (a0 ^ a1) & b. It still chooses the registers: one
 * share may overwrite another.
 */

#define MASKC_PIN(value) __asm__ volatile("" : "+r"(value))

/* Where a secret becomes public. The label costs nothing, and tells `maskc leak` the register. */
#if defined(__thumb__)
#define MASKC_REVEAL32(value) __asm__ volatile("maskc_reveal_%=_%0:" : "+r"(value))
#define MASKC_REVEAL64(value)                                                  \
    do {                                                                       \
        uint32_t low = (uint32_t)(value), high = (uint32_t)((value) >> 32);    \
        __asm__ volatile("maskc_reveal_%=_%0:\nmaskc_reveal_%=_%1:"            \
                         : "+r"(low), "+r"(high));                             \
        value = (uint64_t)high << 32 | low;                                    \
    } while (0)
#else
#define MASKC_REVEAL32 MASKC_PIN
#define MASKC_REVEAL64 MASKC_PIN
#endif

/* ---- Vectors: bitwise operations, each with a barrier ----
 *
 * A vector is as many parts as it takes registers.
 */

#define MASKC_OP_and(a, b) (a & b)
#define MASKC_OP_or(a, b) (a | b)
#define MASKC_OP_xor(a, b) (a ^ b)
#define MASKC_OP_not(a, b) (~a)
#define MASKC_OP_copy(a, b) (a)

typedef uint64_t maskc_register128 __attribute__((vector_size(16)));
typedef struct { maskc_register128 part[1]; } maskc_v128;
#define MASKC_V128(a, b) ((maskc_v128){{{a, b}}})
#define MASKC_PARTS128(each, ...) each(v128, 0, __VA_ARGS__)

#ifdef __AVX__
typedef uint64_t maskc_register256 __attribute__((vector_size(32)));
typedef struct { maskc_register256 part[1]; } maskc_v256;
#define MASKC_V256(a, b, c, d) ((maskc_v256){{{a, b, c, d}}})
#define MASKC_PARTS256(each, ...) each(v256, 0, __VA_ARGS__)
#else
typedef struct { maskc_register128 part[2]; } maskc_v256;
#define MASKC_V256(a, b, c, d) ((maskc_v256){{{a, b}, {c, d}}})
#define MASKC_PARTS256(each, ...) each(v128, 0, __VA_ARGS__); each(v128, 1, __VA_ARGS__)
#endif

#if defined(__SSE2__) || defined(__ARM_NEON)

#ifdef __SSE2__
#define MASKC_PIN_PART(value) __asm__ volatile("" : "+x"(value))
#else
#define MASKC_PIN_PART(value) __asm__ volatile("" : "+w"(value))
#endif

#define MASKC_COMPUTE_PART(type, i, result, op, a, b)                 \
    do {                                                              \
        __typeof__(result.part[i]) pinned = op(a.part[i], b.part[i]); \
        MASKC_PIN_PART(pinned);                                       \
        result.part[i] = pinned;                                      \
    } while (0)
#define MASKC_LOAD_PART(type, i, result, at) \
    result.part[i] = MASKC_SECRET(type, (const char *)(at) + 16 * i)
#define MASKC_STORE_PART(type, i, at, value) \
    MASKC_SET_SECRET(type, (char *)(at) + 16 * i) = value.part[i]

#define MASKC_LANES(N, result, op, a, b) \
    MASKC_PARTS##N(MASKC_COMPUTE_PART, result, MASKC_OP_##op, a, b)
#define MASKC_LOAD_LANES(N, result, at) MASKC_PARTS##N(MASKC_LOAD_PART, result, at)
#define MASKC_STORE_LANES(N, at, value) MASKC_PARTS##N(MASKC_STORE_PART, at, value)

#else /* No vector unit. Calls keep the code small, and volatile accesses are the barrier. */

#define MASKC_WORDWISE(op)                                                                        \
    static MASKC_NOINLINE void maskc_##op##_words(void *to, const void *a, const void *b, int N)  \
    {                                                                                             \
        int i;                                                                                    \
        (void)b;                                                                                  \
        for (i = 0; i < N / 8; i += 4)                                                            \
            MASKC_SET_SECRET(u32, (char *)to + i) = MASKC_OP_##op(                                \
                MASKC_SECRET(u32, (const char *)a + i), MASKC_SECRET(u32, (const char *)b + i));  \
    }

MASKC_WORDWISE(and)
MASKC_WORDWISE(or)
MASKC_WORDWISE(xor)
MASKC_WORDWISE(not)
MASKC_WORDWISE(copy)

/* The block ends the life of a constant operand. */
#define MASKC_LANES(N, result, op, a, b)        \
    do {                                        \
        maskc_##op##_words(&result, &a, &b, N); \
    } while (0)
#define MASKC_LOAD_LANES(N, result, at) maskc_copy_words(&result, at, NULL, N)
#define MASKC_STORE_LANES(N, at, value)        \
    do {                                       \
        maskc_copy_words(at, &value, NULL, N); \
    } while (0)

#endif

/* Moves part of a vector. */
static MASKC_INLINE void maskc_copy_bytes(void *to, const void *from, size_t size)
{
    __builtin_memcpy(to, from, size);
    __asm__ volatile("" : : "r"(to) : "memory");
}

/* ---- Branch-free arithmetic ----
 *
 * `zero` is 0, but the compiler does not know. It therefore sees no truth value to branch on, and
 * since `zero` is the same throughout a loop, it can still vectorise.
 */

static MASKC_INLINE uint32_t maskc_hidden_zero(void)
{
    uint32_t zero = 0;
    __asm__("" : "+r"(zero));
    return zero;
}

#define MASKC_ARITHMETIC(N, T)                                                       \
    static MASKC_INLINE uint32_t maskc_top##N(T a, uint32_t zero)                    \
    {                                                                                \
        return (uint32_t)(a >> (N - 32)) >> (31 - zero);                             \
    }                                                                                \
    static MASKC_INLINE uint32_t maskc_eq##N(T a, T b, uint32_t zero)                \
    {                                                                                \
        return maskc_top##N(~(a ^ b) & ((a ^ b) - 1), zero);                         \
    }                                                                                \
    static MASKC_INLINE uint32_t maskc_ltu##N(T a, T b, uint32_t zero)               \
    {                                                                                \
        return maskc_top##N(b ^ (~(a ^ b) & (b ^ (a - b))), zero);                   \
    }                                                                                \
    static MASKC_INLINE uint32_t maskc_lts##N(T a, T b, uint32_t zero)               \
    {                                                                                \
        return maskc_top##N(a ^ (~(a ^ b) & (a ^ (a - b))), zero);                   \
    }                                                                                \
    static MASKC_INLINE T maskc_select##N(uint32_t bit, T a, T b, uint32_t zero)     \
    {                                                                                \
        return b ^ ((a ^ b) & ((T)zero - bit));                                      \
    }                                                                                \
    static MASKC_INLINE T maskc_rotr##N(T a, uint32_t amount)                        \
    {                                                                                \
        return a >> amount | a << ((0 - amount) & (N - 1));                          \
    }                                                                                \
    /* The carry out of sum = a + b + carry, and the borrow out of a - b - borrow. */ \
    static MASKC_INLINE T maskc_carry##N(T a, T b, T sum)                            \
    {                                                                                \
        return ((a & b) | ((a | b) & ~sum)) >> (N - 1);                              \
    }                                                                                \
    static MASKC_INLINE T maskc_borrow##N(T a, T b, T difference)                    \
    {                                                                                \
        return maskc_carry##N(b, difference, a);                                     \
    }

MASKC_ARITHMETIC(32, uint32_t)
MASKC_ARITHMETIC(64, uint64_t)

/* The high half of a * b + c + d. */
static MASKC_INLINE uint32_t maskc_high32(uint32_t a, uint32_t b, uint32_t c, uint32_t d)
{
    return (uint32_t)(((uint64_t)a * b + c + d) >> 32);
}

static MASKC_INLINE uint64_t maskc_high64(uint64_t a, uint64_t b, uint64_t c, uint64_t d)
{
#ifdef __SIZEOF_INT128__
    return (uint64_t)(__extension__((unsigned __int128)a * b + c + d) >> 64);
#else
    uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
    uint64_t low = a0 * b0 + (uint32_t)c + (uint32_t)d;
    uint64_t middle = a1 * b0 + (low >> 32) + (c >> 32);
    uint64_t other = a0 * b1 + (uint32_t)middle + (d >> 32);
    return a1 * b1 + (middle >> 32) + (other >> 32);
#endif
}

/* For public values only. */
static MASKC_INLINE uint32_t maskc_clz(uint32_t a)
{
    return a ? (uint32_t)__builtin_clzl(a) - (uint32_t)(8 * sizeof(long) - 32) : 32;
}

static MASKC_INLINE uint32_t maskc_divs(uint32_t a, uint32_t b)
{
    return b == UINT32_MAX ? 0 - a : (uint32_t)((int32_t)a / (int32_t)b);
}

static MASKC_INLINE uint32_t maskc_rems(uint32_t a, uint32_t b)
{
    return a - b * maskc_divs(a, b);
}

/* ---- The state of one call to an export ---- */

/* Bytes before `next` are used; the others, up to `end`, are fresh. */
typedef struct {
    uint8_t *start, *next, *end;
} maskc_pool;

typedef struct {
    maskc_rng *rng;
    maskc_pool *pools;
    uintptr_t low; /* the deepest stack address so far */
} maskc_state;

#define MASKC_STATE(rng, pools) {rng, pools, UINTPTR_MAX}
#define MASKC_POOL(array) \
    {(uint8_t *)array, (uint8_t *)array + sizeof array, (uint8_t *)array + sizeof array}

#define MASKC_TRY(call)        \
    do {                       \
        int status = call;     \
        if (status)            \
            return status;     \
    } while (0)

/* ---- Wiping ---- */

/* Wiped below the deepest mark too: runtime helpers and `fill` save their callers' registers. */
#define MASKC_STACK_MARGIN 384

static MASKC_INLINE void maskc_wipe(void *at, size_t size)
{
    __builtin_memset(at, 0, size);
    __asm__ volatile("" : : "r"(at) : "memory");
}

/* Each function calls this. A callee's frame lies below all of its caller's, so the mark is right
 * whatever the compiler inlines, spills or keeps in a red zone. */
static MASKC_NOINLINE void maskc_mark(maskc_state *state)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (here < state->low)
        state->low = here;
}

static MASKC_NOINLINE void maskc_wipe_stack(uintptr_t low)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    size_t size = MASKC_STACK_MARGIN + (here > low ? here - low : 0);
    maskc_wipe(__builtin_alloca(size), size);
}

/* Scratch registers may still hold shares, and a prologue may push them as padding. */
#if defined(__thumb2__)
#define MASKC_CLEAR_SCRATCH() \
    __asm__ volatile("mov r1, #0; mov r2, #0; mov r3, #0; mov ip, #0" : : : "r1", "r2", "r3", "ip")
#else
#define MASKC_CLEAR_SCRATCH() (void)0
#endif

/* Makes a call, then wipes the stack that it used. The call runs below a gap, because
 * maskc_wipe_stack cannot reach what lies under its own frame. */
#define MASKC_RUN(state, call)                          \
    do {                                                \
        {                                               \
            uint8_t maskc_gap[128 + maskc_hidden_zero()]; \
            __asm__ volatile("" : : "r"(maskc_gap) : "memory"); \
            call;                                       \
            MASKC_CLEAR_SCRATCH();                      \
        }                                               \
        maskc_wipe_stack((state)->low);                 \
    } while (0)

/* ---- Randomness ---- */

#define MASKC_TRIES 128
#define MASKC_CANDIDATES (sizeof(void *) < 8 ? 32 : 128) /* from one call to `fill` */

/* Declares `name`, the address of `size` fresh bytes from a pool of `state`, or returns. */
#define MASKC_RESERVE(name, pool, size, refill)                                            \
    if (__builtin_expect(state->pools[pool].end - state->pools[pool].next < size, 0)       \
        && refill(state, &state->pools[pool]))                                             \
        return MASKC_ERROR_RNG;                                                            \
    const uint8_t *name = (state->pools[pool].next += size) - size

/* A refill replaces the used bytes alone, so none is wasted. */
static MASKC_NOINLINE int maskc_refill(maskc_state *state, maskc_pool *pool)
{
    size_t count = (size_t)(pool->next - pool->start) / 4;
    maskc_mark(state);
    pool->next = pool->start;
    return state->rng->fill(state->rng->context, (uint32_t *)(void *)pool->start, count);
}

/* Stores the first `kept` digits of the fraction x / 2^64 in base `modulus`, and returns what is
 * left of it after all `digits`. */
static MASKC_INLINE uint64_t maskc_digits(uint8_t *at, uint64_t x, uint64_t modulus, size_t size,
                                          size_t digits, size_t kept)
{
    size_t k;
    for (k = 0; k < digits; k++, x *= modulus) {
        uint64_t digit = maskc_high64(x, modulus, 0, 0);
        if (k < kept)
            __builtin_memcpy(at + k * size, &digit, size);
    }
    return x;
}

/* Draws `digits` residues of `size` bytes from each 64-bit candidate. They are exactly uniform if
 * what is left is at least `threshold`, which is 2^64 mod modulus^digits (Brackett-Rozinsky and
 * Lemire, "Batched Ranged Random Integer Generation"). More than half of all candidates pass.
 */
static MASKC_INLINE int maskc_sample(maskc_state *state, maskc_pool *pool, uint64_t modulus,
                                     size_t size, size_t digits, uint64_t threshold)
{
    uint32_t words[2 * MASKC_CANDIDATES];
    uint8_t *at = pool->start;
    size_t wanted, rejected = 0, i;
    maskc_mark(state);
    while ((wanted = (size_t)(pool->next - at) / size) != 0) {
        const uint8_t *before = at;
        size_t count = wanted < digits ? 1 : wanted / digits;
        if (count > MASKC_CANDIDATES)
            count = MASKC_CANDIDATES;
        if (state->rng->fill(state->rng->context, words, 2 * count))
            return MASKC_ERROR_RNG;
        /* With the 1, zero words give zero masks, as in the pool of bytes. */
        if (wanted < digits) {
            uint64_t x = MASKC_AT(u64, words) + 1;
            if (maskc_digits(at, x, modulus, size, digits, wanted) >= threshold)
                at += wanted * size;
        } else {
            for (i = 0; i < count; i++) {
                uint64_t x = MASKC_AT(u64, words + 2 * i) + 1;
                if (maskc_digits(at, x, modulus, size, digits, digits) >= threshold)
                    at += digits * size;
            }
        }
        rejected = at == before ? rejected + count : 0;
        if (rejected >= MASKC_TRIES)
            return MASKC_ERROR_RNG;
    }
    pool->next = pool->start;
    return MASKC_OK;
}

#endif
