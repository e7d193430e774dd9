/* Channels between fibers and threads. */
#include "support/parked.h"

static ramie_chan *chan;

static void open_channel(size_t capacity)
{
    CHECK_OK(ramie_chan_new(&chan, sizeof(intptr_t), capacity));
}

static void *send_one(void *item)
{
    return as_pointer(ramie_chan_send(chan, &item, RAMIE_FOREVER));
}

/* The item, or the error. */
static void *receive_one(void *item)
{
    int error = ramie_chan_recv(chan, &item, RAMIE_FOREVER);
    return error ? as_pointer(error) : item;
}

enum {
    WAITERS = 6
};

static void park_all(ramie_fiber **fibers, void *(*fn)(void *))
{
    for (int i = 0; i < WAITERS; i++)
        fibers[i] = spawn_parked(fn, as_pointer(i));
}

SCENARIO(waiting_receivers_are_served_in_order)
{
    ramie_fiber *receivers[WAITERS];
    open_channel(1);
    park_all(receivers, receive_one);
    CHECK_OK(send_one(as_pointer(10)));
    intptr_t rest[] = {11, 12, 13, 14, 15, 16, 17};
    CHECK_EQ(ramie_chan_send_many(chan, rest, RAMIE_COUNT_OF(rest), RAMIE_NOWAIT), WAITERS);
    for (int i = 0; i < WAITERS; i++)
        CHECK_EQ(join_number(receivers[i]), 10 + i);
    CHECK_EQ(receive_one(NULL), 16);
    ramie_chan_free(chan);
}

SCENARIO(waiting_senders_are_served_in_order)
{
    for (size_t capacity = 0; capacity < 3; capacity++) {
        ramie_fiber *senders[WAITERS];
        intptr_t items[WAITERS + 2] = {-2, -1};
        open_channel(capacity);
        CHECK_EQ(ramie_chan_send_many(chan, items + 2 - capacity, capacity, RAMIE_NOWAIT),
                 capacity);
        park_all(senders, send_one);
        CHECK_OK(ramie_chan_recv(chan, items, RAMIE_NOWAIT));
        CHECK_EQ(ramie_chan_send(chan, items, RAMIE_NOWAIT), -ETIMEDOUT);
        CHECK_EQ(ramie_chan_recv_many(chan, items + 1, 3, RAMIE_NOWAIT), 3);
        CHECK_EQ(ramie_chan_length(chan), capacity);
        CHECK_EQ(ramie_chan_recv_many(chan, items + 4, 4, RAMIE_NOWAIT), 2 + capacity);
        for (size_t i = 0; i < WAITERS + capacity; i++)
            CHECK_EQ(items[i], i - capacity);
        for (int i = 0; i < WAITERS; i++)
            CHECK_OK(join_number(senders[i]));
        ramie_chan_free(chan);
    }
}

SCENARIO(close_ends_every_wait)
{
    for (int sends = 0; sends < 2; sends++) {
        ramie_fiber *waiters[WAITERS];
        open_channel(0);
        park_all(waiters, sends ? send_one : receive_one);
        CHECK_OK(ramie_chan_close(chan));
        for (int i = 0; i < WAITERS; i++)
            CHECK_EQ(join_number(waiters[i]), -EPIPE);
        CHECK_EQ(receive_one(NULL), -EPIPE);
        ramie_chan_free(chan);
    }
}

static void *send_five(void *)
{
    return as_pointer(ramie_chan_send_many(chan, (intptr_t[]){1, 2, 3, 4, 5}, 5, RAMIE_FOREVER));
}

SCENARIO(a_cancelled_batch_reports_its_count)
{
    open_channel(2);
    ramie_fiber *sender = spawn_parked(send_five, NULL);
    ramie_cancel(sender);
    CHECK_EQ(join_number(sender), 2);
    CHECK_EQ(ramie_chan_length(chan), 2);
    ramie_chan_free(chan);
}

static void *use_while_cancelled(void *unused)
{
    ramie_cancel(ramie_current());
    CHECK_OK(ramie_chan_send(chan, &(intptr_t){1}, RAMIE_NOWAIT));
    CHECK_EQ(send_one(NULL), -ECANCELED);
    CHECK_EQ(receive_one(NULL), -ECANCELED);
    CHECK_EQ(send_five(NULL), -ECANCELED);
    CHECK_EQ(ramie_chan_recv_many(chan, NULL, 1, RAMIE_FOREVER), -ECANCELED);
    ramie_shield_begin();
    CHECK_EQ(receive_one(NULL), 1);
    ramie_shield_end();
    return unused;
}

SCENARIO(a_cancelled_fiber_moves_nothing_unless_it_tries_or_shields)
{
    open_channel(RAMIE_UNBOUNDED);
    scenario_join(scenario_spawn(use_while_cancelled, NULL));
    CHECK_EQ(ramie_chan_length(chan), 0);
    ramie_chan_free(chan);
}

static void *reply(void *replies)
{
    CHECK_OK(ramie_chan_send(replies, &(intptr_t){42}, RAMIE_FOREVER));
    return NULL;
}

static void *ask_often(void *index)
{
    for (long i = scenario_size(1000); i > 0; i--) {
        ramie_chan *replies;
        intptr_t answer;
        CHECK_OK(ramie_chan_new(&replies, sizeof answer, (size_t)i % 2));
        CHECK_OK(ramie_spawn(NULL, reply, replies));
        CHECK_OK(ramie_chan_recv(replies, &answer, RAMIE_FOREVER));
        CHECK_EQ(answer, 42);
        ramie_chan_free(replies);
    }
    return index;
}

SCENARIO(the_receiver_of_a_reply_may_free_its_channel)
{
    run_beside_fibers(ask_often, 3);
}

enum {
    PRODUCERS = 3,
    BATCH = 5
};

static long each;

/* The high half of an item is its producer, and the low half counts up. */
static void produce(intptr_t producer)
{
    for (long i = 0; i < each; i += BATCH) {
        intptr_t items[BATCH];
        for (int k = 0; k < BATCH; k++)
            items[k] = producer << 32 | (i + k);
        CHECK_OK(send_one(as_pointer(items[0])));
        CHECK_EQ(ramie_chan_send_many(chan, items + 1, BATCH - 1, RAMIE_FOREVER), BATCH - 1);
    }
}

static void *produce_or_consume(void *index)
{
    if ((intptr_t)index < PRODUCERS) {
        produce((intptr_t)index);
        return NULL;
    }
    long expected[PRODUCERS] = {};
    for (long left = PRODUCERS * each; left > 0;) {
        intptr_t items[7];
        int count = ramie_chan_recv_many(chan, items, 1 + (size_t)left % 7, RAMIE_FOREVER);
        CHECK(count > 0);
        for (int k = 0; k < count; k++)
            CHECK_EQ(items[k] & UINT32_MAX, expected[items[k] >> 32]++);
        left -= count;
    }
    return NULL;
}

static void *run_on_fiber(void *unused)
{
    run_beside_fibers(produce_or_consume, PRODUCERS);
    return unused;
}

SCENARIO(each_senders_items_arrive_in_order)
{
    static const size_t capacities[] = {0, 1, 100, RAMIE_UNBOUNDED};
    for (size_t i = 0; i < RAMIE_COUNT_OF(capacities); i++) {
        open_channel(capacities[i]);
        each = BATCH * scenario_size(200);
        run_beside_fibers(produce_or_consume, PRODUCERS);
        each = BATCH * scenario_size(5000);
        scenario_join(scenario_spawn(run_on_fiber, NULL));
        ramie_chan_free(chan);
    }
}
