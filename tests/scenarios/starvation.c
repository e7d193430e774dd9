/* No fiber starves another. Each hog here goes on until its victims have run, so a failure is a
 * hang, and nothing depends on how fast the machine is. */
#include "support/scenario.h"

#include "sched/carrier.h"
#include "sched/poller.h"
#include "sched/worker.h"

#include <sched.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    VICTIMS = 4
};
static atomic_int victims_left;

static void *victim(void *unused)
{
    victims_left--;
    return unused;
}

static void *sleeping_victim(void *unused)
{
    CHECK_OK(ramie_sleep(2 * RAMIE_MILLISECOND));
    return victim(unused);
}

static void *reading_victim(void *fd)
{
    CHECK_EQ(ramie_wait_fd((int)(intptr_t)fd, POLLIN, RAMIE_FOREVER), POLLIN);
    return victim(NULL);
}

static void *(*hog)(void *);
static atomic_uint hogs_started;

static void *bury_victim_then_hog(void *buries)
{
    if (buries)
        CHECK_OK(ramie_spawn(NULL, victim, NULL));
    hogs_started++;
    return hog(NULL);
}

/* The victims: one queued under a hog, one on a timer, one on a descriptor, one from outside. */
static void compete_with(void *(*fn)(void *), unsigned hogs_per_worker, bool no_spares)
{
    ramie_config settings = {.no_spares = no_spares};
    CHECK_OK(ramie_start(&settings));
    CHECK_OK(ramie_settings(&settings));
    int fd = eventfd(0, EFD_CLOEXEC);
    victims_left = VICTIMS;
    hogs_started = 0;
    hog = fn;
    CHECK_OK(ramie_spawn(NULL, reading_victim, (void *)(intptr_t)fd));
    CHECK_OK(ramie_spawn(NULL, sleeping_victim, NULL));
    unsigned hogs = settings.workers * hogs_per_worker;
    if (!no_spares && hogs > settings.workers + settings.max_spares / 2)
        hogs = settings.workers + settings.max_spares / 2;
    for (unsigned i = 0; i < hogs; i++)
        CHECK_OK(ramie_spawn(NULL, bury_victim_then_hog, (void *)(uintptr_t)(i == hogs - 1)));
    while (hogs_started < hogs)
        CHECK_OK(ramie_sleep(100 * RAMIE_MICROSECOND));
    CHECK_OK(eventfd_write(fd, 1));
    CHECK_OK(ramie_spawn(NULL, victim, NULL));
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(victims_left, 0);
    close(fd);
}

static void *answer_for_ever(void *partner)
{
    while (!ramie_park(RAMIE_FOREVER))
        ramie_unpark(partner);
    return NULL;
}

static void *wake_a_partner(void *unused)
{
    ramie_fiber *partner = scenario_spawn(answer_for_ever, ramie_current());
    while (victims_left) {
        ramie_unpark(partner);
        CHECK_OK(ramie_park(RAMIE_FOREVER));
    }
    CHECK_OK(ramie_cancel_and_join(partner, NULL));
    return unused;
}

static void *spawn_a_successor(void *unused)
{
    if (victims_left)
        CHECK_OK(ramie_spawn(NULL, spawn_a_successor, NULL));
    return unused;
}

static void *nothing(void *unused)
{
    return unused;
}

static void *spawn_and_join(void *unused)
{
    while (victims_left)
        scenario_join(scenario_spawn(nothing, NULL));
    return unused;
}

static void *yield(void *unused)
{
    while (victims_left)
        ramie_yield();
    return unused;
}

static void *find_descriptor_ready(void *unused)
{
    int fd = eventfd(1, EFD_CLOEXEC);
    while (victims_left)
        CHECK_EQ(ramie_wait_fd(fd, POLLIN, RAMIE_FOREVER), POLLIN);
    close(fd);
    return unused;
}

/* It gives up the CPU but never its thread, so that hundreds can run on a small machine. */
static void *compute(void *unused)
{
    while (victims_left)
        sched_yield();
    return unused;
}

