/* Fork-join and parallel loops. */
#include "support/scenario.h"

#include <stdatomic.h>

/* A random tree, some of whose nodes wait or leave a fiber on top of their fork. */
typedef struct node {
    uint64_t seed;
    long size, counted;
} node;

static void *do_nothing(void *unused)
{
    return unused;
}

static void count_tree(void *argument)
{
    node *self = argument;
    uint64_t twist = scenario_random(&self->seed, 2000);
    if (twist == 0)
        CHECK_OK(ramie_sleep(RAMIE_MICROSECOND));
    else if (twist < 4)
        ramie_yield();
    else if (twist < 8)
        CHECK_OK(ramie_spawn(NULL, do_nothing, NULL));
    self->counted = 1;
    if (self->size == 1)
        return;
    long size = 1 + (long)scenario_random(&self->seed, (uint64_t)self->size - 1);
    node left = {self->seed + 1, size, 0}, right = {self->seed * 3, self->size - size, 0};
    ramie_fork_join(count_tree, &left, count_tree, &right);
    self->counted = left.counted + right.counted;
}

SCENARIO(uneven_tree_runs_each_call_once)
{
    node root = {scenario_seed(1), scenario_size(200000), 0};
    count_tree(&root);
    CHECK_EQ(root.counted, root.size);
}

static void wait_for_event(void *event)
{
    CHECK_OK(ramie_event_wait(event, RAMIE_FOREVER));
}

static void set_event(void *event)
{
    ramie_event_set(event);
}

static void spin_for_event(void *event)
{
    while (!ramie_event_is_set(event))
        continue;
}

SCENARIO(either_side_may_wait_for_the_other)
{
    ramie_event events[3] = {};
    ramie_fork_join(wait_for_event, &events[0], set_event, &events[0]);
    ramie_fork_join(set_event, &events[1], wait_for_event, &events[1]);
    ramie_fork_join(spin_for_event, &events[2], set_event, &events[2]);
}

/* Forks nested so deep that the inner ones are only linked, and not yet queued. */
typedef struct nest {
    int depth;
    void (*innermost)(void *);
    ramie_event *event;
    ramie_wait_group *rights;
} nest;

static void finish_right(void *argument)
{
    nest *self = argument;
    ramie_wait_group_done(self->rights);
    if (ramie_wait_group_wait(self->rights, RAMIE_NOWAIT) == 0)
        ramie_event_set(self->event);
}

static void descend(void *argument)
{
    nest *self = argument, inner = *self;
    if (inner.depth--)
        ramie_fork_join(descend, &inner, finish_right, self);
    else
        self->innermost(self->event);
}

static void *generate(void *event)
{
    ramie_coro_yield(NULL);
    wait_for_event(event);
    return NULL;
}

static void wait_in_a_coroutine(void *event)
{
    ramie_coro *coro;
    CHECK_OK(ramie_coro_new(&coro, generate));
    CHECK_EQ(ramie_coro_resume(coro, event, NULL), 1);
    CHECK_EQ(ramie_coro_resume(coro, NULL, NULL), 0);
    CHECK_OK(ramie_coro_free(coro));
}

static int poll_tree(ramie_future *, ramie_waker *)
{
    ramie_event event = {};
    ramie_fork_join(set_event, &event, spin_for_event, &event);
    return 0;
}

static void fork_in_a_poll_and_spin(void *event)
{
    CHECK_OK(ramie_await(&(ramie_future){.poll = poll_tree}, RAMIE_FOREVER));
    spin_for_event(event);
}

SCENARIO(no_fork_is_hidden_behind_a_wait_or_a_long_call)
{
    void (*const innermost[])(void *) = {wait_for_event, spin_for_event, wait_in_a_coroutine,
                                         fork_in_a_poll_and_spin};
    for (int round = 0; round < 12; round++) {
        ramie_event event = {};
        ramie_wait_group rights = {};
        ramie_wait_group_add(&rights, 40);
        descend(&(nest){40, innermost[round % 4], &event, &rights});
        CHECK(ramie_event_is_set(&event));
    }
}

static void rest(void *)
{
}

static void *nap_then_set(void *event)
{
    CHECK_OK(ramie_sleep(3 * RAMIE_MILLISECOND));
    ramie_event_set(event);
    return NULL;
}

static void *fork_beside_a_fiber(void *event)
{
    ramie_fiber *other = scenario_spawn(nap_then_set, event);
    while (!ramie_event_is_set(event))
        ramie_fork_join(rest, NULL, rest, NULL);
    return scenario_join(other);
}

