/* Semaphores, wait groups, events and barriers, between fibers and threads. */
#include "support/parked.h"

#include <stdlib.h>

enum {
    PERMITS = 5
};

static ramie_semaphore semaphore;
static _Atomic uint32_t in_use;

static void *use_permits(void *index)
{
    uint64_t random = scenario_seed((uintptr_t)index);
    for (long i = scenario_size(ramie_in_fiber() ? 5000 : 500); i > 0; i--) {
        uint32_t permits = 1 + (uint32_t)scenario_random(&random, PERMITS);
        if (ramie_semaphore_acquire(&semaphore, permits, random_deadline(&random)))
            continue;
        CHECK(ramie_fetch_add(&in_use, permits, relaxed) + permits <= PERMITS);
        if (ramie_in_fiber())
            ramie_yield();
        ramie_fetch_sub(&in_use, permits, relaxed);
        CHECK_OK(ramie_semaphore_release(&semaphore, permits));
    }
    return NULL;
}

SCENARIO(permits_are_neither_lost_nor_invented)
{
    ramie_semaphore_init(&semaphore, PERMITS);
    run_beside_fibers(use_permits, 8);
    CHECK_EQ(ramie_semaphore_available(&semaphore), PERMITS);
}

static void *acquire(void *permits)
{
    return as_pointer(
        ramie_semaphore_acquire(&semaphore, (uint32_t)(uintptr_t)permits, RAMIE_FOREVER));
}

SCENARIO(a_large_request_holds_up_small_ones_until_it_ends)
{
    for (int cancels = 0; cancels < 2; cancels++) {
        ramie_semaphore_init(&semaphore, 2);
        ramie_fiber *large = spawn_parked(acquire, as_pointer(3));
        ramie_fiber *small = spawn_parked(acquire, as_pointer(1));
        CHECK_EQ(ramie_semaphore_acquire(&semaphore, 1, RAMIE_NOWAIT), -ETIMEDOUT);
        if (cancels)
            ramie_cancel(large);
        else
            CHECK_OK(ramie_semaphore_release(&semaphore, 2));
        CHECK_EQ(join_number(large), cancels ? -ECANCELED : 0);
        CHECK_OK(join_number(small));
        CHECK_EQ(ramie_semaphore_available(&semaphore), cancels);
    }
}

typedef struct errand {
    ramie_wait_group group;
    _Atomic int next;
    bool done[3];
} errand;

static void *do_part(void *argument)
{
    errand *work = argument;
    work->done[ramie_fetch_add(&work->next, 1, relaxed)] = true;
    ramie_wait_group_done(&work->group);
    return NULL;
}

static void *run_errands(void *index)
{
    for (long i = scenario_size(1000); i > 0; i--) {
        errand *work = calloc(1, sizeof *work);
        ramie_wait_group_add(&work->group, 3);
        for (int k = 0; k < 3; k++)
            CHECK_OK(ramie_spawn(NULL, do_part, work));
        CHECK_OK(ramie_wait_group_wait(&work->group, RAMIE_FOREVER));
        CHECK(work->done[0] && work->done[1] && work->done[2]);
        free(work);
    }
    return index;
}

SCENARIO(a_waiter_sees_the_groups_work_and_may_free_it)
{
    run_beside_fibers(run_errands, 3);
}

static void *await_event(void *event)
{
    return as_pointer(ramie_event_wait(event, RAMIE_FOREVER));
}

SCENARIO(an_event_that_is_reset_at_once_still_ends_every_wait)
{
    ramie_event event = {};
    ramie_fiber *waiters[20];
    for (size_t i = 0; i < RAMIE_COUNT_OF(waiters); i++)
        waiters[i] = spawn_parked(await_event, &event);
    ramie_cancel(waiters[7]);
    ramie_event_set(&event);
    ramie_event_reset(&event);
    for (size_t i = 0; i < RAMIE_COUNT_OF(waiters); i++)
        CHECK_EQ(join_number(waiters[i]), i == 7 ? -ECANCELED : 0);
}

enum {
    PARTIES = 5
};

static ramie_barrier barrier;
static long rounds_reached[2][PARTIES];
static _Atomic long last_arrivals;

static void *meet_often(void *party)
{
    uint64_t random = scenario_seed((uintptr_t)party);
    for (long round = 1; round <= scenario_size(1000); round++) {
        rounds_reached[round % 2][(intptr_t)party] = round;
        int result = ramie_barrier_wait(&barrier, random_deadline(&random));
        if (result == -ETIMEDOUT)
            result = ramie_barrier_wait(&barrier, RAMIE_FOREVER);
        CHECK(result == 0 || result == 1);
        ramie_fetch_add(&last_arrivals, result, relaxed);
        for (int other = 0; other < PARTIES; other++)
            CHECK_EQ(rounds_reached[round % 2][other], round);
    }
    return NULL;
}

SCENARIO(a_barrier_keeps_rounds_apart_while_waits_run_out)
{
    CHECK_OK(ramie_barrier_init(&barrier, PARTIES));
    run_beside_fibers(meet_often, PARTIES - 1);
    CHECK_EQ(last_arrivals, scenario_size(1000));
}