static void *sit_in_a_system_call(void *unused)
{
    while (victims_left)
        usleep(20000);
    return unused;
}

SCENARIO(fibers_that_keep_switching_starve_nobody_even_with_no_spares)
{
    compete_with(wake_a_partner, 2, true);
    compete_with(spawn_a_successor, 2, true);
    compete_with(spawn_and_join, 2, true);
    compete_with(yield, 2, true);
    compete_with(find_descriptor_ready, 2, true);
}

SCENARIO(fibers_that_compute_starve_nobody)
{
    compete_with(compute, 1, false);
}

SCENARIO(more_computing_fibers_than_the_ration_of_spares_starve_nobody)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1}));
    victims_left = 1;
    for (int i = 0; i < 3; i++)
        CHECK_OK(ramie_spawn(NULL, compute, NULL));
    CHECK_OK(ramie_spawn(NULL, victim, NULL));
}

SCENARIO(fibers_in_system_calls_starve_nobody)
{
    compete_with(sit_in_a_system_call, 5, false);
}

static void *park_then_count(void *unused)
{
    CHECK_OK(ramie_park(RAMIE_FOREVER));
    return victim(unused);
}

static void *wake_then_compute(void *unused)
{
    for (long i = scenario_size(100); i; i--) {
        victims_left = 1;
        ramie_fiber *woken = scenario_spawn(park_then_count, NULL);
        CHECK_OK(ramie_sleep(i % 8 * 20 * RAMIE_MICROSECOND));
        ramie_unpark(woken);
        compute(NULL);
        scenario_join(woken);
    }
    return unused;
}

/* With the watchdog off, a lost wake-up stays lost. */
static void start_without_watchdog(unsigned workers)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = workers}));
    ramie_poller_stop();
}

SCENARIO(a_woken_fiber_is_taken_from_behind_one_that_computes)
{
    start_without_watchdog(2);
    CHECK_OK(ramie_spawn(NULL, wake_then_compute, NULL));
}

static void add_one(void *count)
{
    ++*(long *)count;
}

static void *do_a_bit_of_everything(void *channel)
{
    long forks[2] = {}, rounds = scenario_size(500), got;
    for (long i = 0; i < rounds; i++) {
        CHECK_OK(ramie_chan_send(channel, &i, RAMIE_FOREVER));
        CHECK_OK(ramie_sleep(i % 4 * 10 * RAMIE_MICROSECOND));
        CHECK_OK(ramie_chan_recv(channel, &got, RAMIE_FOREVER));
        ramie_fork_join(add_one, &forks[0], add_one, &forks[1]);
        scenario_join(scenario_spawn(victim, NULL));
    }
    CHECK(forks[0] == rounds && forks[1] == rounds);
    return NULL;
}

/* This thread plays the watchdog, at random. */
SCENARIO(a_benched_worker_leaves_no_job_timer_or_bound_fiber_behind)
{
    enum {
        WORKERS = 4,
        FIBERS = 16
    };
    start_without_watchdog(WORKERS);
    ramie_chan *channel;
    CHECK_OK(ramie_chan_new(&channel, sizeof(long), FIBERS));
    ramie_fiber *fibers[FIBERS];
    for (int i = 0; i < FIBERS; i++)
        CHECK_OK(ramie_spawn_with(&fibers[i], do_a_bit_of_everything, channel,
                                  &(ramie_spawn_options){.stay_on_thread = i % 4 == 0}));
    uint64_t random = scenario_seed(0);
    for (int changes = 0; changes < 100; changes++) {
        CHECK_OK(ramie_carrier_assign(ramie_crew.all[1 + scenario_random(&random, WORKERS - 1)],
                                      changes % 2 ? RAMIE_SERVES_ALL : RAMIE_SERVES_NONE));
        scenario_spin((int64_t)scenario_random(&random, 50000));
    }
    for (int i = 1; i < WORKERS; i++)
        CHECK_OK(ramie_carrier_assign(ramie_crew.all[i], RAMIE_SERVES_NONE));
    CHECK_EQ(ramie_counters_read().threads_benched, WORKERS - 1);
    for (int i = 0; i < FIBERS; i++)
        scenario_join(fibers[i]);
    ramie_chan_free(channel);
}

