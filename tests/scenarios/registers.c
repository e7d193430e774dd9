/* Values that a compiler keeps in registers survive each kind of switch. Under LTO the switch is
 * inlined among them, and only its list of clobbered registers protects them. */
#include "support/scenario.h"

enum {
    ROUNDS = 1000,
    LANES = 8
};

typedef double vector __attribute__((vector_size(LANES * sizeof(double))));

static inline __attribute__((always_inline)) void keep_live(intptr_t seed, void (*pause)(void))
{
    vector first = {0, 1, 2, 3, 4, 5, 6, 7}, second = first + (double)seed, third = second * 2;
    double real = (double)seed;
    long double extended = real;
    uint64_t integer = (uint64_t)seed, expected = integer;
    for (int round = 0; round < ROUNDS; round++) {
        second += first;
        third += second;
        real += 0.5;
        extended += 0.25;
        integer = integer * 3 + (uint64_t)round;
        pause();
    }
    for (int round = 0; round < ROUNDS; round++)
        expected = expected * 3 + (uint64_t)round;
    CHECK(integer == expected && real == (double)seed + 0.5 * ROUNDS &&
          extended == real - 0.25 * ROUNDS);
    for (intptr_t lane = 0; lane < LANES; lane++) {
        CHECK_EQ(second[lane], lane * (ROUNDS + 1) + seed);
        CHECK_EQ(third[lane], (lane + seed) * (ROUNDS + 2) + lane * ROUNDS * (ROUNDS + 1) / 2);
    }
}

static __attribute__((flatten)) void *across_yields(void *seed)
{
    keep_live((intptr_t)seed, ramie_yield);
    return NULL;
}

SCENARIO(across_fibers)
{
    for (intptr_t seed = 0; seed < 16; seed++)
        CHECK_OK(ramie_spawn(NULL, across_yields, (void *)seed));
}

static ramie_coro *partner;

static void yield_to_resumer(void)
{
    ramie_coro_yield(NULL);
}

static void resume_partner(void)
{
    CHECK_EQ(ramie_coro_resume(partner, NULL, NULL), 1);
}

static void *as_coroutine(void *unused)
{
    keep_live(77, yield_to_resumer);
    return unused;
}

SCENARIO(across_coroutines)
{
    CHECK_OK(ramie_coro_new(&partner, as_coroutine));
    keep_live(5, resume_partner);
    CHECK_OK(ramie_coro_resume(partner, NULL, NULL));
    ramie_coro_free(partner);
}
