/* What each ready-made future gives. */
#include <ramie.h>

#include <criterion/criterion.h>
#include <unistd.h>

TestSuite(futures, .timeout = 60);

static ramie_future_slot slots[8];

static ramie_future *never(int slot)
{
    return ramie_future_case(&slots[slot], (ramie_case){});
}

static ramie_future *nap(int slot, int64_t ns)
{
    return ramie_future_sleep_until(&slots[slot], ramie_after(ns));
}

static ramie_chan *channel_of(int first, int count)
{
    ramie_chan *chan;
    cr_assert_eq(ramie_chan_new(&chan, sizeof(int), RAMIE_UNBOUNDED), 0);
    for (int item = first; item < first + count; item++)
        cr_assert_eq(ramie_chan_send(chan, &item, RAMIE_NOWAIT), 0);
    return chan;
}

Test(futures, sleep_is_never_early)
{
    ramie_time time = ramie_after(2 * RAMIE_MILLISECOND);
    cr_assert_eq(ramie_await(ramie_future_sleep_until(slots, time), RAMIE_FOREVER), 0);
    cr_assert_geq(ramie_now(), time);
}

Test(futures, await_without_waiting_takes_what_is_ready)
{
    int item;
    ramie_chan *chan = channel_of(5, 1);
    cr_assert_eq(ramie_await(ramie_future_case(slots, ramie_case_recv(chan, &item)), RAMIE_NOWAIT),
                 0);
    cr_assert_eq(item, 5);
    cr_assert_eq(ramie_await(ramie_future_case(slots, ramie_case_recv(chan, &item)), RAMIE_NOWAIT),
                 -ETIMEDOUT);
    ramie_chan_free(chan);
}

Test(futures, drop_hands_over_what_took_effect)
{
    int item = 0;
    ramie_chan *chan = channel_of(0, 0);
    ramie_case ended = ramie_case_future(ramie_future_case(slots, ramie_case_recv(chan, &item)));
    cr_assert_eq(ramie_select(&ended, 1, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_eq(ramie_chan_send(chan, &(int){9}, RAMIE_NOWAIT), 0);
    cr_assert_eq(ramie_future_drop(&slots->future), 0);
    cr_assert_eq(item, 9);
    cr_assert_eq(ramie_chan_length(chan), 0);
    ramie_chan_free(chan);
}

Test(futures, race_takes_one_ready_wait_and_is_fair)
{
    ramie_chan *chans[] = {channel_of(0, 1000), channel_of(0, 1000)};
    int wins[2] = {}, item;
    for (int round = 0; round < 1000; round++) {
        ramie_future *members[] = {ramie_future_case(&slots[0], ramie_case_recv(chans[0], &item)),
                                   ramie_future_case(&slots[1], ramie_case_recv(chans[1], &item))};
        int winner = ramie_await(ramie_future_race(&slots[2], members, 2), RAMIE_FOREVER);
        cr_assert(winner == 0 || winner == 1);
        cr_assert_eq(item, wins[winner]++);
        cr_assert_eq(members[1 - winner]->result, -ECANCELED);
    }
    cr_assert(wins[0] > 300 && wins[1] > 300);
    ramie_chan_free(chans[0]);
    ramie_chan_free(chans[1]);
}

Test(futures, earliest_sleep_wins_a_race)
{
    ramie_future *members[] = {never(0), nap(1, 3600 * RAMIE_SECOND), nap(2, RAMIE_MILLISECOND)};
    cr_assert_eq(ramie_await(ramie_future_race(&slots[3], members, 3), RAMIE_FOREVER), 2);
    cr_assert_eq(members[1]->result, -ECANCELED);
    cr_assert_eq(members[2]->result, 0);
}

Test(futures, timeout_gives_the_result_or_times_out)
{
    int ends[2];
    cr_assert_eq(pipe(ends), 0);
    for (int written = 0; written < 2; written++) {
        ramie_future *readable = ramie_future_case(&slots[0], ramie_case_fd(ends[0], POLLIN));
        ramie_future *limited = ramie_future_timeout(&slots[1], readable, ramie_after(1000000));
        cr_assert_eq(ramie_await(limited, RAMIE_FOREVER), written ? POLLIN : -ETIMEDOUT);
        cr_assert_eq(write(ends[1], "x", 1), 1);
    }
}

Test(futures, all_gives_the_first_error_in_order)
{
    ramie_chan *closed = channel_of(0, 0);
    ramie_chan_close(closed);
    ramie_future *members[] = {ramie_future_yield(&slots[0]),
                               ramie_future_timeout(&slots[1], never(2), ramie_after(1000000)),
                               ramie_future_case(&slots[3], ramie_case_recv(closed, NULL))};
    cr_assert_eq(ramie_await(ramie_future_all(&slots[4], members, 3), RAMIE_FOREVER), -ETIMEDOUT);
    cr_assert_eq(members[0]->result, 0);
    cr_assert_eq(members[2]->result, -EPIPE);
    cr_assert_eq(ramie_await(ramie_future_all(slots, NULL, 0), RAMIE_NOWAIT), 0);
    ramie_chan_free(closed);
}

static ramie_future *record_then_hang(int result, void *record)
{
    *(int *)record = result;
    return never(1);
}

Test(futures, then_calls_next_once_also_in_a_drop)
{
    int seen = 1;
    ramie_future *chain = ramie_future_then(&slots[2], nap(0, 0), record_then_hang, &seen);
    cr_assert_eq(ramie_await(chain, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    cr_assert_eq(seen, 0);
    cr_assert(slots[1].future.ended);
    chain = ramie_future_then(&slots[2], never(0), record_then_hang, &seen);
    cr_assert_eq(ramie_future_drop(chain), -ECANCELED);
    cr_assert_eq(seen, -ECANCELED);
}

Test(futures, promise_takes_one_result)
{
    ramie_promise *promise;
    cr_assert_eq(ramie_promise_new(&promise), 0);
    cr_assert_eq(ramie_promise_complete(promise, 3, slots), 0);
    cr_assert_eq(ramie_promise_complete(promise, 4, NULL), -EALREADY);
    cr_assert_eq(ramie_future_drop(ramie_promise_future(promise)), 3);
    cr_assert_eq(ramie_promise_value(promise), slots);
    ramie_promise_free(promise);

    cr_assert_eq(ramie_promise_new(&promise), 0);
    ramie_promise_free(promise);
    cr_assert_eq(ramie_promise_complete(promise, 3, slots), -EPIPE);
}
