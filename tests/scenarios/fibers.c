/* Spawning, joining, cancelling and parking, from fibers and from plain threads. */
#include "support/scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static void *identity(void *value)
{
    return value;
}

static void *fibonacci(void *argument)
{
    intptr_t n = (intptr_t)argument;
    if (n < 2)
        return argument;
    ramie_fiber *left = scenario_spawn(fibonacci, (void *)(n - 1));
    ramie_fiber *right = scenario_spawn(fibonacci, (void *)(n - 2));
    return (void *)((intptr_t)scenario_join(left) + (intptr_t)scenario_join(right));
}

SCENARIO(a_tree_of_fibers_returns_its_sum)
{
    bool small = scenario_size(10) < 10;
    CHECK_EQ(
        (intptr_t)scenario_join(scenario_spawn(fibonacci, (void *)(intptr_t)(small ? 15 : 27))),
        small ? 610 : 196418);
}

static atomic_long runs;

static void *count_run(void *unused)
{
    atomic_fetch_add(&runs, 1);
    return unused;
}

static void *spawn_every_way(void *seed)
{
    uint64_t random = scenario_seed((uintptr_t)seed);
    for (long i = scenario_size(10000); i; i--) {
        ramie_spawn_options options = {.stack_size = scenario_random(&random, 2) << 17,
                                       .stay_on_thread = !scenario_random(&random, 4)};
        uint64_t way = scenario_random(&random, 16);
        ramie_fiber *fiber = NULL;
        CHECK_OK(ramie_spawn_with(way < 8 ? NULL : &fiber, count_run, &random, &options));
        if (way == 8)
            CHECK(scenario_join(fiber) == &random);
        else if (way > 8)
            CHECK_OK(ramie_detach(fiber));
    }
    return NULL;
}

SCENARIO(stop_waits_for_every_fiber_however_it_was_spawned)
{
    runs = 0;
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, spawn_every_way, (void *)1));
    CHECK_OK(ramie_spawn(NULL, spawn_every_way, (void *)2));
    CHECK_OK(ramie_spawn(NULL, spawn_every_way, (void *)3));
    pthread_join(thread, NULL);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(runs, 3 * scenario_size(10000));
}

static void *park_for_ever(void *)
{
    return (void *)(intptr_t)ramie_park(RAMIE_FOREVER);
}