SCENARIO(fiber_that_forks_for_ever_starves_nobody_without_spares)
{
    ramie_event event = {};
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    scenario_join(scenario_spawn(fork_beside_a_fiber, &event));
}

static void await_cancellation(void *started)
{
    ramie_wait_group_done(started);
    CHECK_EQ(ramie_sleep_until(RAMIE_FOREVER), -ECANCELED);
}

static void fork_two_waiters(void *started)
{
    ramie_fork_join(await_cancellation, started, await_cancellation, started);
}

static void *fork_four_waiters(void *started)
{
    ramie_fork_join(fork_two_waiters, started, fork_two_waiters, started);
    return NULL;
}

SCENARIO(cancellation_reaches_stolen_calls)
{
    ramie_wait_group started = {};
    ramie_wait_group_add(&started, 4);
    ramie_fiber *fiber = scenario_spawn(fork_four_waiters, &started);
    CHECK_OK(ramie_wait_group_wait(&started, RAMIE_FOREVER));
    CHECK_OK(ramie_cancel_and_join(fiber, NULL));
}

typedef struct span {
    size_t begin, end;
} span;

static void join_spans(void *, void *total, void *later)
{
    span *first = total, *second = later;
    if (first->begin == first->end) {
        *first = *second;
    } else if (second->begin != second->end) {
        CHECK_EQ(first->end, second->begin);
        first->end = second->end;
    }
}

static int add_span(void *grain, size_t begin, size_t end, void *total, void *scratch)
{
    CHECK(begin < end && (!grain || end - begin <= (size_t)grain));
    size_t *mine = scratch;
    *mine = begin;
    if (begin % 23 == 1)
        ramie_yield();
    CHECK_EQ(*mine, begin);
    join_spans(NULL, total, &(span){begin, end});
    return 0;
}

static int reduce_spans(void *, size_t begin, size_t end, void *no_scratch)
{
    CHECK(!no_scratch);
    static const span none;
    static const ramie_reduction spans = {sizeof(span), &none, add_span, join_spans};
    for (size_t i = begin; i < end; i++) {
        uint64_t seed = scenario_seed(i);
        size_t count = scenario_random(&seed, UINT64_C(2) << i % 14);
        ramie_parallel_options options = {.scratch_size = sizeof(size_t)};
        if (i % 3 == 0) {
            count = scenario_random(&seed, UINT64_C(2) << i % 63);
            options.grain = 1 + count / (1 + scenario_random(&seed, 100));
        }
        span total;
        CHECK_OK(ramie_parallel_reduce(count, &spans, (void *)options.grain, &total, &options));
        CHECK_EQ(total.begin, 0);
        CHECK_EQ(total.end, count);
    }
    return 0;
}

SCENARIO(nested_reductions_cover_any_range_once_and_in_order)
{
    CHECK_OK(ramie_parallel_for((size_t)scenario_size(400), reduce_spans, NULL, NULL));
}

static int meet(void *barrier, size_t begin, size_t end, void *)
{
    CHECK_EQ(end - begin, 1);
    return ramie_barrier_wait(barrier, RAMIE_FOREVER) < 0;
}

SCENARIO(waiting_bodies_hold_up_no_others)
{
    ramie_barrier barrier;
    CHECK_OK(ramie_barrier_init(&barrier, 100));
    CHECK_OK(ramie_parallel_for(100, meet, &barrier, NULL));
}

static int use_much_stack(void *barrier, size_t begin, size_t end, void *scratch)
{
    volatile char frame[1 << 20];
    frame[0] = frame[sizeof frame - 1] = 0;
    return meet(barrier, begin, end, scratch) + frame[0];
}

static void *loop_on_large_stacks(void *barrier)
{
    ramie_parallel_options options = {.stack_size = 2 << 20};
    CHECK_OK(ramie_parallel_for(4, use_much_stack, barrier, &options));
    return NULL;
}

SCENARIO(every_body_gets_the_chosen_stack)
{
    ramie_barrier barrier;
    CHECK_OK(ramie_barrier_init(&barrier, 4));
    scenario_join(scenario_spawn(loop_on_large_stacks, &barrier));
}

static int fail_or_signal(void *event, size_t begin, size_t, void *)
{
    if (event)
        ramie_event_set(event);
    return !event && begin == 5 ? -EIO : 0;
}

