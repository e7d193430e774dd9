/* What the conformance suite does not reach: several clients, predicates, and sizes that page. */
#include "store/connect.h"

#include <math.h>
#include <stdatomic.h>

static ramie_space *handles[2];

static void open_two(const char *name)
{
    handles[0] = connect_to(name);
    handles[1] = connect_to(name);
}

static void free_two(void)
{
    ramie_space_free(handles[0]);
    ramie_space_free(handles[1]);
}

static int add_waiters(const ramie_head_stats *row, void *sum)
{
    *(uint64_t *)sum += row->waiters;
    return 0;
}

static void await_waiters(uint64_t expected)
{
    ramie_time deadline = SOON;
    for (uint64_t waiters = expected + 1; waiters != expected;) {
        CHECK(ramie_now() < deadline);
        waiters = 0;
        CHECK_OK(ramie_space_stats(handles[0], add_waiters, &waiters));
    }
}

static bool is_multiple(const ramie_value *value, void *divisor)
{
    return value->kind == RAMIE_KIND_INTEGER && value->as.integer % (intptr_t)divisor == 0;
}

/* ---- Nothing is lost or taken twice ---- */

static _Atomic int *receipts;
static _Atomic long outstanding;

static void *take_impatiently(void *index)
{
    uint64_t state = scenario_seed((uintptr_t)index);
    ramie_space *space = handles[(intptr_t)index % 2];
    ramie_predicate always = {is_multiple, (void *)1};
    ramie_fields patterns[] = {RAMIE_TUPLE("job", RAMIE_ANY), RAMIE_TUPLE(RAMIE_ANY, RAMIE_ANY),
                               RAMIE_TUPLE("job", ramie_where(&always))};
    while (outstanding > 0 && !ramie_cancelled()) {
        ramie_tuple *tuples[3];
        ramie_time deadline = ramie_after((int64_t)scenario_random(&state, 3 * RAMIE_MILLISECOND));
        int count = ramie_space_take_many(space, patterns[scenario_random(&state, 3)], tuples,
                                          1 + scenario_random(&state, 3), deadline);
        CHECK(count > 0 || count == -ETIMEDOUT || count == -ECANCELED);
        for (int i = 0; i < count; i++) {
            receipts[ramie_tuple_field(tuples[i], 1)->as.integer]++;
            outstanding--;
            ramie_tuple_free(tuples[i]);
        }
    }
    return NULL;
}

SCENARIO(each_job_is_taken_once_despite_deadlines_and_cancels)
{
    enum {
        TAKERS = 8
    };
    open_two("once");
    long jobs = scenario_size(600);
    outstanding = jobs;
    receipts = calloc((size_t)jobs, sizeof *receipts);
    ramie_fiber *takers[TAKERS];
    for (intptr_t i = 0; i < TAKERS; i++)
        takers[i] = scenario_spawn(take_impatiently, (void *)i);
    for (long job = 0; job < jobs; job++) {
        CHECK_OK(ramie_space_write(handles[job % 2], RAMIE_TUPLE("job", job), SOON));
        if (job % 7 == 0) {
            CHECK_OK(ramie_cancel_and_join(takers[job % TAKERS], NULL));
            takers[job % TAKERS] = scenario_spawn(take_impatiently, (void *)job);
        }
    }
    for (int i = 0; i < TAKERS; i++)
        scenario_join(takers[i]);
    for (long job = 0; job < jobs; job++)
        CHECK_EQ(receipts[job], 1);
    CHECK_EQ(ramie_space_count(handles[0], RAMIE_ANY), 0);
    await_waiters(0);
    free(receipts);
    free_two();
}

/* ---- Waiting with predicates ---- */

