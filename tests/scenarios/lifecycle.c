/* Starting, stopping and starting again, and a wait that is called back. */
#include "support/scenario.h"

#include "sched/wait.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

static void *park(void *unused)
{
    CHECK_EQ(ramie_stop(RAMIE_FOREVER), -EDEADLK);
    CHECK_EQ(ramie_start(NULL), -EALREADY);
    CHECK_OK(ramie_park(RAMIE_FOREVER));
    return unused;
}

SCENARIO(a_stop_that_times_out_leaves_everything_running)
{
    ramie_fiber *fiber = scenario_spawn(park, NULL);
    CHECK_EQ(ramie_start(NULL), -EALREADY);
    CHECK_EQ(ramie_stop(RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(ramie_stop(ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    ramie_unpark(fiber);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_OK(ramie_stop(RAMIE_NOWAIT));
    CHECK_OK(ramie_join(fiber, NULL, RAMIE_NOWAIT));
}

static atomic_long runs;

static void *sleep_and_count(void *unused)
{
    CHECK_OK(ramie_sleep(1000));
    runs++;
    return unused;
}

SCENARIO(each_start_has_its_own_settings_and_each_stop_leaves_nothing)
{
    int descriptors = scenario_count_entries("/proc/self/fd");
    int threads = scenario_count_entries("/proc/self/task");
    for (unsigned i = 0; i < 12; i++) {
        ramie_config wanted = {.workers = 1 + i * 3 % 5, .stack_size = 60000 << i % 3}, got;
        CHECK_OK(ramie_start(&wanted));
        CHECK_OK(ramie_settings(&got));
        CHECK_EQ(got.workers, wanted.workers);
        CHECK_EQ(got.stack_size, 65536 << i % 3);
        runs = 0;
        for (int j = 0; j < 50; j++)
            CHECK_OK(ramie_spawn(NULL, sleep_and_count, NULL));
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
        CHECK_EQ(runs, 50);
        CHECK_EQ(scenario_count_entries("/proc/self/fd"), descriptors);
    }
    /* The kernel lists a thread for a moment after it has been joined. */
    while (scenario_count_entries("/proc/self/task") > threads)
        ramie_yield();
}

static void *spawn_and_stop(void *unused)
{
    for (long i = scenario_size(100); i; i--) {
        CHECK_OK(ramie_spawn(NULL, sleep_and_count, NULL));
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
    }
    return unused;
}

SCENARIO(spawns_that_race_with_stops_all_run)
{
    runs = 0;
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, spawn_and_stop, NULL));
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    CHECK_EQ(runs, 3 * scenario_size(100));
}

typedef struct callback {
    ramie_waiter waiter;
    sem_t woken;
} callback;

static void call_back(ramie_waiter *waiter)
{
    sem_post(&ramie_container_of(waiter, callback, waiter)->woken);
}

static void *sleep_a_while(void *ns)
{
    CHECK_OK(ramie_sleep((intptr_t)ns));
    return ns;
}

SCENARIO(a_called_back_wait_ends_once_by_case_timer_or_withdrawal)
{
    static const ramie_target target = {.wake = call_back};
    callback own;
    ramie_waiter_init(&own.waiter, &target);
    sem_init(&own.woken, 0, 0);
    uint64_t random = scenario_seed(0);
    for (long i = scenario_size(2000); i; i--) {
        void *ns = (void *)(1 + scenario_random(&random, 40000)), *result = NULL;
        ramie_case c = ramie_case_join(scenario_spawn(sleep_a_while, ns), &result);
        ramie_wait wait = {.waiter = &own.waiter, .cases = &c, .count = 1};
        for (int index = -1; index;) {
            if (!(index = ramie_wait_start(&wait, RAMIE_FOREVER)))
                break;
            CHECK_EQ(index, RAMIE_PENDING);
            ramie_timer timer;
            CHECK_OK(ramie_timer_start(&timer, &own.waiter,
                                       ramie_after((int64_t)scenario_random(&random, 80000))));
            bool withdrawn = !scenario_random(&random, 4) && ramie_wait_withdraw(&wait);
            if (!withdrawn)
                CHECK_OK(sem_wait(&own.woken));
            ramie_timer_stop(&timer);
            index = ramie_wait_finish(&wait);
            CHECK(withdrawn ? index == -ECANCELED : !index || index == -ETIMEDOUT);
            CHECK(!index == (result != NULL));
        }
        CHECK(result == ns);
    }
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(sem_trywait(&own.woken), -1);
}
