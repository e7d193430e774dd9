#include "support/scenario.h"

#include <stdatomic.h>

static ramie_scope *open_scope(ramie_scope_options options)
{
    ramie_scope *scope;
    CHECK_OK(ramie_scope_open(&scope, &options));
    return scope;
}

static int count_after_yield(void *counter)
{
    ramie_yield();
    atomic_fetch_add((atomic_long *)counter, 1);
    return 0;
}

/* Waits to be cancelled, and then takes a while to clean up. */
static int linger(void *cleaned)
{
    CHECK_EQ(ramie_park(RAMIE_FOREVER), -ECANCELED);
    ramie_shield_begin();
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    ramie_shield_end();
    atomic_fetch_add((atomic_long *)cleaned, 1);
    return -ECANCELED;
}

static int fail_with(void *status)
{
    return (int)(intptr_t)status;
}

SCENARIO(close_waits_for_children_that_borrow_its_stack)
{
    atomic_long counter = 0;
    ramie_scope *scope = open_scope((ramie_scope_options){});
    for (long i = scenario_size(1000); i--;)
        CHECK_OK(ramie_scope_spawn(scope, count_after_yield, &counter));
    CHECK_OK(ramie_scope_close(scope));
    CHECK_EQ(counter, scenario_size(1000));
}

SCENARIO(first_failure_cancels_siblings_and_is_reported)
{
    atomic_long cleaned = 0;
    ramie_scope *scope = open_scope((ramie_scope_options){});
    for (int i = 0; i < 20; i++)
        CHECK_OK(ramie_scope_spawn(scope, linger, &cleaned));
    CHECK_OK(ramie_scope_spawn(scope, fail_with, (void *)-EIO));
    CHECK_OK(ramie_scope_wait(scope, RAMIE_FOREVER));
    CHECK_EQ(ramie_scope_spawn(scope, fail_with, (void *)7), -ECANCELED);
    CHECK_EQ(ramie_scope_close(scope), -EIO);
    CHECK_EQ(cleaned, 20);
    CHECK(!ramie_cancelled());
}

typedef struct chain {
    atomic_long levels;
    ramie_event deepest, unwound;
} chain;

/* No level reaches its close, or any wait that can be cancelled, until the deepest is cancelled. */
static int descend(void *argument)
{
    chain *self = argument;
    if (atomic_fetch_sub(&self->levels, 1) == 1) {
        ramie_event_set(&self->deepest);
        CHECK_EQ(ramie_park(RAMIE_FOREVER), -ECANCELED);
        ramie_event_set(&self->unwound);
        return 0;
    }
    ramie_scope *scope = open_scope((ramie_scope_options){});
    CHECK_OK(ramie_scope_spawn(scope, descend, self));
    ramie_shield_begin();
    CHECK_OK(ramie_event_wait(&self->unwound, RAMIE_FOREVER));
    ramie_shield_end();
    int status = ramie_scope_close(scope);
    CHECK_EQ(status, -ECANCELED);
    return status;
}

static void *descend_as_fiber(void *argument)
{
    return (void *)(intptr_t)descend(argument);
}

SCENARIO(cancelling_a_fiber_reaches_its_whole_subtree_at_once)
{
    chain tree = {.levels = scenario_size(2000) + 1};
    ramie_fiber *root = scenario_spawn(descend_as_fiber, &tree);
    CHECK_OK(ramie_event_wait(&tree.deepest, RAMIE_FOREVER));
    ramie_cancel(root);
    CHECK_EQ((intptr_t)scenario_join(root), -ECANCELED);
}

static int nest_lingerer(void *cleaned)
{
    ramie_scope *scope = open_scope((ramie_scope_options){});
    if (ramie_scope_spawn(scope, linger, cleaned) == -ECANCELED)
        atomic_fetch_add((atomic_long *)cleaned, 1);
    return ramie_scope_close(scope);
}

SCENARIO(deadline_reaches_grandchildren)
{
    atomic_long cleaned = 0;
    long spawned = 0;
    ramie_time deadline = ramie_after(5 * RAMIE_MILLISECOND);
    ramie_scope *scope = open_scope((ramie_scope_options){.deadline = deadline});
    for (int i = 0; i < 10; i++)
        spawned += ramie_scope_spawn(scope, nest_lingerer, &cleaned) == 0;
    CHECK_EQ(ramie_scope_close(scope), -ETIMEDOUT);
    CHECK(ramie_now() >= deadline);
    CHECK_EQ(cleaned, spawned);
}

SCENARIO(deadline_that_interrupts_nobody_is_no_failure)
{
    CHECK_OK(ramie_scope_close(open_scope((ramie_scope_options){.deadline = 1})));
    CHECK_OK(ramie_scope_close(
        open_scope((ramie_scope_options){.deadline = ramie_after(3600 * RAMIE_SECOND)})));
    ramie_scope *late = open_scope((ramie_scope_options){.deadline = 1});
    CHECK_EQ(ramie_scope_spawn(late, fail_with, NULL), -ECANCELED);
    CHECK_EQ(ramie_scope_close(late), -ETIMEDOUT);
}