/* A divisor of 0 stands for a plain wildcard. */
static void *take_multiple(void *divisor)
{
    ramie_predicate predicate = {is_multiple, divisor};
    ramie_tuple *tuple;
    CHECK_OK(ramie_space_take_tuple(handles[divisor != NULL],
                                    RAMIE_TUPLE("n", divisor ? ramie_where(&predicate) : RAMIE_ANY),
                                    &tuple, SOON));
    intptr_t number = ramie_tuple_field(tuple, 1)->as.integer;
    ramie_tuple_free(tuple);
    return (void *)number;
}

SCENARIO(a_predicate_keeps_its_turn_and_holds_nobody_up)
{
    open_two("turns");
    static const intptr_t divisors[] = {5, 0, 0, 2}, numbers[] = {10, 3, 4, 8},
                          order[] = {1, 0, 2, 3};
    ramie_fiber *takers[4];
    for (int i = 0; i < 4; i++) {
        takers[i] = scenario_spawn(take_multiple, (void *)divisors[i]);
        await_waiters(i + 1);
    }
    for (int i = 0; i < 4; i++) {
        CHECK_OK(ramie_space_write(handles[0], RAMIE_TUPLE("n", numbers[order[i]]), SOON));
        CHECK_EQ((intptr_t)scenario_join(takers[order[i]]), numbers[order[i]]);
    }
    free_two();
}

SCENARIO(a_watcher_keeps_its_predicate)
{
    open_two("watch");
    ramie_watcher *watcher;
    CHECK_OK(ramie_space_watch(
        handles[1], RAMIE_TUPLE(RAMIE_ANY, ramie_where(&(ramie_predicate){is_multiple, (void *)3})),
        RAMIE_WRITTEN, 0, &watcher));
    for (int i = 1; i <= 3; i++)
        CHECK_OK(ramie_space_write(handles[0], RAMIE_TUPLE("n", i), SOON));
    ramie_notice notice;
    CHECK_OK(ramie_watcher_next(watcher, &notice, SOON));
    CHECK_EQ(notice.change, RAMIE_WRITTEN);
    CHECK_EQ(ramie_tuple_field(notice.tuple, 1)->as.integer, 3);
    ramie_tuple_free(notice.tuple);
    ramie_watcher_free(watcher);
    free_two();
}

/* ---- Sizes ---- */

SCENARIO(searches_reach_past_pages_and_the_lag_of_the_index)
{
    enum {
        COUNT = 4500
    };
    static ramie_value values[COUNT][3];
    static ramie_fields tuples[COUNT];
    ramie_space *space = connect_to("many");
    for (int i = 0; i < COUNT; i++) {
        values[i][0] = ramie_string("result");
        values[i][1] = ramie_integer(i);
        values[i][2] = i < COUNT - 1 ? ramie_integer(i % 2) : ramie_double(0.5);
        tuples[i] = ramie_list(values[i], 3);
    }
    CHECK_EQ(ramie_space_write_many(space, tuples, COUNT, SOON), COUNT);
    int64_t id;
    double real;
    CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("result", &id, &real), RAMIE_NOWAIT));
    CHECK_EQ(id, COUNT - 1);
    CHECK_OK(ramie_space_take(space, RAMIE_TUPLE("result", 7, 1), RAMIE_NOWAIT));
    CHECK_OK(ramie_space_take(space, RAMIE_TUPLE(RAMIE_ANY, COUNT - 2, RAMIE_ANY), RAMIE_NOWAIT));
    CHECK_EQ(ramie_space_take(space, RAMIE_TUPLE("result", 8, 1), RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_EQ(ramie_space_count(space, RAMIE_TUPLE("result", &id, 0)), COUNT / 2 - 1);

    static ramie_tuple *taken[600];
    CHECK_EQ(ramie_space_take_many(space, RAMIE_TUPLE("result", RAMIE_ANY, 0), taken, 600, SOON),
             600);
    for (int i = 0; i < 600; i++) {
        CHECK_EQ(ramie_tuple_field(taken[i], 1)->as.integer, 2 * i);
        ramie_tuple_free(taken[i]);
    }
    ramie_tuple **all;
    CHECK_EQ(ramie_space_dump(space, &all), COUNT - 603);
    for (int i = 1; i < COUNT - 603; i++)
        CHECK(ramie_tuple_field(all[i], 1)->as.integer >
              ramie_tuple_field(all[i - 1], 1)->as.integer);
    ramie_tuples_free(all, COUNT - 603);
    ramie_space_free(space);
}

SCENARIO(a_batch_does_not_lease_again_what_it_has_let_run_out)
{
    ramie_space *space = connect_to("fleeting");
    CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("job"), SOON));
    ramie_lease leases[4];
    ramie_tuple *tuples[4];
    CHECK_EQ(ramie_space_lease_many(space, RAMIE_TUPLE("job"), 1, leases, tuples, 4, SOON), 1);
    ramie_tuple_free(tuples[0]);
    ramie_space_free(space);
}