static void *victim_worth_stealing(void *unused)
{
    scenario_spin(4 * RAMIE_MICROSECOND);
    return victim(unused);
}

/* The delays sweep across the moment at which an idle worker stops spinning. A thief of tiny jobs
 * dozes instead, so those come only in short runs. */
static void *spawn_around_the_moment_of_sleep(void *count)
{
    uint64_t random = scenario_seed(0);
    for (long i = scenario_size((intptr_t)count); i; i--) {
        victims_left = 1;
        CHECK_OK(ramie_spawn(NULL, i % 500 < 20 ? victim : victim_worth_stealing, NULL));
        while (victims_left)
            ;
        scenario_spin((int64_t)scenario_random(&random, i % 2 ? 4000 : 60000));
    }
    return NULL;
}

SCENARIO(no_spawn_from_a_thread_is_slept_through)
{
    start_without_watchdog(0);
    spawn_around_the_moment_of_sleep((void *)2000);
}

SCENARIO(no_spawn_from_a_fiber_is_slept_through)
{
    start_without_watchdog(2);
    CHECK_OK(ramie_spawn(NULL, spawn_around_the_moment_of_sleep, (void *)500));
}

static atomic_int highest_index;

static void *note_worker(void *unused)
{
    int index = ramie_worker_index();
    for (int highest = highest_index; index > highest;)
        atomic_compare_exchange_strong(&highest_index, &highest, index);
    hogs_started++;
    return sit_in_a_system_call(unused);
}

SCENARIO(spares_keep_to_their_limit_and_retire)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .max_spares = 3}));
    int threads = scenario_count_entries("/proc/self/task");
    victims_left = 1;
    hogs_started = 0;
    for (int i = 0; i < 8; i++)
        CHECK_OK(ramie_spawn(NULL, note_worker, NULL));
    do
        CHECK_OK(ramie_sleep(20 * RAMIE_MILLISECOND));
    while (hogs_started < 4);
    CHECK_EQ(hogs_started, 4);
    victims_left = 0;
    while (scenario_count_entries("/proc/self/task") > threads)
        CHECK_OK(ramie_sleep(10 * RAMIE_MILLISECOND));
    CHECK_EQ(highest_index, 3);
}

static atomic_bool on_a_spare;

static void *compute_until_a_spare_runs(void *unused)
{
    /* A worker that is slow to get a CPU looks stuck, so this may itself have started on a spare.
     */
    while (ramie_worker_index() != 0)
        CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    hogs_started++;
    while (!on_a_spare)
        scenario_spin(1000);
    return unused;
}

static void *sleep_on_a_spare_that_is_not_needed(void *unused)
{
    ramie_worker *spare = ramie_this_thread()->worker;
    CHECK(ramie_worker_is_spare(spare));
    CHECK_OK(ramie_spawn_with(NULL, yield, NULL, &(ramie_spawn_options){.stay_on_thread = true}));
    on_a_spare = true;
    while (ramie_load(&spare->role, relaxed) != RAMIE_SERVES_NONE)
        ramie_yield();
    ramie_poller_stop();
    /* The first may share an alarm that was set earlier. */
    for (int i = 0; i < 3; i++)
        CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    return victim(unused);
}

SCENARIO(a_spare_that_only_its_bound_fibers_keep_busy_fires_its_timers)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1}));
    victims_left = 1;
    hogs_started = 0;
    CHECK_OK(ramie_spawn(NULL, compute_until_a_spare_runs, NULL));
    while (!hogs_started)
        ramie_yield();
    ramie_fiber *sleeper;
    CHECK_OK(ramie_spawn_with(&sleeper, sleep_on_a_spare_that_is_not_needed, NULL,
                              &(ramie_spawn_options){.stay_on_thread = true}));
    scenario_join(sleeper);
}
