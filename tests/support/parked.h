/* For scenarios that need waiters to queue in a known order. */
#pragma once

#include "sched/fiber.h"
#include "support/scenario.h"

static inline ramie_fiber *spawn_parked(void *(*fn)(void *), void *arg)
{
    ramie_fiber *fiber = scenario_spawn(fn, arg);
    scenario_await_parked(fiber);
    return fiber;
}

static inline intptr_t join_number(ramie_fiber *fiber)
{
    return (intptr_t)scenario_join(fiber);
}

/* Runs fn(0) to fn(count - 1) on fibers, and `count` on the calling thread, all at once. */
static inline void run_beside_fibers(void *(*fn)(void *), int count)
{
    ramie_fiber *fibers[64];
    CHECK(count <= (int)RAMIE_COUNT_OF(fibers));
    for (int i = 0; i < count; i++)
        fibers[i] = scenario_spawn(fn, as_pointer(i));
    fn(as_pointer(count));
    for (int i = 0; i < count; i++)
        scenario_join(fibers[i]);
}

/* No wait, a wait so short that it races with the wake, or no limit. */
static inline ramie_time random_deadline(uint64_t *random)
{
    switch (scenario_random(random, 4)) {
    case 0:
        return RAMIE_NOWAIT;
    case 1:
        return RAMIE_FOREVER;
    default:
        return ramie_after((int64_t)scenario_random(random, 20 * RAMIE_MICROSECOND));
    }
}