SCENARIO(deadline_races_with_close)
{
    uint64_t seed = scenario_seed(1);
    for (long i = scenario_size(1000); i--;) {
        atomic_long counter = 0;
        ramie_time deadline = ramie_after((int64_t)scenario_random(&seed, 30000));
        ramie_scope *scope = open_scope((ramie_scope_options){.deadline = deadline});
        int spawned = ramie_scope_spawn(scope, count_after_yield, &counter);
        int status = ramie_scope_close(scope);
        CHECK(status == -ETIMEDOUT || (status == 0 && spawned == 0));
        CHECK_EQ(counter, spawned == 0);
    }
}

typedef struct gauge {
    atomic_long running, done;
    ramie_scope *scope;
} gauge;

static int stay_below_three(void *argument)
{
    gauge *self = argument;
    CHECK(atomic_fetch_add(&self->running, 1) < 3);
    ramie_yield();
    atomic_fetch_sub(&self->running, 1);
    atomic_fetch_add(&self->done, 1);
    return 0;
}

static void *spawn_many(void *argument)
{
    gauge *self = argument;
    for (long i = scenario_size(2000); i--;)
        CHECK_OK(ramie_scope_spawn(self->scope, stay_below_three, self));
    return NULL;
}

SCENARIO(cap_bounds_the_running_children)
{
    gauge self = {.scope = open_scope((ramie_scope_options){.max_running = 3})};
    ramie_fiber *other = scenario_spawn(spawn_many, &self);
    scenario_join(scenario_spawn(spawn_many, &self));
    scenario_join(other);
    CHECK_OK(ramie_scope_close(self.scope));
    CHECK_EQ(self.done, 2 * scenario_size(2000));
}

static void *spawn_one(void *scope)
{
    return (void *)(intptr_t)ramie_scope_spawn(scope, fail_with, (void *)1);
}

SCENARIO(wait_for_a_turn_times_out_or_is_refused)
{
    atomic_long cleaned = 0;
    ramie_scope *scope = open_scope((ramie_scope_options){.max_running = 1});
    CHECK_OK(ramie_scope_spawn(scope, linger, &cleaned));
    CHECK_EQ(ramie_scope_spawn_with(scope, fail_with, (void *)1, NULL, RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_fiber *spawner = scenario_spawn(spawn_one, scope);
    ramie_case empty = ramie_case_scope(scope);
    CHECK_EQ(ramie_select(&empty, 1, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    ramie_scope_cancel(scope);
    CHECK_EQ((intptr_t)scenario_join(spawner), -ECANCELED);
    CHECK_EQ(ramie_scope_close(scope), -ECANCELED);
    CHECK_EQ(cleaned, 1);
}

static int sleep_briefly(void *)
{
    return ramie_sleep(RAMIE_MILLISECOND);
}

static void *clean_up_in_a_scope(void *unused)
{
    ramie_cancel(ramie_current());
    ramie_scope *refusing = open_scope((ramie_scope_options){});
    CHECK_EQ(ramie_scope_spawn(refusing, sleep_briefly, NULL), -ECANCELED);
    CHECK_EQ(ramie_scope_close(refusing), -ECANCELED);

    ramie_shield_begin();
    ramie_scope *scope = open_scope((ramie_scope_options){});
    CHECK_OK(ramie_scope_spawn(scope, sleep_briefly, NULL));
    ramie_cancel(ramie_current());
    CHECK_OK(ramie_scope_close(scope));
    ramie_shield_end();
    return unused;
}

SCENARIO(scope_under_a_shield_is_not_cancelled)
{
    scenario_join(scenario_spawn(clean_up_in_a_scope, NULL));
}

static int spawn_sibling(void *argument)
{
    gauge *self = argument;
    CHECK_EQ(ramie_scope_wait(self->scope, RAMIE_FOREVER), -EDEADLK);
    return atomic_fetch_add(&self->done, 1) < 99
               ? ramie_scope_spawn(self->scope, spawn_sibling, self)
               : 0;
}

static int count_run(void *runs)
{
    ++*(char *)runs;
    return 0;
}

SCENARIO(each_of_thousands_of_children_runs_once)
{
    static char runs[3000];
    ramie_scope *scope;
    CHECK_OK(ramie_scope_open(&scope, NULL));
    for (size_t i = 0; i < sizeof runs; i++)
        CHECK_OK(ramie_scope_spawn(scope, count_run, &runs[i]));
    CHECK_OK(ramie_scope_close(scope));
    for (size_t i = 0; i < sizeof runs; i++)
        CHECK_EQ(runs[i], 1);
}

SCENARIO(children_may_spawn_during_the_close)
{
    gauge self = {.scope = open_scope((ramie_scope_options){})};
    CHECK_OK(ramie_scope_spawn(self.scope, spawn_sibling, &self));
    CHECK_OK(ramie_scope_close(self.scope));
    CHECK_EQ(self.done, 100);
}
