/* Nothing is lost or doubled under race, timeout, all and drop. */
#include "support/scenario.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    TAKERS = 6
};

typedef struct market {
    ramie_chan *chans[2];
    long items;
    atomic_char *seen;
    atomic_long received, streams;
} market;

static void *produce(void *argument)
{
    market *self = argument;
    uint64_t seed = scenario_seed(0);
    for (long item = 0; item < self->items; item++) {
        ramie_case sends[] = {ramie_case_send(self->chans[0], &item),
                              ramie_case_send(self->chans[1], &item)};
        CHECK(ramie_select(sends, 2, RAMIE_FOREVER) >= 0);
        if (!scenario_random(&seed, 64))
            CHECK_OK(ramie_sleep(5 * RAMIE_MICROSECOND));
    }
    return NULL;
}

static ramie_future *pass_through(int, void *)
{
    return NULL;
}

/* Ends `future` in one of the ways that there are. */
static int finish(ramie_future *future, uint64_t *seed)
{
    ramie_time soon = ramie_after((int64_t)scenario_random(seed, 20000));
    ramie_future_slot limited;
    ramie_case ended = ramie_case_future(future);
    ramie_task *task;
    int result;
    switch (scenario_random(seed, 4)) {
    case 0:
        return ramie_await(future, soon);
    case 1:
        return ramie_await(ramie_future_timeout(&limited, future, soon), RAMIE_FOREVER);
    case 2:
        ramie_select(&ended, 1, soon);
        return ramie_future_drop(future);
    default:
        CHECK_OK(ramie_task_spawn(&task, future));
        if (ramie_task_join(task, &result, soon) == 0)
            return result;
        ramie_task_cancel(task);
        ramie_shield_begin();
        CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
        ramie_shield_end();
        return result;
    }
}

typedef enum shape {
    RACE_OF_WAITS,
    MIXED_RACE,
    ALL,
    ALONE,
    SHAPES
} shape;

static void take_once(market *self, uint64_t *seed)
{
    long items[2] = {-1, -1};
    ramie_future_slot waits[2], wrapped, nap, group;
    ramie_future *members[3];
    for (int i = 0; i < 2; i++)
        members[i] = ramie_future_case(&waits[i], ramie_case_recv(self->chans[i], &items[i]));
    members[2] = ramie_future_sleep_until(&nap, ramie_after((int64_t)scenario_random(seed, 40000)));

    shape chosen = (shape)scenario_random(seed, SHAPES);
    if (chosen == MIXED_RACE)
        members[1] = ramie_future_then(&wrapped, members[1], pass_through, NULL);
    if (chosen == ALONE)
        CHECK_EQ(ramie_future_drop(members[1]), -ECANCELED);
    int result = finish(chosen == ALONE ? members[0]
                        : chosen == ALL ? ramie_future_all(&group, members, 2)
                                        : ramie_future_race(&group, members, 3),
                        seed);

    int taken = 0;
    for (int i = 0; i < 2; i++) {
        CHECK(members[i]->ended);
        CHECK_EQ(members[i]->result, items[i] < 0 ? -ECANCELED : 0);
        if (items[i] >= 0) {
            CHECK_EQ(atomic_fetch_add(&self->seen[items[i]], 1), 0);
            taken++;
        }
    }
    self->received += taken;
    if (chosen == RACE_OF_WAITS)
        CHECK_EQ(taken, result == 0 || result == 1);
    if (chosen == ALL || chosen == ALONE)
        CHECK_EQ(result == 0, taken == (chosen == ALL ? 2 : 1));
    else
        CHECK(result < 0 ? !taken : members[result]->result == 0);
}

static void *take_until_cancelled(void *argument)
{
    market *self = argument;
    uint64_t seed = scenario_seed((uint64_t)++self->streams);
    do
        take_once(self, &seed);
    while (!ramie_cancelled());
    return NULL;
}

