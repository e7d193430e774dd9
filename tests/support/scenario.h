/* For scenarios: plain programs that run under every sanitizer, on RAMIE_WORKERS workers.
 *
 *     SCENARIO(items_arrive_once) { CHECK_EQ(received, sent); }
 *
 * scenario.c supplies main(), which runs each on the main thread and then stops the runtime.
 * Arguments choose scenarios by name; RAMIE_SEED changes the seed and RAMIE_SCALE the sizes. */
#pragma once

#include <ramie.h>

RAMIE_BEGIN_DECLS

void scenario_register(const char *name, void (*run)(void));
[[noreturn, gnu::format(printf, 3, 4)]] void scenario_fail(const char *file, int line,
                                                           const char *format, ...);

/* `count` times RAMIE_SCALE, and a tenth of that under a sanitizer; at least 1. */
long scenario_size(long count);

/* A seed for stream `stream`, and the next number below `bound` from it (splitmix64). */
uint64_t scenario_seed(uint64_t stream);
uint64_t scenario_random(uint64_t *state, uint64_t bound);

/* Spawn and join, checking both. */
ramie_fiber *scenario_spawn(void *(*fn)(void *), void *arg);
void *scenario_join(ramie_fiber *fiber);

/* Computes for `ns` without a switch. */
void scenario_spin(int64_t ns);

/* Returns once the fiber has filed its wait and switched out. */
void scenario_await_parked(ramie_fiber *fiber);

/* The entries of a folder, such as /proc/self/fd or /proc/self/task. */
int scenario_count_entries(const char *folder);

/* A number as a fiber's argument or result. */
static inline void *as_pointer(intptr_t number)
{
    return (void *)number;
}

RAMIE_END_DECLS

#define SCENARIO(name)                                                                             \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        scenario_register(#name, name);                                                            \
    }                                                                                              \
    static void name(void)

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : scenario_fail(__FILE__, __LINE__, "%s", #condition))

#define CHECK_EQ(actual, expected)                                                                 \
    do {                                                                                           \
        long long actual_ = (long long)(actual), expected_ = (long long)(expected);                \
        if (actual_ != expected_)                                                                  \
            scenario_fail(__FILE__, __LINE__, "%s is %lld, not %lld", #actual, actual_,            \
                          expected_);                                                              \
    } while (0)

#define CHECK_OK(call) CHECK_EQ(call, 0)
