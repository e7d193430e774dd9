/* Models of the wait protocol and of what stands on it, through the public calls on plain threads.
 */
#include "proof/explorer.h"
#include "support/scenario.h"

#include "space/epoch.h"

static ramie_chan *channels[2];
static ramie_space *space;
static ramie_fiber *receiver;
static bool receiver_known;
static int64_t sent, received; /* sums of distinct bits */

static void make_both(size_t capacity)
{
    for (int i = 0; i < 2; i++)
        CHECK_OK(ramie_chan_new(&channels[i], sizeof(int64_t), capacity));
}

static void make_rendezvous(void)
{
    make_both(0);
}

static void make_buffered(void)
{
    make_both(1);
}

static void make_space(void)
{
    make_both(0);
    CHECK_OK(ramie_space_new(&space));
}

static void note_receipt(int64_t item)
{
    CHECK(item && !(received & item));
    received |= item;
}

static void check_nothing_is_lost(void)
{
    int64_t item;
    while (!ramie_chan_recv(channels[0], &item, RAMIE_NOWAIT) ||
           (space && !ramie_space_take(space, RAMIE_TUPLE("job", &item), RAMIE_NOWAIT)))
        note_receipt(item);
    CHECK_EQ(received, sent);
}

static void send_on(int channel, int64_t item, ramie_time deadline)
{
    if (!ramie_chan_send(channels[channel], &item, deadline))
        sent |= item;
}

static void make_known(void)
{
    receiver = ramie_current();
    receiver_known = true;
}

static void select_two(void)
{
    int64_t item;
    ramie_case cases[] = {ramie_case_recv(channels[0], &item), ramie_case_recv(channels[1], &item)};
    make_known();
    if (ramie_select(cases, 2, ramie_after(RAMIE_SECOND)) >= 0)
        note_receipt(item);
}

static void offer_first(void)
{
    send_on(0, 1, RAMIE_NOWAIT);
}

static void offer_second_then_cancel(void)
{
    send_on(1, 2, RAMIE_NOWAIT);
    model_await(&receiver_known);
    ramie_cancel(receiver);
}

static void park_once(void)
{
    make_known();
    CHECK_OK(ramie_park(RAMIE_FOREVER));
}

static void park_until_cancelled(void)
{
    make_known();
    CHECK_EQ(ramie_park(RAMIE_FOREVER), -ECANCELED);
}

static void unpark(void)
{
    model_await(&receiver_known);
    ramie_unpark(receiver);
}

static void cancel(void)
{
    model_await(&receiver_known);
    ramie_cancel(receiver);
}

SCENARIO(one_of_completion_deadline_and_cancellation_claims_a_waiter)
{
    explore(&(model){"claim",
                     make_rendezvous,
                     {select_two, offer_first, offer_second_then_cancel},
                     check_nothing_is_lost,
                     1});
    explore(&(model){"unpark", make_rendezvous, {park_once, unpark}, NULL, 2});
    explore(&(model){"cancel", make_rendezvous, {park_until_cancelled, cancel}, NULL, 2});
}

static void send_two(void)
{
    send_on(0, 1, RAMIE_FOREVER);
    send_on(0, 2, RAMIE_FOREVER);
}

static void send_another(void)
{
    send_on(0, 4, ramie_after(RAMIE_SECOND));
}

static void receive_until_the_second(void)
{
    for (int64_t item = 0; item != 2; note_receipt(item)) {
        CHECK_OK(ramie_chan_recv(channels[0], &item, RAMIE_FOREVER));
        CHECK(item != 2 || received & 1);
    }
}

static void select_send_or_receive(int own)
{
    int64_t out = 1 << own, in;
    ramie_case cases[] = {ramie_case_send(channels[own], &out),
                          ramie_case_recv(channels[!own], &in)};
    if (ramie_select(cases, 2, RAMIE_FOREVER))
        note_receipt(in);
    else
        sent |= out;
}

static void select_one_way(void)
{
    select_send_or_receive(0);
}

static void select_other_way(void)
{
    select_send_or_receive(1);
}

SCENARIO(a_channel_keeps_order_and_loses_nothing)
{
    explore(&(model){"channel",
                     make_buffered,
                     {send_two, send_another, receive_until_the_second},
                     check_nothing_is_lost,
                     1});
    explore(&(model){"crossed selects",
                     make_rendezvous,
                     {select_one_way, select_other_way},
                     check_nothing_is_lost,
                     1});
}

static void write_two(void)
{
    for (int64_t item = 1; item <= 2; sent |= item++)
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("job", item), RAMIE_FOREVER));
}

static void take_one(void)
{
    int64_t item;
    CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("job", &item), RAMIE_FOREVER));
    note_receipt(item);
}

static void take_by_id_in_time(void)
{
    if (!ramie_space_take(space, RAMIE_TUPLE("job", 2), ramie_after(RAMIE_SECOND)))
        note_receipt(2);
}

static void take_or_receive(void)
{
    int64_t item;
    ramie_case cases[] = {ramie_case_take(space, RAMIE_TUPLE(RAMIE_ANY, &item)),
                          ramie_case_recv(channels[0], &item)};
    CHECK(ramie_select(cases, 2, RAMIE_FOREVER) >= 0);
    note_receipt(item);
    ramie_case_free(&cases[0]);
}

static void offer_another(void)
{
    send_on(0, 4, RAMIE_NOWAIT);
}

SCENARIO(each_tuple_is_taken_once_and_no_taker_is_forgotten)
{
    explore(
        &(model){"lane", make_space, {write_two, take_one, take_one}, check_nothing_is_lost, 1});
    explore(
        &(model){"index", make_space, {write_two, take_by_id_in_time}, check_nothing_is_lost, 1});
    explore(&(model){"offer",
                     make_space,
                     {write_two, take_or_receive, offer_another},
                     check_nothing_is_lost,
                     1});
}

typedef struct node {
    ramie_garbage garbage;
    _Atomic int value;
} node;

static _Atomic(node *) current;
static int destroyed;

static void destroy(ramie_garbage *garbage)
{
    destroyed++;
    ramie_free(garbage, sizeof(node));
}

static void make_node(void)
{
    current = ramie_alloc_zeroed(sizeof(node));
}

static void replace_and_collect(void)
{
    ramie_participant *self = ramie_epoch_enter();
    node *old = ramie_exchange(&current, ramie_alloc_zeroed(sizeof(node)), seq_cst);
    ramie_retire(&old->garbage, sizeof *old, destroy);
    ramie_epoch_leave(self);
    ramie_epoch_flush(false);
}

static void read_node(void)
{
    ramie_participant *self = ramie_epoch_enter();
    node *seen = ramie_load(&current, seq_cst);
    CHECK_OK(ramie_load(&seen->value, relaxed));
    ramie_epoch_leave(self);
}

static void check_all_is_destroyed(void)
{
    ramie_epoch_flush(true);
    CHECK_EQ(destroyed, 1);
}

SCENARIO(nothing_is_reclaimed_under_a_reader)
{
    explore(&(model){
        "reclamation", make_node, {replace_and_collect, read_node}, check_all_is_destroyed, 1});
}
