/* Mutexes, read-write locks, condition variables and once, between fibers and threads. */
#include "support/parked.h"

#include <stdlib.h>

static ramie_mutex mutex;
static long guarded;
static _Atomic long increments;

static bool lock_somehow(uint64_t *random)
{
    ramie_case locking = ramie_case_lock(&mutex);
    switch (scenario_random(random, 4)) {
    case 0:
        return ramie_mutex_lock_until(&mutex, random_deadline(random)) == 0;
    case 1:
        return ramie_select(&locking, 1, random_deadline(random)) == 0;
    default:
        ramie_mutex_lock(&mutex);
        return true;
    }
}

/* It sometimes switches between reading and writing. */
static void increment(uint64_t *random)
{
    long before = guarded;
    if (scenario_random(random, 16) == 0 && ramie_in_fiber())
        ramie_yield();
    guarded = before + 1;
    ramie_fetch_add(&increments, 1, relaxed);
}

static void *increment_under_mutex(void *index)
{
    uint64_t random = scenario_seed((uintptr_t)index);
    for (long i = scenario_size(ramie_in_fiber() ? 10000 : 1000); i > 0; i--) {
        if (lock_somehow(&random)) {
            increment(&random);
            ramie_mutex_unlock(&mutex);
        }
    }
    return NULL;
}

SCENARIO(a_mutex_excludes_however_it_is_locked)
{
    run_beside_fibers(increment_under_mutex, 12);
    CHECK_EQ(guarded, increments);
}

static void *lock_once(void *)
{
    int result = ramie_mutex_lock_until(&mutex, RAMIE_FOREVER);
    if (!result) {
        guarded = -1;
        ramie_mutex_unlock(&mutex);
    }
    return as_pointer(result);
}

/* Takes the mutex back before a woken waiter can run, and lets that one run only while holding it.
 */
static void *overtake(void *unused)
{
    ramie_mutex_lock(&mutex);
    guarded = 0;
    ramie_fiber *waiter = scenario_spawn(lock_once, NULL);
    while (guarded >= 0) {
        CHECK(guarded++ < 5);
        scenario_await_parked(waiter);
        ramie_mutex_unlock(&mutex);
        ramie_mutex_lock(&mutex);
    }
    ramie_mutex_unlock(&mutex);
    scenario_join(waiter);
    return unused;
}

SCENARIO(a_mutex_waiter_is_overtaken_only_a_few_times)
{
    scenario_join(scenario_spawn(overtake, NULL));
}

SCENARIO(a_mutex_waiter_that_is_cancelled_swallows_no_wake)
{
    for (long i = scenario_size(300); i > 0; i--) {
        ramie_mutex_lock(&mutex);
        ramie_fiber *first = spawn_parked(lock_once, NULL);
        ramie_fiber *second = spawn_parked(lock_once, NULL);
        if (i % 2)
            ramie_cancel(first);
        ramie_mutex_unlock(&mutex);
        ramie_mutex_lock(&mutex);
        ramie_cancel(first);
        intptr_t result = join_number(first);
        CHECK(result == -ECANCELED || (result == 0 && i % 2 == 0));
        ramie_mutex_unlock(&mutex);
        CHECK_OK(join_number(second));
    }
}

static void *lock_while_cancelled(void *unused)
{
    ramie_cancel(ramie_current());
    ramie_mutex_lock(&mutex);
    ramie_mutex_unlock(&mutex);
    return unused;
}

