/* Each of these must kill the program. misuse.test runs them one at a time. */
#include "support/parked.h"

static ramie_mutex mutex;
static ramie_rwlock rwlock;

SCENARIO(unlock_free)
{
    ramie_mutex_unlock(&mutex);
}

SCENARIO(lock_twice)
{
    ramie_mutex_lock(&mutex);
    ramie_mutex_lock(&mutex);
}

static void *unlock(void *unused)
{
    ramie_mutex_unlock(&mutex);
    return unused;
}

SCENARIO(unlock_foreign)
{
    ramie_mutex_lock(&mutex);
    scenario_join(scenario_spawn(unlock, NULL));
}

SCENARIO(wait_unlocked)
{
    ramie_cond_wait(&(ramie_cond){}, &mutex, RAMIE_FOREVER);
}

SCENARIO(read_unlock_writer)
{
    ramie_rwlock_write_lock(&rwlock);
    ramie_rwlock_read_unlock(&rwlock);
}

SCENARIO(write_unlock_reader)
{
    ramie_rwlock_read_lock(&rwlock);
    ramie_rwlock_write_unlock(&rwlock);
}

SCENARIO(done_too_often)
{
    ramie_wait_group_done(&(ramie_wait_group){});
}

SCENARIO(zeroed_barrier)
{
    ramie_barrier_wait(&(ramie_barrier){}, RAMIE_FOREVER);
}

static int call_again(void *once)
{
    return ramie_once_call(once, call_again, once);
}

SCENARIO(recursive_once)
{
    call_again(&(ramie_once){});
}

static void *receive(void *chan)
{
    ramie_chan_recv(chan, NULL, RAMIE_FOREVER);
    return NULL;
}

SCENARIO(free_busy_channel)
{
    ramie_chan *chan;
    CHECK_OK(ramie_chan_new(&chan, 0, 0));
    spawn_parked(receive, chan);
    ramie_chan_free(chan);
}

SCENARIO(yield_outside)
{
    ramie_coro_yield(NULL);
}

static void *recurse(void *outer)
{
    volatile char frame[512] = {};
    return outer == frame ? NULL : (char *)recurse((void *)frame) + frame[0];
}

SCENARIO(overflow_coroutine)
{
    ramie_coro *coro;
    CHECK_OK(ramie_coro_new(&coro, recurse));
    ramie_coro_resume(coro, NULL, NULL);
}

static void set_again(void *key)
{
    ramie_local_set(key, key);
}

static void *leave_undying_local(void *unused)
{
    static ramie_local key = RAMIE_LOCAL(set_again);
    set_again(&key);
    return unused;
}

SCENARIO(endless_destructor)
{
    scenario_join(scenario_spawn(leave_undying_local, NULL));
}
