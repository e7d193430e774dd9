/* Locks and counters as one thread sees them. tests/scenarios/ has the waiting. */
#include <ramie.h>

#include <criterion/criterion.h>

static ramie_time soon(void)
{
    return ramie_after(RAMIE_MILLISECOND);
}

static bool is_ready(ramie_case c)
{
    return ramie_select(&c, 1, RAMIE_NOWAIT) == 0 && c.result == 0;
}

Test(mutex, is_not_recursive)
{
    ramie_mutex mutex = {};
    cr_assert(ramie_mutex_try_lock(&mutex));
    cr_assert_not(ramie_mutex_try_lock(&mutex));
    cr_assert_not(is_ready(ramie_case_lock(&mutex)));
    cr_assert_eq(ramie_mutex_lock_until(&mutex, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_eq(ramie_mutex_lock_until(&mutex, RAMIE_FOREVER), -EDEADLK);
    ramie_mutex_unlock(&mutex);
    cr_assert(is_ready(ramie_case_lock(&mutex)));
    cr_assert_eq(ramie_mutex_lock_until(&mutex, soon()), -ETIMEDOUT);
    ramie_mutex_unlock(&mutex);
    cr_assert(ramie_mutex_try_lock(&mutex));
}

Test(rwlock, admits_readers_or_one_writer)
{
    ramie_rwlock lock = {};
    ramie_rwlock_read_lock(&lock);
    cr_assert(is_ready(ramie_case_read_lock(&lock)));
    ramie_rwlock_read_unlock(&lock);
    cr_assert_eq(ramie_rwlock_write_lock_until(&lock, soon()), -ETIMEDOUT);
    ramie_rwlock_read_unlock(&lock);
    cr_assert(is_ready(ramie_case_write_lock(&lock)));
    cr_assert_eq(ramie_rwlock_read_lock_until(&lock, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_eq(ramie_rwlock_write_lock_until(&lock, RAMIE_NOWAIT), -ETIMEDOUT);
}

Test(cond, forgets_a_signal_that_finds_no_waiter)
{
    ramie_mutex mutex = {};
    ramie_cond cond = {};
    ramie_cond_signal(&cond);
    ramie_cond_broadcast(&cond);
    ramie_mutex_lock(&mutex);
    cr_assert_eq(ramie_cond_wait(&cond, &mutex, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_eq(ramie_cond_wait(&cond, &mutex, soon()), -ETIMEDOUT);
    cr_assert_eq(ramie_mutex_lock_until(&mutex, RAMIE_FOREVER), -EDEADLK);
}

Test(semaphore, takes_all_or_none)
{
    ramie_semaphore semaphore;
    ramie_semaphore_init(&semaphore, 3);
    cr_assert_eq(ramie_semaphore_acquire(&semaphore, 4, soon()), -ETIMEDOUT);
    cr_assert(is_ready(ramie_case_acquire(&semaphore, 2)));
    cr_assert_eq(ramie_semaphore_available(&semaphore), 1);
    cr_assert_eq(ramie_semaphore_release(&semaphore, UINT32_MAX), -EOVERFLOW);
    cr_assert_eq(ramie_semaphore_release(&semaphore, UINT32_MAX - 1), 0);
    cr_assert_eq(ramie_semaphore_acquire(&semaphore, UINT32_MAX, RAMIE_NOWAIT), 0);
}

Test(wait_group, is_ready_whenever_the_count_is_zero)
{
    ramie_wait_group group = {};
    for (int use = 0; use < 2; use++) {
        cr_assert(is_ready(ramie_case_wait_group(&group)));
        ramie_wait_group_add(&group, 2);
        ramie_wait_group_done(&group);
        cr_assert_eq(ramie_wait_group_wait(&group, soon()), -ETIMEDOUT);
        ramie_wait_group_done(&group);
    }
}

Test(event, stays_set_until_a_reset)
{
    ramie_event event = {};
    cr_assert_not(ramie_event_is_set(&event));
    ramie_event_set(&event);
    cr_assert_eq(ramie_event_wait(&event, RAMIE_FOREVER), 0);
    cr_assert(is_ready(ramie_case_event(&event)));
    cr_assert(ramie_event_is_set(&event));
    ramie_event_reset(&event);
    cr_assert_eq(ramie_event_wait(&event, soon()), -ETIMEDOUT);
}

Test(barrier, a_wait_that_runs_out_takes_back_its_arrival)
{
    ramie_barrier barrier;
    cr_assert_eq(ramie_barrier_init(&barrier, 0), -EINVAL);
    cr_assert_eq(ramie_barrier_init(&barrier, 2), 0);
    cr_assert_eq(ramie_barrier_wait(&barrier, soon()), -ETIMEDOUT);
    cr_assert_eq(ramie_barrier_wait(&barrier, RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_case first_round = ramie_barrier_arrive(&barrier);
    cr_assert_not(is_ready(first_round));
    cr_assert_eq(ramie_barrier_wait(&barrier, RAMIE_NOWAIT), 1);
    cr_assert_not(is_ready(ramie_barrier_arrive(&barrier)));
    cr_assert(is_ready(first_round));
}

static int fail_at_first(void *calls)
{
    return ++*(int *)calls == 1 ? -EIO : 7;
}

Test(once, tries_again_only_after_a_failure)
{
    ramie_once once = {};
    int calls = 0;
    cr_assert_eq(ramie_once_call(&once, fail_at_first, &calls), -EIO);
    cr_assert_eq(ramie_once_call(&once, fail_at_first, &calls), 0);
    cr_assert_eq(ramie_once_call(&once, fail_at_first, &calls), 0);
    cr_assert_eq(calls, 2);
}

Test(local, keeps_keys_apart_up_to_the_limit)
{
    static ramie_local keys[RAMIE_MAX_LOCALS + 1];
    int set = 0;
    while (set <= RAMIE_MAX_LOCALS && !ramie_local_get(&keys[set]) &&
           ramie_local_set(&keys[set], &keys[set]) == 0)
        set++;
    cr_assert_eq(set, RAMIE_MAX_LOCALS);
    cr_assert_eq(ramie_local_set(&keys[set], keys), -ENOSPC);
    while (set > 0 && ramie_local_get(&keys[set - 1]) == &keys[set - 1])
        set--;
    cr_assert_eq(set, 0);
}
