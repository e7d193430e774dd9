/* A connected space under deadlines, cancellation and a failing network. */
#include "remote/relay.h"

#include <stdlib.h>

/* Long enough never to run out on a loaded machine, and short enough to wait for. */
#define CALM (60 * RAMIE_SECOND)
#define HASTY (400 * RAMIE_MILLISECOND)

static int add_waiters(const ramie_head_stats *row, void *sum)
{
    *(uint64_t *)sum += row->waiters;
    return 0;
}

static long waiters(void)
{
    uint64_t sum = 0;
    CHECK_OK(ramie_space_stats(rig.inner, add_waiters, &sum));
    return (long)sum;
}

static int64_t stored(void)
{
    return ramie_space_count(rig.inner, RAMIE_ANY);
}

static void put(int64_t key)
{
    CHECK_OK(ramie_space_write(rig.inner, RAMIE_TUPLE("job", key, -key), SOON));
}

static void *take_own(void *key)
{
    int64_t value = 1;
    int result =
        ramie_space_take(rig.space, RAMIE_TUPLE("job", (intptr_t)key, &value), RAMIE_FOREVER);
    CHECK_EQ(value, result == 0 ? -(intptr_t)key : 1);
    return (void *)(intptr_t)result;
}

static ramie_fiber *spawn_taker(intptr_t key)
{
    ramie_fiber *taker = scenario_spawn(take_own, (void *)key);
    AWAIT(waiters() == 1);
    return taker;
}

SCENARIO(thousands_of_waiters_share_a_connection)
{
    set_up(CALM);
    long count = scenario_size(3000);
    ramie_fiber **takers = calloc(count, sizeof *takers);
    for (long i = 0; i < count; i++)
        takers[i] = scenario_spawn(take_own, (void *)i);
    AWAIT(waiters() == count);
    for (long i = count - 1; i >= 0; i--)
        put(i);
    for (long i = 0; i < count; i++)
        CHECK_OK(scenario_join(takers[i]));
    CHECK_EQ(rig.connections_made, 1);
    CHECK_EQ(stored(), 0);
    free(takers);
    tear_down();
}

static atomic_int *receipts;
static atomic_long received;

static void *take_briefly(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    for (;;) {
        int64_t key;
        ramie_time deadline = ramie_after((int64_t)scenario_random(&random, 300000));
        int result = ramie_space_take(rig.space, RAMIE_TUPLE("job", &key, RAMIE_ANY), deadline);
        if (result == 0) {
            receipts[key]++;
            received++;
        } else if (result != -ETIMEDOUT || ramie_cancelled()) {
            CHECK(result == -ECANCELED || result == -ETIMEDOUT);
            return NULL;
        }
    }
}

SCENARIO(deadlines_and_cancellation_lose_nothing)
{
    set_up(CALM);
    long count = scenario_size(2000);
    receipts = calloc(count, sizeof *receipts);
    ramie_fiber *takers[8];
    for (intptr_t i = 0; i < 8; i++)
        takers[i] = scenario_spawn(take_briefly, (void *)i);
    for (long key = 0; key < count; key++) {
        CHECK_OK(ramie_space_write(rig.space, RAMIE_TUPLE("job", key, 0), SOON));
        if (key % 4 == 0) {
            ramie_fiber **taker = &takers[key / 4 % 8];
            CHECK_OK(ramie_cancel_and_join(*taker, NULL));
            *taker = scenario_spawn(take_briefly, (void *)key);
        }
    }
    AWAIT(received >= count);
    for (int i = 0; i < 8; i++)
        CHECK_OK(ramie_cancel_and_join(takers[i], NULL));
    for (long key = 0; key < count; key++)
        CHECK_EQ(receipts[key], 1);
    CHECK_EQ(stored(), 0);
    free(receipts);
    tear_down();
}

SCENARIO(an_interrupted_take_leaves_the_tuple)
{
    set_up(CALM);
    void *result;
    CHECK_OK(ramie_cancel_and_join(spawn_taker(1), &result));
    CHECK_EQ((intptr_t)result, -ECANCELED);
    put(1);
    CHECK_EQ(stored(), 1);
    tear_down();
}

