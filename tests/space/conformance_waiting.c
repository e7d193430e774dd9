/* Waiting for tuples and for room, watching, and closing. */
#include "space/conformance.h"

TestSuite(waiting, .init = conformance_open, .fini = conformance_close);

Test(waiting, a_wait_that_runs_out_takes_nothing_later)
{
    ramie_time deadline = ramie_after(BRIEF);
    EXPECT(ramie_space_take(space, RAMIE_TUPLE("job", RAMIE_ANY), deadline), -ETIMEDOUT);
    cr_assert_geq(ramie_now(), deadline);
    PUT("job", 1);
    EXPECT((intptr_t)take_numbered("job"), 1);
}

Test(waiting, a_cancelled_taker_swallows_nothing)
{
    ramie_fiber *taker = spawn_waiter(take_numbered, "job");
    ramie_cancel(taker);
    EXPECT(join_number(taker), -ECANCELED);
    PUT("job", 1);
    EXPECT((intptr_t)take_numbered("job"), 1);
}

static void *take_any_pair(void *)
{
    int64_t number;
    OK(ramie_space_take(space, RAMIE_TUPLE(RAMIE_ANY, &number), SOON));
    return (void *)number;
}

Test(waiting, the_longest_waiting_taker_is_served_first_whatever_its_shape)
{
    ramie_fiber *takers[6];
    for (int i = 0; i < 6; i++)
        takers[i] = spawn_waiter(i % 3 == 1 ? take_any_pair : take_numbered, "job");
    for (int i = 0; i < 6; i++) {
        PUT("job", i);
        EXPECT(join_number(takers[i]), i);
    }
}

Test(waiting, every_reader_sees_a_tuple_that_a_taker_gets)
{
    ramie_fiber *fibers[4];
    for (int i = 0; i < 4; i++)
        fibers[i] = spawn_waiter(i == 1 ? take_numbered : read_numbered, "job");
    PUT("job", 9);
    for (int i = 0; i < 4; i++)
        EXPECT(join_number(fibers[i]), 9);
    EXPECT(take_number("job"), -ETIMEDOUT);
}

static void *await_reply(void *id)
{
    int64_t answer;
    OK(ramie_space_take(space, RAMIE_TUPLE("reply", (intptr_t)id, &answer), SOON));
    return (void *)answer;
}

Test(waiting, each_taker_gets_its_own_id)
{
    ramie_fiber *takers[20];
    for (intptr_t id = 0; id < 20; id++)
        takers[id] = spawn_waiter(await_reply, (void *)id);
    EXPECT(stats_of(ramie_string("reply")).waiters, 20);
    for (int id = 19; id >= 0; id--)
        PUT("reply", (double)id, id * id);
    for (int id = 0; id < 20; id++)
        EXPECT(join_number(takers[id]), id * id);
}

Test(waiting, closing_wakes_everyone)
{
    PUT("left", 1);
    ramie_fiber *taker = spawn_waiter(take_numbered, "job");
    ramie_fiber *reader = spawn_waiter(read_numbered, "job");
    ramie_space_close(space);
    EXPECT(join_number(taker), -EPIPE);
    EXPECT(join_number(reader), -EPIPE);
    EXPECT(ramie_space_write(space, RAMIE_TUPLE("job", 1), SOON), -EPIPE);
    if (conformance_is_local)
        EXPECT(take_number("left"), 1);
    EXPECT((intptr_t)take_numbered("left"), -EPIPE);
}

static ramie_tuple *square(void *number)
{
    ramie_tuple *tuple;
    OK(ramie_tuple_new(&tuple, RAMIE_TUPLE("square", (intptr_t)number * (intptr_t)number)));
    return tuple;
}

Test(waiting, eval_writes_what_its_fiber_returns)
{
    ramie_fiber *fiber;
    OK(ramie_space_eval(space, &fiber, square, (void *)12));
    EXPECT((intptr_t)take_numbered("square"), 144);
    OK(join_number(fiber));
}

/* ---- Room ---- */

static void reopen(ramie_space_options options)
{
    conformance_close();
    if (!(space = conformance_space(&options)))
        cr_skip_test("this kind of space has no cap");
}

static void *write_numbered(void *number)
{
    return (void *)(intptr_t)ramie_space_write(space, RAMIE_TUPLE("job", (intptr_t)number), SOON);
}