SCENARIO(large_tuples_come_a_few_at_a_time)
{
    static char payload[3 << 19];
    payload[sizeof payload - 1] = 'z';
    ramie_space *space = connect_to("large");
    ramie_fields tuple = RAMIE_TUPLE("large", ramie_bytes(payload, sizeof payload));
    ramie_fields tuples[] = {tuple, tuple, tuple, tuple};
    CHECK_EQ(ramie_space_write_many(space, tuples, 4, SOON), 4);
    ramie_tuple **all, *taken[5];
    CHECK_EQ(ramie_space_read_all(space, RAMIE_ANY, &all), 4);
    ramie_tuples_free(all, 4);
    CHECK_EQ(ramie_space_take_many(space, RAMIE_TUPLE("large", RAMIE_ANY), taken, 5, SOON), 4);
    for (int i = 0; i < 4; i++) {
        CHECK(ramie_value_matches(ramie_tuple_fields(taken[i]), tuple));
        ramie_tuple_free(taken[i]);
    }
    enum {
        LIMIT = 32 << 20
    };
    char *excess = calloc(LIMIT, 1);
    CHECK_EQ(ramie_space_write(space, RAMIE_TUPLE("large", ramie_bytes(excess, LIMIT)), SOON),
             -E2BIG);
    free(excess);
    ramie_space_free(space);
}

SCENARIO(what_a_sieve_cannot_settle_is_left_to_the_engine)
{
    ramie_space *space = connect_to("odd");
    ramie_value wide[50];
    for (int last = 0; last < 2; last++) {
        for (int i = 0; i < 50; i++)
            wide[i] = ramie_integer(i < 49 ? i : last);
        CHECK_OK(ramie_space_write(space, ramie_list(wide, 50), SOON));
    }
    CHECK_EQ(ramie_space_count(space, ramie_list(wide, 50)), 1);
    CHECK_OK(ramie_space_take(space, ramie_list(wide, 50), RAMIE_NOWAIT));
    CHECK_EQ(ramie_space_take(space, ramie_list(wide, 50), RAMIE_NOWAIT), -ETIMEDOUT);
    CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("n", NAN), SOON));
    CHECK_EQ(ramie_space_count(space, RAMIE_TUPLE("n", NAN)), 0);
    CHECK_EQ(ramie_space_write(space, RAMIE_TUPLE("p", ramie_pointer(wide)), SOON), -ENOTSUP);
    CHECK_EQ(ramie_space_read(space, RAMIE_TUPLE("p", ramie_pointer(wide)), SOON), -ENOTSUP);
    ramie_space_free(space);
}

/* The layout's version 1 depends on these. */
SCENARIO(hashes_are_those_of_the_stored_format)
{
    ramie_fields all =
        RAMIE_TUPLE(ramie_nil(), ramie_boolean(true), -7, 2.5, "job", ramie_symbol("s"),
                    ramie_bytes("b", 1), ramie_blob("c", 1), RAMIE_MAP("k", 1));
    CHECK_EQ(ramie_value_hash(all, 0x302), 2793084350502006170);
}