SCENARIO(a_write_whose_reply_is_lost_has_an_unknown_outcome)
{
    set_up(CALM);
    rig.mood = CUT_NEXT_REPLY;
    CHECK_EQ(ramie_space_write(rig.space, RAMIE_TUPLE("job", 1), SOON), -RAMIE_EUNKNOWN);
    CHECK_EQ(ramie_space_count(rig.space, RAMIE_ANY), 1);

    ramie_lease lease;
    CHECK_OK(ramie_space_lease(rig.space, RAMIE_ANY, CALM, &lease, SOON));
    rig.mood = CUT_NEXT_REPLY;
    CHECK_EQ(ramie_space_acknowledge_with(rig.space, lease.id, RAMIE_TUPLE("done")),
             -RAMIE_EUNKNOWN);
    CHECK_EQ(ramie_space_count(rig.space, RAMIE_TUPLE("done")), 1);
    tear_down();
}

SCENARIO(a_take_outlives_a_lost_reply_and_a_lost_confirmation)
{
    set_up(HASTY);
    for (relay_mood mood = CUT_NEXT_REPLY; mood <= CUT_NEXT_ACK; mood++) {
        put(1);
        rig.mood = mood;
        CHECK_OK(take_own((void *)1));
        CHECK_EQ(rig.cuts, mood);
    }
    tear_down();
}

SCENARIO(a_batch_of_leases_outlives_a_lost_renewal_and_lasts_as_long_as_was_asked)
{
    enum {
        COUNT = 3
    };
    const int64_t patience = 4 * RAMIE_SECOND;
    set_up(patience);
    ramie_lease leases[COUNT];
    ramie_tuple *tuples[COUNT];
    int results[COUNT];
    for (int i = 0; i < COUNT; i++)
        put(i);
    rig.mood = CUT_NEXT_ACK;
    for (int held = 0, count; held < COUNT; held += count) {
        count = ramie_space_lease_many(rig.space, RAMIE_ANY, CALM, leases + held, tuples + held,
                                       COUNT - held, SOON);
        CHECK(count > 0);
    }
    CHECK_EQ(rig.cuts, 1);
    CHECK_EQ(ramie_space_take(rig.inner, RAMIE_ANY, ramie_after(patience * 5 / 8)), -ETIMEDOUT);
    CHECK_EQ(ramie_space_acknowledge_many(rig.inner, leases, COUNT, results), COUNT);
    for (int i = 0; i < COUNT; i++)
        ramie_tuple_free(tuples[i]);
    tear_down();
}

SCENARIO(a_batch_whose_reply_is_lost_calls_no_lease_stale)
{
    set_up(CALM);
    ramie_lease leases[2];
    int results[2];
    for (int i = 0; i < 2; i++) {
        put(i);
        CHECK_OK(ramie_space_lease(rig.space, RAMIE_ANY, CALM, &leases[i], SOON));
    }
    rig.mood = CUT_NEXT_REPLY;
    CHECK_EQ(ramie_space_acknowledge_many(rig.space, leases, 2, results), 0);
    CHECK(results[0] == -RAMIE_EUNKNOWN && results[1] == -RAMIE_EUNKNOWN);
    CHECK_EQ(ramie_space_acknowledge(rig.inner, leases[1].id), -ESTALE);
    tear_down();
}

