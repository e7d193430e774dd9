/* Fiber-local storage. */
#include "support/parked.h"

#include <pthread.h>
#include <stdlib.h>

static _Atomic int destroyed;

static void count_and_free(void *value)
{
    ramie_fetch_add(&destroyed, 1, relaxed);
    free(value);
}

static ramie_local owned = RAMIE_LOCAL(count_and_free);
static ramie_local plain = RAMIE_LOCAL(NULL);

static void *keep_own_values(void *index)
{
    CHECK(!ramie_local_get(&owned) && !ramie_local_get(&plain));
    void *block = malloc(1);
    CHECK_OK(ramie_local_set(&owned, block));
    CHECK_OK(ramie_local_set(&plain, &block));
    for (int i = 0; i < 100; i++) {
        ramie_yield();
        CHECK(ramie_local_get(&owned) == block && ramie_local_get(&plain) == &block);
    }
    return index;
}

static void *run_crowd(void *unused)
{
    run_beside_fibers(keep_own_values, 40);
    return unused;
}

SCENARIO(each_fiber_and_thread_has_values_that_end_with_it)
{
    pthread_t thread;
    destroyed = 0;
    CHECK_OK(pthread_create(&thread, NULL, run_crowd, NULL));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_EQ(destroyed, 41);
    scenario_join(scenario_spawn(run_crowd, NULL));
    CHECK_EQ(destroyed, 82);
}

static void wait_then_set_more(void *)
{
    static ramie_local more[20];
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    CHECK_OK(ramie_local_set(&owned, malloc(1)));
    for (size_t i = 0; i < RAMIE_COUNT_OF(more); i++) {
        more[i].destroy = count_and_free;
        CHECK_OK(ramie_local_set(&more[i], malloc(1)));
    }
}

static void *end_cancelled(void *unused)
{
    static ramie_local slow = RAMIE_LOCAL(wait_then_set_more);
    CHECK_OK(ramie_local_set(&owned, NULL));
    CHECK_OK(ramie_local_set(&slow, &slow));
    ramie_cancel(ramie_current());
    return unused;
}

SCENARIO(a_destructor_may_wait_and_set_values_on_a_cancelled_fiber)
{
    destroyed = 0;
    scenario_join(scenario_spawn(end_cancelled, NULL));
    CHECK_EQ(destroyed, 21);
}

static int poll_locals(ramie_future *future, ramie_waker *waker)
{
    CHECK(waker && !ramie_local_get(&plain));
    return ramie_local_set(&plain, future);
}

SCENARIO(a_stackless_task_has_no_values)
{
    ramie_future future = {.poll = poll_locals};
    ramie_task *task;
    int result;
    CHECK_OK(ramie_task_spawn(&task, &future));
    CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
    CHECK_EQ(result, -ENOTSUP);
}