/* It would take centuries. */
static void *loop_endlessly(void *event)
{
    ramie_parallel_options options = {.grain = 1};
    return (void *)(intptr_t)ramie_parallel_for(SIZE_MAX, fail_or_signal, event, &options);
}

static int nap(void *, size_t, size_t, void *)
{
    return ramie_sleep(RAMIE_MICROSECOND);
}

static void *loop_briefly(void *unused)
{
    CHECK_OK(ramie_parallel_for(8, nap, NULL, NULL));
    return unused;
}

SCENARIO(endless_loop_buries_no_forks_of_another)
{
    ramie_event started = {};
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    ramie_fiber *endless = scenario_spawn(loop_endlessly, &started);
    wait_for_event(&started);
    scenario_join(scenario_spawn(loop_briefly, NULL));
    CHECK_OK(ramie_cancel_and_join(endless, NULL));
}

typedef struct standoff {
    ramie_event helper_started, oldest_ran, looping;
    ramie_fiber *endless;
} standoff;

static void start_loop_once_helped(void *argument)
{
    standoff *self = argument;
    wait_for_event(&self->helper_started);
    self->endless = scenario_spawn(loop_endlessly, &self->looping);
}

static void wait_for_oldest(void *argument)
{
    standoff *self = argument;
    set_event(&self->helper_started);
    wait_for_event(&self->oldest_ran);
}

static void fork_the_waiter(void *self)
{
    ramie_fork_join(start_loop_once_helped, self, wait_for_oldest, self);
}

SCENARIO(helper_may_wait_for_an_older_fork_beside_an_endless_loop)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    for (int round = 0; round < 3; round++) {
        standoff self = {};
        ramie_fork_join(fork_the_waiter, &self, set_event, &self.oldest_ran);
        CHECK_OK(ramie_cancel_and_join(self.endless, NULL));
    }
}

/* Counts the runners by their scratch areas, and outlasts many ticks. */
static int count_runners(void *runners, size_t, size_t, void *scratch)
{
    *(atomic_int *)runners += !*(bool *)scratch;
    *(bool *)scratch = true;
    for (ramie_time until = ramie_after(100 * RAMIE_MICROSECOND); ramie_now() < until;)
        continue;
    return 0;
}

SCENARIO(long_loop_on_one_worker_needs_one_scratch_area)
{
    atomic_int runners = 0;
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    ramie_parallel_options options = {.scratch_size = sizeof(bool), .grain = 1};
    CHECK_OK(ramie_parallel_for(200, count_runners, &runners, &options));
    CHECK_EQ(runners, 1);
}

SCENARIO(failure_or_cancellation_stops_a_loop)
{
    CHECK_EQ((intptr_t)loop_endlessly(NULL), -EIO);
    ramie_event started = {};
    ramie_fiber *fiber = scenario_spawn(loop_endlessly, &started);
    wait_for_event(&started);
    void *result;
    CHECK_OK(ramie_cancel_and_join(fiber, &result));
    CHECK_EQ((intptr_t)result, -ECANCELED);
}

typedef struct absence {
    ramie_fiber *caller;
    ramie_event resume;
    int bodies;
} absence;

/* The first body holds up the caller, out of cancellation's reach, and the next cancels it. */
static int hold_up_or_cancel(void *argument, size_t begin, size_t, void *)
{
    absence *self = argument;
    if (begin == 0) {
        self->caller = ramie_current();
        ramie_shield_begin();
        wait_for_event(&self->resume);
        ramie_shield_end();
    } else {
        self->bodies++;
        ramie_cancel(self->caller);
        ramie_event_set(&self->resume);
    }
    return 0;
}

static void *loop_in_absence(void *self)
{
    ramie_parallel_options options = {.grain = 1};
    return (void *)(intptr_t)ramie_parallel_for(1000, hold_up_or_cancel, self, &options);
}

SCENARIO(helpers_see_the_cancellation_of_a_caller_that_is_held_up)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 1, .no_spares = true}));
    absence self = {};
    CHECK_EQ((intptr_t)scenario_join(scenario_spawn(loop_in_absence, &self)), -ECANCELED);
    CHECK_EQ(self.bodies, 1);
}

static void *loop_behind_a_shield(void *unused)
{
    ramie_cancel(ramie_current());
    ramie_shield_begin();
    CHECK_OK(ramie_parallel_for(8, nap, NULL, &(ramie_parallel_options){.grain = 1}));
    ramie_shield_end();
    return unused;
}

SCENARIO(a_shield_covers_a_whole_loop)
{
    scenario_join(scenario_spawn(loop_behind_a_shield, NULL));
}