SCENARIO(a_silent_server_holds_up_no_deadline_and_swallows_nothing)
{
    set_up(4 * RAMIE_SECOND);
    put(1);
    rig.mood = WITHHOLD_REPLIES;
    CHECK_EQ(ramie_space_take(rig.space, RAMIE_ANY, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_space_write(rig.space, RAMIE_TUPLE("late"), ramie_after(RAMIE_MILLISECOND)),
             -RAMIE_EUNKNOWN);
    rig.mood = FAITHFUL;
    AWAIT(stored() == 2);
    tear_down();
}

SCENARIO(heartbeats_find_a_dead_connection)
{
    set_up(HASTY);
    ramie_fiber *taker = spawn_taker(1);
    int made = rig.connections_made;
    rig.mood = WITHHOLD_REPLIES;
    AWAIT(rig.connections_made > made);
    rig.mood = FAITHFUL;
    put(1);
    CHECK_OK(scenario_join(taker));
    tear_down();
}

SCENARIO(waits_and_watchers_go_on_after_a_restart_and_old_ids_do_not)
{
    set_up(CALM);
    ramie_lease old, new;
    ramie_watcher *watcher;
    ramie_notice notice;
    put(0);
    CHECK_OK(ramie_space_lease(rig.space, RAMIE_ANY, CALM, &old, SOON));
    CHECK_OK(ramie_space_watch(rig.space, RAMIE_TUPLE("news"), RAMIE_WRITTEN, 0, &watcher));
    ramie_fiber *taker = spawn_taker(1);
    stop_server();
    CHECK_EQ(ramie_space_read(rig.space, RAMIE_ANY, ramie_after(RAMIE_MILLISECOND)), -ENOTCONN);
    start_server();

    put(0);
    CHECK_OK(ramie_space_lease(rig.space, RAMIE_ANY, CALM, &new, SOON));
    CHECK_EQ(ramie_space_acknowledge(rig.space, old.id), -ESTALE);
    CHECK_OK(ramie_space_acknowledge(rig.space, new.id));
    put(1);
    CHECK_OK(scenario_join(taker));
    CHECK_OK(ramie_watcher_next(watcher, &notice, SOON));
    CHECK_EQ(notice.change, RAMIE_MISSED);
    CHECK_OK(ramie_space_write(rig.space, RAMIE_TUPLE("news"), SOON));
    CHECK_OK(ramie_watcher_next(watcher, &notice, SOON));
    CHECK_EQ(notice.change, RAMIE_WRITTEN);
    ramie_tuple_free(notice.tuple);
    ramie_watcher_free(watcher);
    tear_down();
}

static bool always(const ramie_value *value, void *context)
{
    return value != context;
}

SCENARIO(what_cannot_cross_a_network_is_refused_and_stays)
{
    set_up(CALM);
    void *pointer = &rig;
    ramie_tuple *tuple;
    const ramie_predicate predicate = {always, NULL};
    CHECK_EQ(ramie_space_write(rig.space, RAMIE_TUPLE(ramie_pointer(pointer)), SOON), -ENOTSUP);
    CHECK_EQ(ramie_space_take(rig.space, RAMIE_TUPLE(ramie_into_pointer(&pointer)), SOON),
             -ENOTSUP);
    CHECK_EQ(ramie_space_count(rig.space, RAMIE_TUPLE(ramie_where(&predicate))), -ENOTSUP);
    ramie_case take = ramie_case_take(rig.space, RAMIE_ANY);
    CHECK_OK(ramie_select(&take, 1, SOON));
    CHECK_EQ(take.result, -ENOTSUP);
    ramie_case_free(&take);
    CHECK_OK(ramie_space_write(rig.inner, RAMIE_TUPLE(ramie_pointer(pointer)), SOON));
    CHECK_EQ(ramie_space_take_tuple(rig.space, RAMIE_ANY, &tuple, SOON), -ENOTSUP);
    AWAIT(stored() == 1);

    put(1);
    ramie_tuple *tuples[3];
    CHECK_EQ(ramie_space_take_many(rig.space, RAMIE_ANY, tuples, 3, SOON), 1);
    CHECK_EQ(ramie_tuple_field(tuples[0], 1)->as.integer, 1);
    ramie_tuple_free(tuples[0]);
    CHECK_EQ(stored(), 1);
    tear_down();
}

SCENARIO(large_tuples_and_batches_cross_whole)
{
    set_up(CALM);
    enum {
        LARGE = 1 << 20,
        MANY = 12000
    };
    char *bytes = malloc(RAMIE_DEFAULT_MAX_FRAME);
    for (size_t i = 0; i < LARGE; i++)
        bytes[i] = (char)(i % 251);
    ramie_buffer taken;
    CHECK_OK(ramie_space_write(rig.space, RAMIE_TUPLE(ramie_bytes(bytes, LARGE)), SOON));
    CHECK_OK(ramie_space_take(rig.space, RAMIE_TUPLE(ramie_into_bytes(&taken)), SOON));
    CHECK(taken.size == LARGE && memcmp(taken.data, bytes, LARGE) == 0);
    ramie_buffer_free(&taken);
    CHECK_EQ(ramie_space_write(rig.space, RAMIE_TUPLE(ramie_bytes(bytes, RAMIE_DEFAULT_MAX_FRAME)),
                               SOON),
             -E2BIG);
    free(bytes);

    static ramie_value values[MANY][2], fields[MANY];
    static ramie_tuple *tuples[MANY];
    int count = (int)scenario_size(MANY) < MANY ? (int)scenario_size(MANY) : MANY;
    for (int i = 0; i < count; i++) {
        values[i][0] = ramie_string("n");
        values[i][1] = ramie_integer(i);
        fields[i] = ramie_list(values[i], 2);
    }
    CHECK_EQ(ramie_space_write_many(rig.space, fields, count, SOON), count);
    CHECK_EQ(ramie_space_take_many(rig.space, RAMIE_TUPLE("n", RAMIE_ANY), tuples, MANY, SOON),
             count);
    for (int i = 0; i < count; i++) {
        CHECK_EQ(ramie_tuple_field(tuples[i], 1)->as.integer, i);
        ramie_tuple_free(tuples[i]);
    }
    tear_down();
}

/* Serves `inner` with buffers that are always full, and connects to that. */
static ramie_space *behind_full_buffers(ramie_space *inner, ramie_service **service)
{
    ramie_space *space;
    const char *bound;
    CHECK_OK(ramie_service_new(service, inner, &(ramie_service_options){.max_buffered = 1}, NULL));
    CHECK_OK(ramie_service_listen(*service, "ramie://127.0.0.1:0", &bound, NULL));
    CHECK_OK(ramie_space_connect(&space, bound));
    return space;
}

SCENARIO(a_refused_confirmation_duplicates_nothing)
{
    enum {
        MANY = 3000
    };
    static ramie_tuple *tuples[MANY];
    set_up(CALM);
    /* A front end refuses shorter requests than a server with a space of its own. */
    for (int is_front_end = 0; is_front_end < 2; is_front_end++) {
        int count = is_front_end ? 100 : MANY;
        for (int i = 0; i < count; i++)
            put(i);
        ramie_service *service;
        ramie_space *space = behind_full_buffers(is_front_end ? rig.space : rig.inner, &service);
        int taken = ramie_space_take_many(space, RAMIE_ANY, tuples, MANY, SOON);
        CHECK_EQ(taken, is_front_end ? -ENOBUFS : count);
        for (int i = 0; i < taken; i++)
            ramie_tuple_free(tuples[i]);
        ramie_tuple **left;
        int64_t left_count = ramie_space_dump(rig.inner, &left);
        CHECK_EQ(left_count, is_front_end ? count : 0);
        ramie_tuples_free(left, left_count);
        ramie_space_free(space);
        CHECK_OK(ramie_service_drain(service, SOON));
    }
    tear_down();
}

SCENARIO(a_front_end_passes_on_the_refusal_of_a_whole_batch)
{
    enum {
        COUNT = 100
    };
    set_up(CALM);
    for (int i = 0; i < COUNT; i++)
        put(i);
    ramie_service *refuser, *front;
    ramie_space *refusing = behind_full_buffers(rig.space, &refuser), *space;
    const char *bound;
    CHECK_OK(ramie_service_new(&front, refusing, NULL, NULL));
    CHECK_OK(ramie_service_listen(front, "ramie://127.0.0.1:0", &bound, NULL));
    CHECK_OK(ramie_space_connect(&space, bound));
    ramie_tuple *tuples[COUNT];
    CHECK_EQ(ramie_space_take_many(space, RAMIE_ANY, tuples, COUNT, SOON), -ENOBUFS);
    ramie_space_free(space);
    CHECK_OK(ramie_service_drain(front, SOON));
    ramie_space_free(refusing);
    CHECK_OK(ramie_service_drain(refuser, SOON));
    tear_down();
}

/* Returns false if this machine lacks the address. */
static bool connects(const char *served, const char *host)
{
    ramie_space *inner, *space;
    ramie_service *service;
    const char *bound;
    char url[64];
    CHECK_OK(ramie_space_new(&inner));
    CHECK_OK(ramie_service_new(&service, inner, NULL, NULL));
    int result = ramie_service_listen(service, served, &bound, NULL);
    if (result == 0) {
        snprintf(url, sizeof url, "ramie://%s%s", host, strrchr(bound, ':'));
        CHECK_OK(ramie_space_connect(&space, url));
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE(1), SOON));
        CHECK_EQ(ramie_space_count(inner, RAMIE_ANY), 1);
        ramie_space_free(space);
    }
    CHECK(result == 0 || result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT);
    CHECK_OK(ramie_service_drain(service, SOON));
    ramie_space_free(inner);
    return result == 0;
}

SCENARIO(localhost_is_either_loopback_address)
{
    CHECK(connects("ramie://127.0.0.1:0", "localhost"));
    CHECK(connects("ramie://localhost:0", "127.0.0.1"));
    if (connects("ramie://[::1]:0", "localhost"))
        CHECK(connects("ramie://localhost:0", "[::1]"));
}
