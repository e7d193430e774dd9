/* The space under real workers and threads. */
#include "space/history.h"
#include "support/parked.h"

#include <stdlib.h>

static ramie_space *space;

/* ---- Recorded histories ---- */

static history record;
static ramie_barrier round_barrier;
static long rounds;

static void *follow_scripts(void *index)
{
    uint64_t random = scenario_seed(1);
    bool directs = (intptr_t)index == 0;
    for (long round = 0; round < rounds; round++) {
        if (directs)
            history_begin(&record, space, 60, &random);
        CHECK(ramie_barrier_wait(&round_barrier, RAMIE_FOREVER) >= 0);
        for (int i = 0; i < STEPS_EACH; i++)
            history_perform(&record, &record.scripts[(intptr_t)index].steps[i], NULL);
        CHECK(ramie_barrier_wait(&round_barrier, RAMIE_FOREVER) >= 0);
        if (directs) {
            history_end(&record);
            history_check(&record);
        }
    }
    return NULL;
}

SCENARIO(recorded_histories_are_linearizable)
{
    rounds = scenario_size(1500);
    CHECK_OK(ramie_space_new(&space));
    CHECK_OK(ramie_barrier_init(&round_barrier, ACTORS));
    run_beside_fibers(follow_scripts, ACTORS - 1);
    ramie_space_free(space);
}

SCENARIO(the_check_rejects_a_take_that_passed_over_an_older_tuple)
{
    static history planted = {.scripts = {{{{WRITE, .serial = 1, .began = 0, .ended = 2}}, 1},
                                          {{{WRITE, .serial = 2, .began = 1, .ended = 4}}, 1},
                                          {{{TAKE, .serial = 2, .began = 5, .ended = 6}}, 1}}};
    CHECK(history_is_linearizable(&planted));
    planted.scripts[1].steps[0].began = 3;
    CHECK(!history_is_linearizable(&planted));
}

/* ---- Deadlines and cancellation ---- */

enum {
    WRITERS = 2,
    TAKERS = 6
};

static long items_each;
static _Atomic uint8_t *receipts;
static _Atomic int writers_left;

static void receive(int64_t item)
{
    CHECK_EQ(receipts[item]++, 0);
}

static bool is_item(const ramie_value *value, void *limit)
{
    return value->as.integer < *(long *)limit;
}

static void *write_items(void *index)
{
    uint64_t random = scenario_seed(10 + (intptr_t)index);
    for (long i = 0; i < items_each;) {
        long item = (intptr_t)index * items_each + i;
        int error =
            ramie_space_write(space, RAMIE_TUPLE("item", item % 2, item), random_deadline(&random));
        CHECK(!error || error == -ETIMEDOUT);
        i += !error;
        if (!scenario_random(&random, 16))
            ramie_yield();
    }
    writers_left--;
    return NULL;
}

static int take_somehow(uint64_t *random, int64_t *item)
{
    ramie_time deadline = random_deadline(random);
    long limit = WRITERS * items_each;
    ramie_predicate on_stack = {is_item, &limit};
    ramie_lease lease;
    int result;
    switch (scenario_random(random, 8)) {
    case 0:
        return ramie_space_take(space, RAMIE_TUPLE("item", scenario_random(random, 2), item),
                                deadline);
    case 1:
        return ramie_space_take(space, RAMIE_TUPLE(RAMIE_ANY, ramie_where(&on_stack), item),
                                deadline);
    case 2: {
        ramie_case cases[] = {ramie_case_take(space, RAMIE_TUPLE("item", 0, item)),
                              ramie_case_take(space, RAMIE_TUPLE("item", 1, item))};
        result = ramie_select(cases, 2, deadline);
        result = result < 0 ? result : cases[result].result;
        ramie_case_free(&cases[0]);
        ramie_case_free(&cases[1]);
        return result;
    }
    case 3:
        /* The acknowledgement races with the expiry. */
        result = ramie_space_lease(space, RAMIE_TUPLE("item", RAMIE_ANY, item),
                                   1 + (int64_t)scenario_random(random, 5000), &lease, deadline);
        return result ? result : ramie_space_acknowledge(space, lease.id);
    default:
        return ramie_space_take(space, RAMIE_TUPLE("item", RAMIE_ANY, item), deadline);
    }
}

static void *take_until_cancelled(void *seed)
{
    uint64_t random = (uintptr_t)seed;
    for (int result = 0; result != -ECANCELED;) {
        int64_t item;
        if (!(result = take_somehow(&random, &item)))
            receive(item);
        CHECK(!result || result == -ETIMEDOUT || result == -ECANCELED || result == -ESTALE);
    }
    return NULL;
}

static int count_leases(const ramie_head_stats *row, void *)
{
    CHECK_EQ(row->waiters, 0);
    return (int)row->leases;
}

