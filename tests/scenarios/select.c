/* Select over every kind of case. */
#include "sched/case.h"
#include "support/parked.h"

#include <stdlib.h>
#include <unistd.h>

static ramie_chan *new_channel(size_t capacity)
{
    ramie_chan *chan;
    CHECK_OK(ramie_chan_new(&chan, sizeof(long), capacity));
    return chan;
}

typedef struct choice {
    ramie_case *cases;
    size_t count;
} choice;

static void *choose(void *argument)
{
    const choice *among = argument;
    return as_pointer(ramie_select(among->cases, among->count, RAMIE_FOREVER));
}

static void *park(void *result)
{
    ramie_park(RAMIE_FOREVER);
    return result;
}

enum {
    RECEIVE,
    SEND,
    DESCRIPTOR,
    JOIN,
    FUTURE,
    TAKE,
    READ,
    EVENT,
    PERMIT,
    GROUP,
    MUTEX,
    READER,
    WRITER,
    BARRIER,
    KINDS
};

static struct {
    ramie_chan *in, *out;
    long received;
    int pipe[2];
    ramie_fiber *fiber;
    void *joined;
    ramie_promise *promise;
    ramie_space *space;
    int64_t taken, read;
    ramie_event event;
    ramie_semaphore semaphore;
    ramie_wait_group group;
    ramie_mutex mutex;
    ramie_rwlock for_reader, for_writer;
    ramie_barrier barrier;
    ramie_case cases[KINDS];
} all;

static void block_all(void)
{
    all = (typeof(all)){.in = new_channel(1), .out = new_channel(1)};
    static const long sent = 5;
    CHECK_OK(ramie_chan_send(all.out, &sent, RAMIE_NOWAIT));
    CHECK_OK(pipe(all.pipe));
    all.fiber = scenario_spawn(park, &all);
    CHECK_OK(ramie_promise_new(&all.promise));
    CHECK_OK(ramie_space_new(&all.space));
    ramie_wait_group_add(&all.group, 1);
    ramie_mutex_lock(&all.mutex);
    ramie_rwlock_write_lock(&all.for_reader);
    ramie_rwlock_read_lock(&all.for_writer);
    CHECK_OK(ramie_barrier_init(&all.barrier, 2));
    all.cases[RECEIVE] = ramie_case_recv(all.in, &all.received);
    all.cases[SEND] = ramie_case_send(all.out, &sent);
    all.cases[DESCRIPTOR] = ramie_case_fd(all.pipe[0], POLLIN);
    all.cases[JOIN] = ramie_case_join(all.fiber, &all.joined);
    all.cases[FUTURE] = ramie_case_future(ramie_promise_future(all.promise));
    all.cases[TAKE] = ramie_case_take(all.space, RAMIE_TUPLE("take", &all.taken));
    all.cases[READ] = ramie_case_read(all.space, RAMIE_TUPLE("read", &all.read));
    all.cases[EVENT] = ramie_case_event(&all.event);
    all.cases[PERMIT] = ramie_case_acquire(&all.semaphore, 1);
    all.cases[GROUP] = ramie_case_wait_group(&all.group);
    all.cases[MUTEX] = ramie_case_lock(&all.mutex);
    all.cases[READER] = ramie_case_read_lock(&all.for_reader);
    all.cases[WRITER] = ramie_case_write_lock(&all.for_writer);
    all.cases[BARRIER] = ramie_barrier_arrive(&all.barrier);
}

static void unblock(int kind)
{
    switch (kind) {
    case RECEIVE:
        CHECK_OK(ramie_chan_send(all.in, &(long){9}, RAMIE_NOWAIT));
        break;
    case SEND:
        CHECK_OK(ramie_chan_recv(all.out, NULL, RAMIE_NOWAIT));
        break;
    case DESCRIPTOR:
        CHECK_EQ(write(all.pipe[1], "x", 1), 1);
        break;
    case JOIN:
        ramie_unpark(all.fiber);
        break;
    case FUTURE:
        CHECK_OK(ramie_promise_complete(all.promise, 0, NULL));
        break;
    case TAKE:
    case READ:
        CHECK(ramie_space_write(all.space, RAMIE_TUPLE(kind == TAKE ? "take" : "read", 4),
                                RAMIE_FOREVER) >= 0);
        break;
    case EVENT:
        ramie_event_set(&all.event);
        break;
    case PERMIT:
        CHECK_OK(ramie_semaphore_release(&all.semaphore, 1));
        break;
    case GROUP:
        ramie_wait_group_done(&all.group);
        break;
    case MUTEX:
        ramie_mutex_unlock(&all.mutex);
        break;
    case READER:
        ramie_rwlock_write_unlock(&all.for_reader);
        break;
    case WRITER:
        ramie_rwlock_read_unlock(&all.for_writer);
        break;
    default:
        ramie_barrier_arrive(&all.barrier);
    }
}

