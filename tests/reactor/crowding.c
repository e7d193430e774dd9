/* The watchdog's choice of how many workers serve, on made-up workers and a made-up clock. */
#include "reactor/crowding.h"

#include "sched/carrier.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum {
    WORKERS = 16
};

static ramie_carrier carriers[WORKERS];
static ramie_pace paces[WORKERS];
static ramie_crowding crowding;
static ramie_time now;
static unsigned short seed[3] = {1, 2, 3};

static void make_workers(void)
{
    ramie_crew.workers = WORKERS;
    for (uint32_t i = 0; i < WORKERS; i++) {
        ramie_worker *worker = ramie_worker_at(i);
        carriers[i].pace = &paces[i];
        worker->carrier = &carriers[i];
        worker->role = RAMIE_SERVES_ALL;
        worker->rest = RAMIE_AWAKE;
    }
}

TestSuite(crowding, .init = make_workers);

static uint32_t count_serving(void)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < WORKERS; i++)
        count += ramie_crew.all[i]->role == RAMIE_SERVES_ALL;
    return count;
}

/* A tick in which those that serve make about `calls` in all. Returns how many served. */
static uint32_t tick(uint32_t calls, bool collides)
{
    uint32_t serving = count_serving();
    calls += (uint32_t)nrand48(seed) % (calls / 20 + 1);
    for (uint32_t i = 0; i < WORKERS; i++) {
        bool serves = ramie_crew.all[i]->role == RAMIE_SERVES_ALL;
        ramie_crew.all[i]->rest = serves ? RAMIE_AWAKE : RAMIE_DORMANT;
        paces[i].calls += serves ? calls / serving : 0;
        paces[i].collisions += serves && collides && serving > 1 ? 10 : 0;
    }
    ramie_crowding_adjust(&crowding, now += RAMIE_MILLISECOND);
    return serving;
}

/* Runs a program that scales up to `best` workers and slows down beyond. Returns its share of
 * ticks, in percent, with that many. */
static int run_with_peak_at(uint32_t best, int ticks)
{
    int at_best = 0;
    for (int i = 0; i < ticks; i++) {
        uint32_t serving = count_serving();
        at_best +=
            tick(serving <= best ? 200000 * serving : 200000 * best * best / serving, true) == best;
    }
    return 100 * at_best / ticks;
}

Test(crowding, finds_the_best_number_of_workers_as_the_program_changes)
{
    uint32_t peaks[] = {1, WORKERS, 4, 2, 8, 1};
    for (size_t i = 0; i < RAMIE_COUNT_OF(peaks); i++) {
        run_with_peak_at(peaks[i], 5000);
        cr_assert_geq(run_with_peak_at(peaks[i], 5000), 95, "at %u", peaks[i]);
    }
}

Test(crowding, a_program_that_scales_loses_few_ticks_to_trials)
{
    cr_assert_geq(run_with_peak_at(WORKERS, 1000), 99);
}

Test(crowding, workers_that_never_meet_are_never_benched)
{
    for (int i = 0; i < 1000; i++)
        cr_assert_eq(tick(200000, false), WORKERS);
}

Test(crowding, a_load_that_any_number_can_carry_keeps_all_workers)
{
    int with_all = 0;
    for (int i = 0; i < 10000; i++)
        with_all += tick(200000, true) == WORKERS;
    cr_assert_geq(with_all, 9900);
}

Test(crowding, one_tick_of_longer_jobs_or_a_stuck_worker_brings_all_back)
{
    int brought_back = 0;
    for (int i = 0; i < 300; i++) {
        run_with_peak_at(1U << nrand48(seed) % 4, 1 + (int)(nrand48(seed) % 300));
        cr_assert_eq(ramie_crew.all[0]->role, RAMIE_SERVES_ALL);
        brought_back += count_serving() < WORKERS;
        ramie_crew.any_stuck = i % 2;
        tick(i % 2 ? 200000 : 10, false);
        ramie_crew.any_stuck = false;
        cr_assert_eq(count_serving(), WORKERS);
    }
    cr_assert_gt(brought_back, 100);
}