static void pass_items(long total, const ramie_space_options *options)
{
    uint64_t random = scenario_seed(2);
    items_each = total / WRITERS;
    CHECK((receipts = calloc(total, 1)));
    CHECK_OK(ramie_space_new_with(&space, options));
    writers_left = WRITERS;
    ramie_fiber *writers[WRITERS], *takers[TAKERS] = {};
    for (int i = 0; i < WRITERS; i++)
        writers[i] = scenario_spawn(write_items, as_pointer(i));
    for (int i = 0; writers_left; i = (i + 1) % TAKERS) {
        if (takers[i])
            CHECK_OK(ramie_cancel_and_join(takers[i], NULL));
        takers[i] =
            scenario_spawn(take_until_cancelled, (void *)scenario_random(&random, INT64_MAX));
        ramie_sleep((int64_t)scenario_random(&random, 50 * RAMIE_MICROSECOND));
    }
    for (int i = 0; i < TAKERS; i++)
        CHECK(!takers[i] || !ramie_cancel_and_join(takers[i], NULL));
    for (int i = 0; i < WRITERS; i++)
        scenario_join(writers[i]);
    /* The keeper may be putting one back. */
    while (ramie_space_stats(space, count_leases, NULL))
        ramie_yield();
    for (int64_t item; !ramie_space_take(space, RAMIE_TUPLE("item", RAMIE_ANY, &item), 0);)
        receive(item);
    for (long item = 0; item < WRITERS * items_each; item++)
        CHECK_EQ(receipts[item], 1);
    free(receipts);
    ramie_space_free(space);
}

SCENARIO(takers_with_deadlines_and_cancels_lose_nothing)
{
    pass_items(scenario_size(1000000) / (RAMIE_TSAN ? 4 : 1), NULL);
}

SCENARIO(nor_do_writers_that_wait_for_room)
{
    pass_items(scenario_size(50000), &(ramie_space_options){.max_tuples = 8, .max_bytes = 700});
}

/* ---- Ever-new keys ---- */

static void *ask(void *index)
{
    for (long i = 0, id = (intptr_t)index << 32; i < items_each; i++, id++) {
        int64_t answer;
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("ask", id), RAMIE_FOREVER));
        /* The id is a first field, or a later one under a first field or under a wildcard. */
        ramie_value head = id % 3 == 0 ? ramie_integer(id) : id % 3 == 1 ? ramie_nil() : RAMIE_ANY;
        CHECK_OK(ramie_space_take(space, RAMIE_TUPLE(head, id, &answer), RAMIE_FOREVER));
        CHECK_EQ(answer, -id);
    }
    return NULL;
}

static void *answer(void *unused)
{
    int64_t id;
    while (!ramie_space_take(space, RAMIE_TUPLE("ask", &id), RAMIE_FOREVER)) {
        ramie_value head = id % 3 == 1 ? ramie_nil() : ramie_integer(id);
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE(head, id, -id), RAMIE_FOREVER));
    }
    return unused;
}

SCENARIO(every_reply_finds_its_asker)
{
    items_each = scenario_size(1000);
    CHECK_OK(ramie_space_new(&space));
    ramie_fiber *servers[] = {scenario_spawn(answer, NULL), scenario_spawn(answer, NULL)};
    run_beside_fibers(ask, 40);
    CHECK_EQ(ramie_space_count(space, RAMIE_ANY), 0);
    ramie_space_close(space);
    scenario_join(servers[0]);
    scenario_join(servers[1]);
    ramie_space_free(space);
}

/* ---- Ends ---- */

static void *write_last(void *into)
{
    CHECK_OK(ramie_space_write(into, RAMIE_TUPLE("last"), RAMIE_FOREVER));
    return NULL;
}

SCENARIO(a_space_may_be_freed_as_its_alarm_rings_and_its_last_write_returns)
{
    uint64_t random = scenario_seed(3);
    for (long round = scenario_size(300); round; round--) {
        CHECK_OK(ramie_space_new(&space));
        ramie_write_options brief = {.lifetime = 1 + (int64_t)scenario_random(&random, 50000)};
        CHECK_OK(ramie_space_write_with(space, RAMIE_TUPLE("brief"), &brief, RAMIE_FOREVER));
        ramie_fiber *writer = scenario_spawn(write_last, space);
        CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("last"), RAMIE_FOREVER));
        ramie_space_free(space);
        scenario_join(writer);
    }
}

static void *write_until_closed(void *)
{
    intptr_t written = 0;
    while (!ramie_space_write(space, RAMIE_TUPLE("job", written), RAMIE_FOREVER))
        written++;
    return as_pointer(written);
}

static void *count_notices(void *watcher)
{
    intptr_t count = 0;
    for (ramie_notice notice; !ramie_watcher_next(watcher, &notice, RAMIE_FOREVER);) {
        count += notice.tuple ? 1 : (intptr_t)notice.missed;
        ramie_tuple_free(notice.tuple);
    }
    return as_pointer(count);
}

SCENARIO(closing_strands_no_writer_or_watcher)
{
    uint64_t random = scenario_seed(4);
    for (long round = scenario_size(200); round; round--) {
        ramie_watcher *watcher;
        CHECK_OK(ramie_space_new_with(&space, &(ramie_space_options){.max_tuples = 3}));
        CHECK_OK(ramie_space_watch(space, RAMIE_ANY, RAMIE_TAKEN, 2, &watcher));
        ramie_fiber *writer = scenario_spawn(write_until_closed, NULL);
        ramie_fiber *counter = scenario_spawn(count_notices, watcher);
        int64_t taken = 0, wanted = (int64_t)scenario_random(&random, 20);
        for (; taken < wanted; taken++)
            CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("job", taken), RAMIE_FOREVER));
        ramie_space_close(space);
        intptr_t written = join_number(writer);
        CHECK_EQ(ramie_space_count(space, RAMIE_ANY), written - taken);
        CHECK_EQ(join_number(counter), taken);
        ramie_space_free(space);
        ramie_watcher_free(watcher);
    }
}