SCENARIO(a_plain_lock_ignores_cancellation)
{
    ramie_mutex_lock(&mutex);
    ramie_fiber *waiter = spawn_parked(lock_while_cancelled, NULL);
    ramie_cancel(waiter);
    CHECK_EQ(ramie_join(waiter, NULL, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    ramie_mutex_unlock(&mutex);
    scenario_join(waiter);
}

static int poll_try_lock(ramie_future *future, ramie_waker *waker)
{
    CHECK(future && waker);
    return ramie_mutex_try_lock(&mutex);
}

SCENARIO(anyone_may_unlock_what_a_future_locked)
{
    CHECK_EQ(ramie_await(&(ramie_future){.poll = poll_try_lock}, RAMIE_FOREVER), true);
    ramie_fiber *waiter = spawn_parked(lock_once, NULL);
    ramie_mutex_unlock(&mutex);
    CHECK_OK(join_number(waiter));
}

typedef struct counted {
    ramie_mutex mutex;
    int references;
} counted;

static void *drop_reference(void *argument)
{
    counted *object = argument;
    ramie_mutex_lock(&object->mutex);
    bool last = --object->references == 0;
    ramie_yield();
    ramie_mutex_unlock(&object->mutex);
    if (last)
        free(object);
    return NULL;
}

SCENARIO(the_last_holder_may_free_a_mutex)
{
    for (long i = scenario_size(2000); i > 0; i--) {
        counted *object = malloc(sizeof *object);
        *object = (counted){.references = 3};
        for (int k = 0; k < 3; k++)
            CHECK_OK(ramie_spawn(NULL, drop_reference, object));
    }
}

static ramie_rwlock rwlock;

static void *read_or_write(void *index)
{
    uint64_t random = scenario_seed((uintptr_t)index);
    for (long i = scenario_size(ramie_in_fiber() ? 5000 : 500); i > 0; i--) {
        ramie_time deadline = random_deadline(&random);
        if (scenario_random(&random, 4) == 0) {
            if (ramie_rwlock_write_lock_until(&rwlock, deadline))
                continue;
            increment(&random);
            ramie_rwlock_write_unlock(&rwlock);
        } else if (ramie_rwlock_read_lock_until(&rwlock, deadline) == 0) {
            long seen = guarded;
            if (ramie_in_fiber())
                ramie_yield();
            CHECK_EQ(guarded, seen);
            ramie_rwlock_read_unlock(&rwlock);
        }
    }
    return NULL;
}

SCENARIO(a_writer_excludes_readers_and_writers)
{
    guarded = 0;
    increments = 0;
    run_beside_fibers(read_or_write, 8);
    CHECK_EQ(guarded, increments);
}

static void *take_for_reading(void *unused)
{
    ramie_rwlock_read_lock(&rwlock);
    return unused;
}

static void *take_for_writing(void *)
{
    return as_pointer(ramie_rwlock_write_lock_until(&rwlock, RAMIE_FOREVER));
}

SCENARIO(readers_and_writers_take_turns_in_order)
{
    ramie_rwlock_read_lock(&rwlock);
    ramie_fiber *writer = spawn_parked(take_for_writing, NULL);
    ramie_fiber *readers[2];
    for (int i = 0; i < 2; i++)
        readers[i] = spawn_parked(take_for_reading, NULL);
    ramie_fiber *quitter = spawn_parked(take_for_writing, NULL);
    ramie_fiber *last_reader = spawn_parked(take_for_reading, NULL);
    ramie_rwlock_read_unlock(&rwlock);
    CHECK_OK(join_number(writer));
    ramie_rwlock_write_unlock(&rwlock);
    for (int i = 0; i < 2; i++)
        scenario_join(readers[i]);
    ramie_cancel(quitter);
    CHECK_EQ(join_number(quitter), -ECANCELED);
    scenario_join(last_reader);
    for (int i = 0; i < 3; i++)
        ramie_rwlock_read_unlock(&rwlock);
}

static ramie_cond cond;

static void *await_signal(void *)
{
    ramie_mutex_lock(&mutex);
    int result = ramie_cond_wait(&cond, &mutex, RAMIE_FOREVER);
    ramie_mutex_unlock(&mutex);
    return as_pointer(result);
}

static void *cancel(void *fiber)
{
    ramie_cancel(fiber);
    return NULL;
}

SCENARIO(a_signal_that_races_a_cancellation_wakes_exactly_one)
{
    for (long i = scenario_size(300); i > 0; i--) {
        ramie_fiber *first = spawn_parked(await_signal, NULL);
        ramie_fiber *second = spawn_parked(await_signal, NULL);
        ramie_fiber *canceller = scenario_spawn(cancel, first);
        if (i % 2)
            ramie_yield();
        ramie_cond_signal(&cond);
        scenario_join(canceller);
        ramie_cancel(second);
        CHECK_EQ(join_number(first) + join_number(second), -ECANCELED);
    }
}

enum {
    PLAYERS = 5
};

static void *play_in_turn(void *player)
{
    ramie_mutex_lock(&mutex);
    for (long i = scenario_size(1000); i > 0; i--) {
        while (guarded % PLAYERS != (intptr_t)player)
            CHECK_OK(ramie_cond_wait(&cond, &mutex, RAMIE_FOREVER));
        guarded++;
        ramie_cond_broadcast(&cond);
    }
    ramie_mutex_unlock(&mutex);
    return NULL;
}

SCENARIO(a_broadcast_reaches_every_waiter)
{
    guarded = 0;
    run_beside_fibers(play_in_turn, PLAYERS - 1);
    CHECK_EQ(guarded, PLAYERS * scenario_size(1000));
}

static int initialize_slowly(void *)
{
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    guarded++;
    return 0;
}

static void *initialize(void *index)
{
    static ramie_once once;
    CHECK_OK(ramie_once_call(&once, initialize_slowly, NULL));
    CHECK_EQ(guarded, 1);
    return index;
}

SCENARIO(callers_of_once_wait_for_the_first)
{
    guarded = 0;
    run_beside_fibers(initialize, 20);
}

static void *write_though_cancelled(void *lock)
{
    ramie_cancel(ramie_current());
    ramie_rwlock_write_lock(lock);
    CHECK_EQ(ramie_rwlock_read_lock_until(lock, RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_rwlock_write_unlock(lock);
    CHECK(ramie_cancelled());
    return NULL;
}

SCENARIO(a_write_lock_with_no_deadline_waits_for_readers_and_ignores_cancellation)
{
    ramie_rwlock lock = {};
    ramie_rwlock_read_lock(&lock);
    ramie_fiber *writer = scenario_spawn(write_though_cancelled, &lock);
    scenario_await_parked(writer);
    CHECK_EQ(ramie_join(writer, NULL, RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_rwlock_read_unlock(&lock);
    scenario_join(writer);
}