Test(waiting, a_full_space_delays_writers_and_drops_nothing)
{
    reopen((ramie_space_options){.max_tuples = 2});
    PUT("job", 0);
    PUT("job", 1);
    EXPECT(ramie_space_write(space, RAMIE_TUPLE("job", -1), RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_fiber *writer;
    OK(ramie_spawn(&writer, write_numbered, (void *)2));
    EXPECT(ramie_join(writer, NULL, ramie_after(BRIEF)), -ETIMEDOUT);
    EXPECT(take_number("job"), 0);
    OK(join_number(writer));
    EXPECT(take_number("job"), 1);
    EXPECT(take_number("job"), 2);
    ramie_fields batch[] = {RAMIE_TUPLE("a"), RAMIE_TUPLE("b"), RAMIE_TUPLE("c")};
    EXPECT(ramie_space_write_many(space, batch, 3, RAMIE_NOWAIT), 2);
}

Test(waiting, a_cap_in_bytes_refuses_what_could_never_fit)
{
    static const char payload[20000];
    reopen((ramie_space_options){.max_tuples = 100, .max_bytes = 10000});
    EXPECT(ramie_space_write(space, RAMIE_TUPLE(ramie_bytes(payload, 20000)), SOON), -E2BIG);
    ramie_fields large = RAMIE_TUPLE("large", ramie_bytes(payload, 6000));
    OK(ramie_space_write(space, large, RAMIE_NOWAIT));
    EXPECT(ramie_space_write(space, large, RAMIE_NOWAIT), -ETIMEDOUT);
    PUT("small", 1);
    OK(TAKE("large", RAMIE_ANY));
    OK(ramie_space_write(space, large, SOON));
}

/* ---- Watching ---- */

static void expect_notice(ramie_watcher *watcher, ramie_change change, int64_t number)
{
    ramie_notice notice;
    OK(ramie_watcher_next(watcher, &notice, SOON));
    EXPECT(notice.change, change);
    EXPECT(notice.tuple ? ramie_tuple_field(notice.tuple, 1)->as.integer : (int64_t)notice.missed,
           number);
    ramie_tuple_free(notice.tuple);
}

Test(waiting, a_watcher_hears_of_writes_takes_and_expiry)
{
    ramie_watcher *watcher, *takes;
    OK(ramie_space_watch(space, RAMIE_TUPLE("job", RAMIE_ANY), RAMIE_ALL_CHANGES, 0, &watcher));
    OK(ramie_space_watch(space, RAMIE_ANY, RAMIE_TAKEN, 0, &takes));
    PUT("other", 5);
    PUT("job", 1);
    EXPECT(take_number("job"), 1);
    OK(ramie_space_write_with(space, RAMIE_TUPLE("job", 2),
                              &(ramie_write_options){.lifetime = BRIEF}, SOON));
    expect_notice(watcher, RAMIE_WRITTEN, 1);
    expect_notice(watcher, RAMIE_TAKEN, 1);
    expect_notice(watcher, RAMIE_WRITTEN, 2);
    expect_notice(watcher, RAMIE_LAPSED, 2);
    expect_notice(takes, RAMIE_TAKEN, 1);
    ramie_notice notice;
    ramie_watcher_close(watcher);
    PUT("job", 3);
    EXPECT(ramie_watcher_next(watcher, &notice, SOON), -EPIPE);
    conformance_close();
    EXPECT(ramie_watcher_next(takes, &notice, SOON), -EPIPE);
    ramie_watcher_free(watcher);
    ramie_watcher_free(takes);
}

Test(waiting, a_slow_watcher_is_told_what_it_missed)
{
    ramie_watcher *watcher;
    OK(ramie_space_watch(space, RAMIE_TUPLE("job", RAMIE_ANY), RAMIE_WRITTEN, 4, &watcher));
    for (int i = 0; i < 100; i++)
        PUT("job", i);
    int64_t accounted = 0, missed = 0;
    for (ramie_notice notice; accounted < 100; ramie_tuple_free(notice.tuple)) {
        OK(ramie_watcher_next(watcher, &notice, SOON));
        if (notice.change == RAMIE_WRITTEN)
            EXPECT(ramie_tuple_field(notice.tuple, 1)->as.integer, accounted++);
        accounted += (int64_t)notice.missed;
        missed += (int64_t)notice.missed;
    }
    EXPECT(accounted, 100);
    if (conformance_is_local)
        EXPECT(missed, 96);
    PUT("job", 100);
    expect_notice(watcher, RAMIE_WRITTEN, 100);
    ramie_watcher_free(watcher);
}

Test(waiting, a_tuple_with_no_lifetime_left_is_seen_but_not_stored)
{
    ramie_watcher *watcher;
    OK(ramie_space_watch(space, RAMIE_ANY, RAMIE_ALL_CHANGES, 0, &watcher));
    ramie_fiber *reader = spawn_waiter(read_numbered, "job");
    OK(ramie_space_write_with(space, RAMIE_TUPLE("job", 4), &(ramie_write_options){.lifetime = -1},
                              SOON));
    EXPECT(join_number(reader), 4);
    expect_notice(watcher, RAMIE_WRITTEN, 4);
    expect_notice(watcher, RAMIE_LAPSED, 4);
    EXPECT(take_number("job"), -ETIMEDOUT);
    ramie_watcher_free(watcher);
}