/* Checks that of all the cases only `winner` took effect, which may be none. */
static void check_and_free_all(int winner)
{
    CHECK_EQ(all.received, winner == RECEIVE ? 9 : 0);
    CHECK_EQ(ramie_chan_length(all.in), winner != RECEIVE);
    CHECK_EQ(ramie_chan_length(all.out), winner == SEND);
    CHECK_EQ(all.taken, winner == TAKE ? 4 : 0);
    CHECK_EQ(all.read, winner == READ ? 4 : 0);
    CHECK_EQ(ramie_space_count(all.space, RAMIE_TUPLE(RAMIE_ANY, 4)), winner == TAKE ? 1 : 2);
    CHECK_EQ(ramie_semaphore_available(&all.semaphore), winner != PERMIT);
    CHECK_EQ(ramie_mutex_try_lock(&all.mutex), winner != MUTEX);
    CHECK_EQ(ramie_rwlock_write_lock_until(&all.for_reader, RAMIE_NOWAIT) == 0, winner != READER);
    CHECK_EQ(ramie_rwlock_write_lock_until(&all.for_writer, RAMIE_NOWAIT) == 0, winner != WRITER);
    CHECK((winner == JOIN ? all.joined : scenario_join(all.fiber)) == &all);
    if (winner >= 0)
        CHECK_EQ(all.cases[winner].result, winner == DESCRIPTOR ? POLLIN : 0);
    ramie_case_free(&all.cases[TAKE]);
    ramie_case_free(&all.cases[READ]);
    ramie_space_free(all.space);
    ramie_promise_free(all.promise);
    ramie_chan_free(all.in);
    ramie_chan_free(all.out);
    close(all.pipe[0]);
    close(all.pipe[1]);
}

static void unblock_all_but(int done)
{
    for (int kind = 0; kind < KINDS; kind++)
        if (kind != done)
            unblock(kind);
}

SCENARIO(any_kind_of_case_wakes_a_select_and_the_rest_take_no_effect)
{
    for (int kind = 0; kind < KINDS; kind++) {
        block_all();
        choice among = {all.cases, KINDS};
        ramie_fiber *chooser = spawn_parked(choose, &among);
        unblock(kind);
        CHECK_EQ(join_number(chooser), kind);
        unblock_all_but(kind);
        check_and_free_all(kind);
    }
}

