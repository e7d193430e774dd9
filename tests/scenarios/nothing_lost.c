/* A million unique items pass between fibers whose waits run out and are cancelled at random. Each
 * must be received once, or still be stored; and a send that failed must have sent nothing. */
#include "support/parked.h"

#include <stdlib.h>

enum {
    CHANNELS = 3,
    SIDES = 4,
    BATCH = 4,
};

static ramie_chan *chans[CHANNELS];
static _Atomic uint8_t *arrivals;
static _Atomic int senders_left;

/* One sender's or receiver's work, which passes to a new fiber after each cancellation. */
typedef struct role {
    uint64_t random;
    uint32_t next, end;
    void *(*fn)(void *);
    ramie_fiber *fiber;
    long timeouts, cancellations;
} role;

static bool goes_on(role *self, int result)
{
    self->timeouts += result == -ETIMEDOUT;
    self->cancellations += result == -ECANCELED;
    CHECK(result >= 0 || result == -ETIMEDOUT || result == -ECANCELED);
    /* A try never switches. */
    if (result == -ETIMEDOUT)
        ramie_yield();
    return result != -ECANCELED;
}

/* Each of these returns how many items it moved, or an error. */

static int select_one(ramie_case *cases, ramie_time deadline)
{
    int chosen = ramie_select(cases, CHANNELS, deadline);
    CHECK(chosen < 0 || cases[chosen].result == 0);
    return chosen < 0 ? chosen : 1;
}

static int move_somehow(role *self, bool sends, uint32_t *items, size_t count)
{
    ramie_chan *chan = chans[scenario_random(&self->random, CHANNELS)];
    ramie_time deadline = random_deadline(&self->random);
    /* With no limit on one channel, all could wait where nobody comes. */
    if (deadline == RAMIE_FOREVER || scenario_random(&self->random, 4) == 0) {
        ramie_case cases[CHANNELS];
        for (int i = 0; i < CHANNELS; i++)
            cases[i] = sends ? ramie_case_send(chans[i], items) : ramie_case_recv(chans[i], items);
        return select_one(cases, deadline);
    }
    if (scenario_random(&self->random, 2))
        return sends ? ramie_chan_send_many(chan, items, count, deadline)
                     : ramie_chan_recv_many(chan, items, count, deadline);
    int error =
        sends ? ramie_chan_send(chan, items, deadline) : ramie_chan_recv(chan, items, deadline);
    return error ? error : 1;
}

static void *send_items(void *argument)
{
    role *self = argument;
    for (int result = 0; self->next < self->end && goes_on(self, result);) {
        uint32_t items[BATCH];
        size_t count = 0;
        for (; count < BATCH && self->next + count < self->end; count++)
            items[count] = self->next + (uint32_t)count;
        result = move_somehow(self, true, items, count);
        self->next += result > 0 ? result : 0;
        if (self->next == self->end)
            ramie_fetch_sub(&senders_left, 1, relaxed);
    }
    return NULL;
}

static void note_arrivals(const uint32_t *items, int count)
{
    for (int i = 0; i < count; i++)
        CHECK_EQ(ramie_fetch_add(&arrivals[items[i]], 1, relaxed), 0);
}

static void *receive_items(void *argument)
{
    int result;
    do {
        uint32_t items[BATCH];
        result = move_somehow(argument, false, items, BATCH);
        note_arrivals(items, result);
    } while (goes_on(argument, result));
    return NULL;
}

static void *cancel_at_random(void *argument)
{
    role *roles = argument;
    uint64_t random = scenario_seed(0);
    while (ramie_load(&senders_left, relaxed)) {
        role *victim = &roles[scenario_random(&random, 2 * SIDES)];
        CHECK_OK(ramie_sleep((int64_t)scenario_random(&random, 20 * RAMIE_MICROSECOND)));
        CHECK_OK(ramie_cancel_and_join(victim->fiber, NULL));
        victim->fiber = scenario_spawn(victim->fn, victim);
    }
    return NULL;
}

SCENARIO(each_item_is_received_once_or_still_stored)
{
    static const size_t capacities[CHANNELS] = {0, 1, 16};
    uint32_t each = (uint32_t)scenario_size(1000000 / SIDES);
    arrivals = calloc(SIDES, each);
    senders_left = SIDES;
    for (int i = 0; i < CHANNELS; i++)
        CHECK_OK(ramie_chan_new(&chans[i], sizeof(uint32_t), capacities[i]));

    role roles[2 * SIDES];
    for (uint32_t i = 0; i < 2 * SIDES; i++) {
        roles[i] = (role){scenario_seed(1 + i), i * each, (i + 1) * each,
                          .fn = i < SIDES ? send_items : receive_items};
        roles[i].fiber = scenario_spawn(roles[i].fn, &roles[i]);
    }
    scenario_join(scenario_spawn(cancel_at_random, roles));
    long timeouts = 0, cancellations = 0;
    for (int i = 0; i < 2 * SIDES; i++) {
        CHECK_OK(ramie_cancel_and_join(roles[i].fiber, NULL));
        timeouts += roles[i].timeouts;
        cancellations += roles[i].cancellations;
    }
    CHECK(timeouts > 0 && cancellations > 0);

    for (int i = 0; i < CHANNELS; i++) {
        for (uint32_t item; ramie_chan_recv(chans[i], &item, RAMIE_NOWAIT) == 0;)
            note_arrivals(&item, 1);
        ramie_chan_free(chans[i]);
    }
    for (uint32_t item = 0; item < SIDES * each; item++)
        CHECK_EQ(arrivals[item], 1);
    free(arrivals);
}
