/* What generated C is written in: barriers, branch-free arithmetic, random pools and wiping. */
#ifndef MASKC_INTERNAL_H
#define MASKC_INTERNAL_H

#include "maskc.h"

#if !defined(__GNUC__) || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "maskc's output needs GCC or clang, and a little-endian processor"
#endif

/* A C compiler overwrites one share with another, which a microcontroller's power trace shows. */
#if defined(MASKC_MASKED) && !defined(MASKC_ACCEPT_VALUE_LEAKAGE)
#if !defined(__x86_64__) && !defined(__aarch64__)
#error "masked C leaks on this core: compile to assembly (--target m4, m3, m0 or rv32), or define MASKC_ACCEPT_VALUE_LEAKAGE"
#endif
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

/* Volatile, so that no compiler merges the accesses to two shares into one wider access, or makes
 * one ahead of a branch. */
#define MASKC_VOLATILE(type, at) (*(volatile maskc_any_##type *)(at))

#define MASKC_WHOLE_ACCESSES(N, T)                                          \
    static MASKC_INLINE T maskc_load_u##N(const void *at)                   \
    {                                                                       \
        return MASKC_VOLATILE(u##N, at);                                    \
    }                                                                       \
    static MASKC_INLINE void maskc_store_u##N(void *at, T value)            \
    {                                                                       \
        MASKC_VOLATILE(u##N, at) = (uint##N##_t)value;                      \
    }

#ifdef __x86_64__
/* Left to itself, a compiler may move a narrow share into the low bits of a register whose other
 * bits still hold another share. Here it only ever sees 32-bit values. */
#define MASKC_NARROW_ACCESSES(N, suffix)                                    \
    static MASKC_INLINE uint32_t maskc_load_u##N(const void *at)            \
    {                                                                       \
        uint32_t value;                                                     \
        __asm__ volatile("{movz" #suffix "l %1, %0|movzx %0, %1}"           \
                         : "=r"(value) : "m"(MASKC_AT(u##N, at)));          \
        return value;                                                       \
    }                                                                       \
    static MASKC_INLINE void maskc_store_u##N(void *at, uint32_t value)     \
    {                                                                       \
        __asm__ volatile("mov {%" #suffix "1, %0|%0, %" #suffix "1}"        \
                         : "=m"(MASKC_SET(u##N, at)) : "r"(value));         \
    }
MASKC_NARROW_ACCESSES(8, b)
MASKC_NARROW_ACCESSES(16, w)
#else
MASKC_WHOLE_ACCESSES(8, uint32_t)
MASKC_WHOLE_ACCESSES(16, uint32_t)
#endif
MASKC_WHOLE_ACCESSES(32, uint32_t)
MASKC_WHOLE_ACCESSES(64, uint64_t)

/* An empty buffer may be a null pointer, to which C cannot even add zero. */
#define MASKC_OR_EMPTY(pointer) ((pointer) ? (uintptr_t)(pointer) : (uintptr_t)"")

/* ---- Value barriers ----
 *
 * The compiler must compute a pinned value as written, and knows nothing about it afterwards. So
 * it cannot turn (a0 & b) ^ (a1 & b) into (a0 ^ a1) & b. It still chooses the registers: one
 * share may overwrite another.
 *
 * A barrier also stays in its branch. So an operation whose operands were all pinned after a branch
 * or a check cannot move ahead of it.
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

/* ---- Writes to a part of a register ---- */

/* x86 takes a shift's amount from the low byte of ecx. This fills all of ecx with a secret one. */
static MASKC_INLINE uint32_t maskc_amount(uint32_t amount)
{
#ifdef __x86_64__
    __asm__ volatile("" : "+c"(amount));
#endif
    return amount;
}

typedef uint64_t maskc_register128 __attribute__((vector_size(16)));

#define MASKC_ZERO(type, constraint, name)                    \
    {                                                         \
        register type zero __asm__(name) = {0};               \
        __asm__ volatile("" : : constraint(zero) : "memory"); \
    }
#define MASKC_ZERO_WORD(name) MASKC_ZERO(uint64_t, "r", #name)
#define MASKC_EACH4(each, a, b, c, d) each(a) each(b) each(c) each(d)
#define MASKC_LOW16(each)                                       \
    MASKC_EACH4(each, 0, 1, 2, 3) MASKC_EACH4(each, 4, 5, 6, 7) \
    MASKC_EACH4(each, 8, 9, 10, 11) MASKC_EACH4(each, 12, 13, 14, 15)
#define MASKC_HIGH16(each)                                              \
    MASKC_EACH4(each, 16, 17, 18, 19) MASKC_EACH4(each, 20, 21, 22, 23) \
    MASKC_EACH4(each, 24, 25, 26, 27) MASKC_EACH4(each, 28, 29, 30, 31)

/* A routine for one share has no barriers, so that it vectorises, and a compiler may load its
 * narrow elements into a part of any register. So it starts with no other share in any. */
static MASKC_INLINE void maskc_clear_registers(void)
{
#if defined(__x86_64__)
    __asm__ volatile("" : : "r"(__builtin_frame_address(0))); /* takes rbp out of use */
    MASKC_EACH4(MASKC_ZERO_WORD, rax, rbx, rcx, rdx)
    MASKC_EACH4(MASKC_ZERO_WORD, r8, r9, r10, r11)
    MASKC_EACH4(MASKC_ZERO_WORD, r12, r13, r14, r15)
    MASKC_ZERO_WORD(rsi) MASKC_ZERO_WORD(rdi)
#define MASKC_ZERO_VECTOR(n) MASKC_ZERO(maskc_register128, "v", "xmm" #n)
#ifdef __SSE2__
    MASKC_LOW16(MASKC_ZERO_VECTOR)
#endif
#ifdef __AVX512VL__
    MASKC_HIGH16(MASKC_ZERO_VECTOR)
#endif
#elif defined(__aarch64__) && defined(__ARM_NEON)
#define MASKC_ZERO_VECTOR(n) MASKC_ZERO(maskc_register128, "w", "v" #n)
    MASKC_LOW16(MASKC_ZERO_VECTOR) MASKC_HIGH16(MASKC_ZERO_VECTOR)
#endif
}

/* ---- Vectors: bitwise operations, each with a barrier ----
 *
 * A vector is as many parts as it takes registers.
 */

#define MASKC_OP_and(a, b) (a & b)
#define MASKC_OP_or(a, b) (a | b)
#define MASKC_OP_xor(a, b) (a ^ b)
#define MASKC_OP_not(a, b) (~a)
#define MASKC_OP_copy(a, b) (a)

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
    result.part[i] = MASKC_VOLATILE(type, (const char *)(at) + 16 * i)
#define MASKC_STORE_PART(type, i, at, value) \
    MASKC_VOLATILE(type, (char *)(at) + 16 * i) = value.part[i]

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
            maskc_store_u32((char *)to + i, MASKC_OP_##op(                                        \
                maskc_load_u32((const char *)a + i), maskc_load_u32((const char *)b + i)));       \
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
    uint8_t *target = (uint8_t *)to;
    const uint8_t *source = (const uint8_t *)from;
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        maskc_store_u64(target + at, maskc_load_u64(source + at));
    if (size & 4)
        maskc_store_u32(target + at, maskc_load_u32(source + at));
    for (at += size & 4; at < size; at++)
        maskc_store_u8(target + at, maskc_load_u8(source + at));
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

/* The bytes from `next` to `end` are fresh. A refill replaces those from `start` to `next`. */
typedef struct {
    uint8_t *start, *next, *end;
    size_t level, capacity; /* how much is fresh after the next refill, and at most */
} maskc_pool;

typedef struct {
    maskc_rng *rng;
    maskc_pool *pools;
    uintptr_t low; /* the deepest stack address so far */
} maskc_state;

#define MASKC_STATE(rng, pools) {rng, pools, UINTPTR_MAX}
#define MASKC_POOL(array, level) \
    {NULL, (uint8_t *)array + sizeof array, (uint8_t *)array + sizeof array, level, sizeof array}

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
    if (size)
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
#define MASKC_CANDIDATES (sizeof(void *) < 8 ? 64 : 256) /* words from one call to `fill` */

/* Declares `name`, the address of `size` fresh bytes from a pool of `state`, or returns. */
#define MASKC_RESERVE(name, pool, size, refill)                                            \
    if (__builtin_expect(state->pools[pool].end - state->pools[pool].next < size, 0)       \
        && refill(state, maskc_grow(&state->pools[pool], size)))                           \
        return MASKC_ERROR_RNG;                                                            \
    const uint8_t *name = (state->pools[pool].next += size) - size

/* Each refill doubles the part of the pool that is in use, so a short call fetches little. */
static MASKC_NOINLINE maskc_pool *maskc_grow(maskc_pool *pool, size_t needed)
{
    size_t level = pool->level < needed ? needed : pool->level;
    level += -level % 8; /* whole randoms, whatever was asked for */
    if (level > pool->capacity)
        level = pool->capacity;
    pool->start = pool->end - level;
    pool->level = 2 * level;
    return pool;
}

/* A refill replaces the used bytes alone, so none is wasted. */
static MASKC_NOINLINE int maskc_refill(maskc_state *state, maskc_pool *pool)
{
    size_t count = (size_t)(pool->next - pool->start) / 4;
    maskc_mark(state);
    pool->next = pool->start;
    return state->rng->fill(state->rng->context, (uint32_t *)(void *)pool->start, count);
}

/* Refills a pool with residues of `size` bytes, four or eight. Each has a candidate of that size to
 * itself, since a probe on a word sees all that is made from it.
 *
 * A candidate times the modulus gives the residue in its high half. That is exactly uniform if the
 * low half is at most `bound`, one less than a multiple of the modulus (Lemire, "Fast Random
 * Integer Generation in an Interval"). More than half of all candidates pass.
 */
static MASKC_INLINE int maskc_sample(maskc_state *state, maskc_pool *pool, uint64_t modulus,
                                     size_t size, uint64_t bound)
{
    uint32_t words[MASKC_CANDIDATES];
    uint8_t *at = pool->start;
    size_t count, rejected = 0, i;
    maskc_mark(state);
    while ((count = (size_t)(pool->next - at) / 4) != 0) {
        const uint8_t *before = at;
        if (count > MASKC_CANDIDATES)
            count = MASKC_CANDIDATES;
        if (state->rng->fill(state->rng->context, words, count))
            return MASKC_ERROR_RNG;
        for (i = 0; i < count; i += size / 4) {
            uint64_t low;
            if (size == 8) {
                uint64_t candidate = maskc_load_u64(words + i);
                maskc_store_u64(at, maskc_high64(candidate, modulus, 0, 0));
                low = candidate * modulus;
            } else {
                uint64_t product = maskc_load_u32(words + i) * modulus;
                maskc_store_u32(at, (uint32_t)(product >> 32));
                low = (uint32_t)product;
            }
            if (low <= bound)
                at += size;
        }
        rejected = at == before ? rejected + 4 * count / size : 0;
        if (rejected >= MASKC_TRIES)
            return MASKC_ERROR_RNG;
    }
    pool->next = pool->start;
    return MASKC_OK;
}

/* A macro, so that no build divides at run time. */
#define MASKC_LARGEST(size) (UINT64_MAX >> (64 - 8 * size))
#define MASKC_SAMPLE(state, pool, modulus, size) \
    maskc_sample(state, pool, modulus, size,     \
                 MASKC_LARGEST(size) - (MASKC_LARGEST(size) - modulus + 1) % modulus)

#endif