SCENARIO(a_task_can_race_the_same_cases)
{
    for (int kind = 0; kind < KINDS; kind++) {
        block_all();
        ramie_future_slot slots[KINDS], race;
        ramie_future *futures[KINDS];
        for (int i = 0; i < KINDS; i++) {
            futures[i] = ramie_future_case(&slots[i], all.cases[i]);
            all.cases[i] = (ramie_case){};
        }
        ramie_task *task;
        int winner;
        CHECK_OK(ramie_task_spawn(&task, ramie_future_race(&race, futures, KINDS)));
        CHECK_EQ(ramie_task_join(task, &winner, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
        unblock(kind);
        CHECK_OK(ramie_task_join(task, &winner, RAMIE_FOREVER));
        CHECK_EQ(winner, kind);
        all.cases[kind].result = futures[kind]->result;
        unblock_all_but(kind);
        check_and_free_all(kind);
    }
}

SCENARIO(one_case_takes_effect_when_all_become_ready_during_the_select)
{
    uint64_t random = scenario_seed(0);
    for (long i = scenario_size(300); i > 0; i--) {
        block_all();
        choice among = {all.cases, KINDS};
        ramie_fiber *chooser =
            i % 2 ? scenario_spawn(choose, &among) : spawn_parked(choose, &among);
        int first = (int)scenario_random(&random, KINDS);
        unblock(first);
        unblock_all_but(first);
        check_and_free_all((int)join_number(chooser));
    }
}

SCENARIO(a_select_that_runs_out_or_is_cancelled_takes_no_effect)
{
    block_all();
    CHECK_EQ(ramie_select(all.cases, KINDS, RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_time deadline = ramie_after(2 * RAMIE_MILLISECOND);
    CHECK_EQ(ramie_select(all.cases, KINDS, deadline), -ETIMEDOUT);
    CHECK(ramie_now() >= deadline);
    choice among = {all.cases, KINDS};
    ramie_fiber *chooser = spawn_parked(choose, &among);
    ramie_cancel(chooser);
    CHECK_EQ(join_number(chooser), -ECANCELED);
    unblock_all_but(-1);
    check_and_free_all(-1);
}

static int never_ready(ramie_case *)
{
    return RAMIE_PENDING;
}

static int run_once(ramie_case *c)
{
    void (*action)(int) = (void (*)(int))c->data;
    c->data = NULL;
    if (action)
        action(c->detail);
    return 0;
}

static void nothing_filed(ramie_case *)
{
}

/* Selects on `c`, and calls action(argument) after its attempt has failed but before it is armed.
 */
static ramie_case select_around(ramie_case c, void (*action)(int), int argument)
{
    static const ramie_case_kind hook = {
        .name = "hook", .attempt = never_ready, .arm = run_once, .disarm = nothing_filed};
    ramie_case cases[] = {{.kind = &hook, .data = (void *)action, .detail = argument}, c};
    CHECK_EQ(ramie_select(cases, 2, RAMIE_FOREVER), 1);
    return cases[1];
}

static ramie_case ends[2];
static ramie_fiber *partner_fiber;

static void park_partner(int end)
{
    static choice among;
    among = (choice){&ends[end], 1};
    partner_fiber = spawn_parked(choose, &among);
}

SCENARIO(a_case_that_becomes_ready_just_before_it_is_armed_is_not_missed)
{
    for (int kind = 0; kind < KINDS; kind++) {
        block_all();
        all.cases[kind] = select_around(all.cases[kind], unblock, kind);
        unblock_all_but(kind);
        check_and_free_all(kind);
    }
    ramie_chan *rendezvous = new_channel(0);
    for (int end = 0; end < 2; end++) {
        long sent = 3, received = 0;
        ends[0] = ramie_case_send(rendezvous, &sent);
        ends[1] = ramie_case_recv(rendezvous, &received);
        CHECK_OK(select_around(ends[end], park_partner, !end).result);
        CHECK_EQ(join_number(partner_fiber), 0);
        CHECK_EQ(received, sent);
    }
    ramie_chan_free(rendezvous);
}

/* The ready cases lie unevenly among the others, which a random starting point would not survive.
 * The bounds are over eight standard deviations wide. */
SCENARIO(ready_cases_have_the_same_chance)
{
    ramie_event set = {}, clear = {};
    ramie_event_set(&set);
    ramie_case cases[12];
    int chosen[RAMIE_COUNT_OF(cases)] = {};
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++)
        cases[i] = ramie_case_event(i < 2 || i == 4 ? &set : &clear);
    for (int i = 0; i < 9000; i++)
        chosen[ramie_select(cases, RAMIE_COUNT_OF(cases), RAMIE_FOREVER)]++;
    CHECK_EQ(chosen[0] + chosen[1] + chosen[4], 9000);
    CHECK(abs(chosen[0] - 3000) < 400 && abs(chosen[1] - 3000) < 400);
}

SCENARIO(cases_can_be_switched_off_and_a_closed_channel_is_ready)
{
    ramie_chan *chan = new_channel(0);
    ramie_case cases[] = {
        {}, ramie_case_recv(NULL, NULL), ramie_case_send(NULL, NULL), ramie_case_recv(chan, NULL)};
    CHECK_EQ(ramie_select(cases, 3, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_select(NULL, 0, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_select(cases, RAMIE_MAX_CASES + 1, RAMIE_FOREVER), -EINVAL);
    choice among = {cases, 4};
    ramie_fiber *chooser = spawn_parked(choose, &among);
    CHECK_OK(ramie_chan_close(chan));
    CHECK_EQ(join_number(chooser), 3);
    CHECK_EQ(cases[3].result, -EPIPE);
    cases[1] = ramie_case_send(chan, &(long){1});
    CHECK_EQ(ramie_select(cases, 2, RAMIE_FOREVER), 1);
    CHECK_EQ(cases[1].result, -EPIPE);
    ramie_chan_free(chan);
}

SCENARIO(a_select_may_have_the_most_cases)
{
    static ramie_case cases[RAMIE_MAX_CASES];
    ramie_chan *idle = new_channel(0), *busy = new_channel(0);
    for (int i = 0; i < RAMIE_MAX_CASES; i++)
        cases[i] = i % 2 ? ramie_case_send(idle, &idle) : ramie_case_recv(idle, NULL);
    cases[777] = ramie_case_recv(busy, NULL);
    choice among = {cases, RAMIE_MAX_CASES};
    ramie_fiber *chooser = spawn_parked(choose, &among);
    CHECK_OK(ramie_chan_send(busy, &(long){1}, RAMIE_NOWAIT));
    CHECK_EQ(join_number(chooser), 777);
    ramie_chan_free(idle);
    ramie_chan_free(busy);
}

static ramie_chan *crossing[2];
static long balance[2];

/* Two of these name the same channels in opposite orders, and offer both ends of each. */
static void *cross(void *side)
{
    long self = (intptr_t)side, partner = self;
    ramie_case cases[] = {
        ramie_case_send(crossing[self], &self), ramie_case_recv(crossing[!self], &partner),
        ramie_case_recv(crossing[self], &partner), ramie_case_send(crossing[!self], &self)};
    for (long i = scenario_size(20000); i > 0; i--) {
        int chosen = ramie_select(cases, RAMIE_COUNT_OF(cases), RAMIE_FOREVER);
        CHECK(chosen >= 0 && cases[chosen].result == 0);
        bool received = chosen == 1 || chosen == 2;
        CHECK(!received || partner == !self);
        balance[self] += received ? 1 : -1;
    }
    return NULL;
}

SCENARIO(selects_meet_each_other_and_never_themselves)
{
    for (int i = 0; i < 2; i++)
        crossing[i] = new_channel(0);
    ramie_fiber *other = scenario_spawn(cross, as_pointer(1));
    scenario_join(scenario_spawn(cross, as_pointer(0)));
    scenario_join(other);
    CHECK_EQ(balance[0] + balance[1], 0);
    for (int i = 0; i < 2; i++)
        ramie_chan_free(crossing[i]);
}