static void *check_failed_joins(void *unused)
{
    ramie_fiber *parked = scenario_spawn(park_for_ever, NULL);
    void *result = &result;
    CHECK_EQ(ramie_join(parked, &result, RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(ramie_join(parked, &result, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_join(ramie_current(), &result, RAMIE_FOREVER), -EDEADLK);
    ramie_cancel(ramie_current());
    CHECK_EQ(ramie_join(parked, &result, RAMIE_FOREVER), -ECANCELED);
    CHECK(result == &result);
    CHECK_OK(ramie_cancel_and_join(parked, &result));
    CHECK_EQ((intptr_t)result, -ECANCELED);
    return unused;
}

SCENARIO(a_join_that_fails_leaves_the_handle_valid)
{
    scenario_join(scenario_spawn(check_failed_joins, NULL));
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, check_failed_joins, NULL));
    pthread_join(thread, NULL);
}

SCENARIO(misuse_of_a_handle_is_an_error)
{
    ramie_fiber *fiber;
    CHECK_EQ(ramie_spawn(&fiber, NULL, NULL), -EINVAL);
    CHECK_EQ(
        ramie_spawn_with(&fiber, identity, NULL, &(ramie_spawn_options){.stack_size = SIZE_MAX}),
        -EINVAL);
    CHECK_EQ(ramie_join(NULL, NULL, RAMIE_FOREVER), -EINVAL);
    CHECK_EQ(ramie_detach(NULL), -EINVAL);
    fiber = ramie_fiber_retain(scenario_spawn(identity, NULL));
    scenario_join(fiber);
    CHECK_EQ(ramie_join(fiber, NULL, RAMIE_FOREVER), -EINVAL);
    CHECK_EQ(ramie_detach(fiber), -EINVAL);
    ramie_fiber_release(fiber);
}

static void *check_cancellation(void *unused)
{
    CHECK_EQ(ramie_sleep(INT64_MAX), -ECANCELED);
    CHECK(ramie_cancelled());
    CHECK_EQ(ramie_sleep(0), -ECANCELED);
    CHECK_EQ(ramie_park(RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_shield_begin();
    ramie_shield_begin();
    ramie_shield_end();
    CHECK(!ramie_cancelled());
    CHECK_OK(ramie_sleep(1000));
    ramie_shield_end();
    CHECK_EQ(ramie_park(RAMIE_FOREVER), -ECANCELED);
    return unused;
}

SCENARIO(cancellation_lasts_and_a_shield_defers_it)
{
    uint64_t random = scenario_seed(0);
    for (long i = scenario_size(500); i; i--) {
        ramie_fiber *fiber = scenario_spawn(check_cancellation, NULL);
        scenario_spin((int64_t)scenario_random(&random, 30000));
        ramie_cancel(fiber);
        scenario_join(fiber);
    }
}

static void *join_with_random_deadlines(void *seed)
{
    uint64_t random = scenario_seed((uintptr_t)seed);
    for (long i = scenario_size(3000); i; i--) {
        ramie_fiber *fibers[] = {scenario_spawn(identity, &random), scenario_spawn(identity, &i)};
        void *results[2] = {};
        ramie_case cases[] = {ramie_case_join(fibers[0], &results[0]),
                              ramie_case_join(fibers[1], &results[1])};
        for (int joined = 0; joined < 2;) {
            int index =
                ramie_select(cases, 2, ramie_after((int64_t)scenario_random(&random, 3000)));
            if (index != -ETIMEDOUT) {
                CHECK(index >= 0 && !cases[index].result);
                cases[index] = (ramie_case){};
                joined++;
            }
            CHECK_EQ(!!results[0] + !!results[1], joined);
            ramie_yield();
        }
        CHECK(results[0] == &random && results[1] == &i);
    }
    return NULL;
}

SCENARIO(exactly_one_of_two_ends_and_a_deadline_wins)
{
    ramie_fiber *first = scenario_spawn(join_with_random_deadlines, (void *)1);
    ramie_fiber *second = scenario_spawn(join_with_random_deadlines, (void *)2);
    scenario_join(first);
    scenario_join(second);
}

static void *join_at_once(void *count)
{
    for (long i = (intptr_t)count; i; i--) {
        void *result = NULL;
        ramie_fiber *child = scenario_spawn(identity, &i);
        int status = ramie_join(child, &result, RAMIE_FOREVER);
        CHECK(status == 0 || (status == -ECANCELED && !result));
        if (status)
            CHECK_OK(ramie_cancel_and_join(child, &result));
        CHECK(result == &i);
    }
    return NULL;
}

SCENARIO(a_cancellation_in_a_join_of_the_newest_fiber_loses_no_child)
{
    uint64_t random = scenario_seed(0);
    for (long i = scenario_size(2000); i; i--) {
        ramie_fiber *parent = scenario_spawn(join_at_once, as_pointer(500));
        scenario_spin((int64_t)scenario_random(&random, 20000));
        CHECK_OK(ramie_cancel_and_join(parent, NULL));
    }
}

static void *spawn_and_pass_on(void *handles)
{
    uint64_t random = scenario_seed(1);
    for (long i = scenario_size(3000); i; i--) {
        /* Enough work for the worker's gate to be biased again, now and then. */
        join_at_once(as_pointer(scenario_random(&random, 8) ? 1 : 2000));
        ramie_fiber *fiber = scenario_spawn(identity, handles);
        CHECK_OK(ramie_chan_send(handles, &fiber, RAMIE_FOREVER));
        scenario_spin((int64_t)scenario_random(&random, 2000));
    }
    CHECK_OK(ramie_chan_close(handles));
    return NULL;
}

SCENARIO(a_handle_may_be_joined_or_detached_by_another_thread)
{
    ramie_chan *handles;
    CHECK_OK(ramie_chan_new(&handles, sizeof(ramie_fiber *), 0));
    ramie_fiber *spawner = scenario_spawn(spawn_and_pass_on, handles), *fiber;
    for (int turn = 0; !ramie_chan_recv(handles, &fiber, RAMIE_FOREVER); turn++) {
        if (turn % 2)
            CHECK(scenario_join(fiber) == handles);
        else
            CHECK_OK(ramie_detach(fiber));
    }
    scenario_join(spawner);
    ramie_chan_free(handles);
}

static void *check_permit(void *unused)
{
    ramie_unpark(ramie_current());
    ramie_unpark(ramie_current());
    CHECK_OK(ramie_sleep(1000));
    CHECK_OK(ramie_park(RAMIE_FOREVER));
    CHECK_EQ(ramie_park(ramie_after(1000)), -ETIMEDOUT);
    return unused;
}

SCENARIO(a_permit_waits_for_its_park_and_does_not_add_up)
{
    scenario_join(scenario_spawn(check_permit, NULL));
    check_permit(NULL);
}

typedef struct rally {
    ramie_fiber *server;
    long ball; /* not atomic: park and unpark order it */
} rally;

static void *return_balls(void *argument)
{
    rally *game = argument;
    for (long i = 0, rounds = scenario_size(5000); i < rounds; i++) {
        CHECK_OK(ramie_park(RAMIE_FOREVER));
        CHECK_EQ(game->ball++, 2 * i + 1);
        ramie_unpark(game->server);
    }
    return NULL;
}

static void *serve_balls(void *options)
{
    rally game = {.server = ramie_current()};
    ramie_fiber *partner;
    CHECK_OK(ramie_spawn_with(&partner, return_balls, &game, options));
    for (long i = 0, rounds = scenario_size(5000); i < rounds; i++) {
        CHECK_EQ(game.ball++, 2 * i);
        ramie_unpark(partner);
        CHECK_OK(ramie_park(i % 2 ? RAMIE_FOREVER : ramie_after(1000 * RAMIE_SECOND)));
    }
    return scenario_join(partner);
}

SCENARIO(unparking_crosses_fibers_and_threads)
{
    ramie_spawn_options bound = {.stay_on_thread = true};
    ramie_fiber *servers[] = {scenario_spawn(serve_balls, NULL),
                              scenario_spawn(serve_balls, &bound)};
    serve_balls(NULL);
    serve_balls(&bound);
    scenario_join(servers[0]);
    scenario_join(servers[1]);
}

static void *check_thread(void *spawner)
{
    pid_t thread = spawner ? (pid_t)(intptr_t)spawner : gettid();
    for (int i = 0; i < 20; i++) {
        CHECK_EQ(gettid(), thread);
        scenario_spin(5000);
        ramie_yield();
        CHECK_OK(ramie_sleep(1000));
    }
    ramie_spawn_options bound = {.stay_on_thread = true};
    if (!spawner)
        CHECK_OK(ramie_spawn_with(NULL, check_thread, (void *)(intptr_t)thread, &bound));
    return NULL;
}

SCENARIO(a_bound_fiber_never_changes_threads)
{
    for (int i = 0; i < 40; i++)
        CHECK_OK(ramie_spawn_with(NULL, check_thread, NULL,
                                  &(ramie_spawn_options){.stay_on_thread = true}));
}

static void *keep_errno(void *seed)
{
    for (long i = scenario_size(300); i; i--) {
        CHECK_EQ(close(-1), -1);
        ramie_yield();
        CHECK_EQ(errno, EBADF);
        errno = (int)(intptr_t)seed;
        CHECK_OK(ramie_sleep(i % 5 * 1000));
        CHECK_EQ(errno, (intptr_t)seed);
        CHECK_EQ(access("", F_OK), -1);
        CHECK_EQ(errno, ENOENT);
    }
    return NULL;
}

SCENARIO(errno_follows_its_fiber)
{
    for (intptr_t i = 0; i < 64; i++)
        CHECK_OK(ramie_spawn(NULL, keep_errno, (void *)(1000 + i)));
}

static void *check_identity(void *name)
{
    CHECK(ramie_in_fiber());
    CHECK(ramie_worker_index() >= 0);
    CHECK(!strcmp(ramie_fiber_name(ramie_current()), name));
    volatile char frame[3 << 20];
    frame[0] = 1;
    return (void *)(intptr_t)frame[0];
}

SCENARIO(options_give_a_name_and_a_larger_stack)
{
    char name[100] = "", cut[RAMIE_MAX_NAME + 1] = "";
    memset(name, 'n', sizeof name - 1);
    memset(cut, 'n', sizeof cut - 1);
    ramie_fiber *fiber;
    CHECK_OK(
        ramie_spawn_with(&fiber, check_identity, cut,
                         &(ramie_spawn_options){.name = name, .stack_size = (3 << 20) + 65536}));
    name[0] = 'x';
    CHECK_EQ((intptr_t)scenario_join(fiber), 1);
    CHECK(!ramie_in_fiber());
    CHECK_EQ(ramie_worker_index(), -1);
}

static void *sleep_randomly(void *seed)
{
    uint64_t random = scenario_seed((uintptr_t)seed);
    for (int i = 0; i < 10; i++) {
        ramie_time until = ramie_after((int64_t)scenario_random(&random, 4U << 2 * i));
        CHECK_OK(ramie_sleep_until(until));
        CHECK(ramie_now() >= until);
    }
    return NULL;
}

SCENARIO(no_sleep_ends_early)
{
    for (intptr_t i = scenario_size(2000); i; i--)
        CHECK_OK(ramie_spawn(NULL, sleep_randomly, (void *)i));
    sleep_randomly(NULL);
    CHECK_EQ(ramie_after(INT64_MAX), RAMIE_FOREVER);
    CHECK_EQ(ramie_after(INT64_MIN), RAMIE_NOWAIT);
}