SCENARIO(each_item_is_received_once_or_still_stored)
{
    market self = {.items = scenario_size(1000000)};
    self.seen = calloc((size_t)self.items, 1);
    CHECK(self.seen);
    CHECK_OK(ramie_chan_new(&self.chans[0], sizeof(long), 0));
    CHECK_OK(ramie_chan_new(&self.chans[1], sizeof(long), 2));
    ramie_fiber *producer = scenario_spawn(produce, &self);
    ramie_fiber *takers[TAKERS];
    for (int i = 0; i < TAKERS; i++)
        takers[i] = scenario_spawn(take_until_cancelled, &self);

    for (int i = 0; ramie_join(producer, NULL, ramie_after(50 * RAMIE_MICROSECOND)) != 0; i++) {
        CHECK_OK(ramie_cancel_and_join(takers[i % TAKERS], NULL));
        takers[i % TAKERS] = scenario_spawn(take_until_cancelled, &self);
    }
    for (int i = 0; i < TAKERS; i++)
        CHECK_OK(ramie_cancel_and_join(takers[i], NULL));
    for (long item; ramie_chan_recv(self.chans[1], &item, RAMIE_NOWAIT) == 0; self.received++)
        CHECK_EQ(self.seen[item]++, 0);
    CHECK_EQ(self.received, self.items);
    ramie_chan_free(self.chans[0]);
    ramie_chan_free(self.chans[1]);
    free(self.seen);
}

typedef struct contest {
    ramie_mutex mutex;
    long count;
    atomic_long won, streams;
} contest;

static void *contend(void *argument)
{
    contest *self = argument;
    uint64_t seed = scenario_seed((uint64_t)++self->streams);
    for (long i = scenario_size(3000); i--;) {
        ramie_future_slot slot;
        bool patient = !scenario_random(&seed, 3);
        if (patient)
            ramie_mutex_lock(&self->mutex);
        else if (finish(ramie_future_case(&slot, ramie_case_lock(&self->mutex)), &seed) != 0)
            continue;
        self->count++;
        self->won++;
        ramie_yield();
        ramie_mutex_unlock(&self->mutex);
    }
    return NULL;
}

SCENARIO(dropped_future_swallows_no_wake_up)
{
    contest self = {};
    ramie_fiber *fibers[TAKERS];
    for (int i = 0; i < TAKERS; i++)
        fibers[i] = scenario_spawn(contend, &self);
    for (int i = 0; i < TAKERS; i++)
        scenario_join(fibers[i]);
    CHECK_EQ(self.count, self.won);
    CHECK(ramie_mutex_try_lock(&self.mutex));
    ramie_mutex_unlock(&self.mutex);
}

typedef struct counted {
    ramie_future future;
    ramie_promise *promise;
    int polls;
} counted;

static int poll_counted(ramie_future *future, ramie_waker *waker)
{
    counted *self = (counted *)future;
    self->polls++;
    return ramie_future_poll(ramie_promise_future(self->promise), waker);
}

SCENARIO(wake_in_a_large_group_polls_only_its_member)
{
    enum {
        COUNT = 3000
    };
    static counted members[COUNT];
    static ramie_future *futures[COUNT];
    for (int races = 0; races < 2; races++) {
        for (int i = 0; i < COUNT; i++) {
            members[i] = (counted){.future.poll = poll_counted};
            CHECK_OK(ramie_promise_new(&members[i].promise));
            futures[i] = &members[i].future;
        }
        ramie_future_slot group;
        ramie_task *task;
        CHECK_OK(ramie_task_spawn(
            &task, (races ? ramie_future_race : ramie_future_all)(&group, futures, COUNT)));
        int result, accepted = 0;
        for (int i = COUNT; i--;) {
            accepted += ramie_promise_complete(members[i].promise, i, NULL) == 0;
            if (i % 300 == 0)
                CHECK_OK(ramie_sleep(100 * RAMIE_MICROSECOND));
        }
        CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
        CHECK_EQ(members[result].future.result, result);
        CHECK(races || accepted == COUNT);
        for (int i = 0; i < COUNT; i++) {
            CHECK(members[i].polls <= 2);
            accepted -= members[i].future.result == i;
            ramie_promise_free(members[i].promise);
        }
        CHECK_EQ(accepted, 0);
    }
}
