/* The in-process space: its run of the conformance suite, and what only it has. */
#include "space/term.h"

/* Last, since its `space` would be shadowed by the parameters of the runtime's headers. */
#include "space/conformance.h"

#include <stdatomic.h>
#include <stdlib.h>

const bool conformance_is_local = true;

ramie_space *conformance_space(const ramie_space_options *options)
{
    ramie_space *made;
    OK(ramie_space_new_with(&made, options));
    return made;
}

TestSuite(local, .init = conformance_open, .fini = conformance_close);

static bool divides(const ramie_value *value, void *divisor)
{
    return value->kind == RAMIE_KIND_INTEGER && value->as.integer % *(int *)divisor == 0;
}

static void *take_multiple_of_seven(void *)
{
    int divisor = 7;
    ramie_predicate predicate = {divides, &divisor};
    int64_t tag;
    OK(ramie_space_take(space, RAMIE_TUPLE(ramie_where(&predicate), &tag), SOON));
    return (void *)tag;
}

Test(local, a_predicate_chooses_among_tuples_and_writes)
{
    PUT(6, 1);
    PUT(14, 2);
    EXPECT((intptr_t)take_multiple_of_seven(NULL), 2);
    ramie_fiber *taker = spawn_waiter(take_multiple_of_seven, NULL);
    PUT(8, 3);
    PUT(21, 4);
    EXPECT(join_number(taker), 4);
}

Test(local, pointers_and_booleans_have_slots)
{
    int first = 1, second = 1;
    PUT(ramie_pointer(&first), ramie_boolean(true));
    EXPECT(TAKE(ramie_pointer(&second), RAMIE_ANY), -ETIMEDOUT);
    void *pointer;
    bool truth = false;
    OK(TAKE(ramie_into_pointer(&pointer), ramie_into_boolean(&truth)));
    cr_assert(pointer == &first && truth);
}

static atomic_int releases;

static void release_payload(void *payload)
{
    free(payload);
    releases++;
}

static const char *put_payload(size_t size, const ramie_write_options *options)
{
    ramie_buffer buffer;
    OK(ramie_buffer_adopt(&buffer, calloc(1, size), size, release_payload));
    OK(ramie_space_write_with(space, RAMIE_TUPLE("in", ramie_shared_bytes(&buffer)), options,
                              SOON));
    const char *data = buffer.data;
    ramie_buffer_free(&buffer);
    return data;
}

Test(local, a_payload_passes_through_stages_without_a_copy)
{
    const char *data = put_payload(1 << 20, NULL);
    ramie_buffer stage, last;
    OK(TAKE("in", ramie_into_bytes(&stage)));
    PUT("out", ramie_shared_bytes(&stage));
    ramie_buffer_free(&stage);
    OK(TAKE("out", ramie_into_bytes(&last)));
    cr_assert(last.data == data && last.size == 1 << 20 && !releases);
    ramie_buffer_free(&last);
    EXPECT(releases, 1);
}

Test(local, expiry_frees_memory_with_nobody_looking)
{
    put_payload(16, &(ramie_write_options){.lifetime = BRIEF});
    for (ramie_time deadline = SOON; !releases; ramie_sleep(BRIEF))
        EXPECT(ramie_now() < deadline, true);
}

Test(local, freeing_the_space_frees_all_that_it_held)
{
    for (int i = 0; i < 3; i++)
        put_payload(16, NULL);
    ramie_lease lease;
    OK(TAKE("in", RAMIE_ANY));
    OK(ramie_space_lease(space, RAMIE_TUPLE("in", RAMIE_ANY), LONG, &lease, SOON));
    OK(ramie_stop(SOON));
    conformance_close();
    EXPECT(releases, 3);
}

Test(local, terms_do_not_keep_the_runtime_from_stopping_and_go_on_after_it)
{
    ramie_lease lease;
    OK(ramie_space_write_with(space, RAMIE_TUPLE("job", 1),
                              &(ramie_write_options){.lifetime = LONG}, SOON));
    OK(ramie_space_lease(space, RAMIE_TUPLE("job", 1), 4 * BRIEF, &lease, SOON));
    OK(ramie_stop(SOON));
    OK(ramie_start(NULL));
    EXPECT((intptr_t)take_numbered("job"), 1);
}

Test(local, a_result_is_stored_in_a_space_that_is_full_and_closed)
{
    conformance_close();
    space = conformance_space(&(ramie_space_options){.max_tuples = 1});
    PUT("job", 1);
    ramie_lease lease;
    OK(ramie_space_lease(space, RAMIE_TUPLE("job", 1), LONG, &lease, SOON));
    EXPECT(ramie_space_write(space, RAMIE_TUPLE("job", 2), RAMIE_NOWAIT), -ETIMEDOUT);
    ramie_space_close(space);
    OK(ramie_space_acknowledge_with(space, lease.id, RAMIE_TUPLE("done", 1)));
    EXPECT(take_number("done"), 1);
}

Test(local, a_wildcard_finds_all_when_one_lane_among_many_ids_is_long)
{
    enum {
        IDS = 20000,
        ALL = 3 * IDS
    };
    ramie_space *ids;
    cr_assert_eq(ramie_space_new(&ids), 0);
    /* The long lane is seldom in the sample, so the first index is too small. */
    for (int64_t id = 0; id < ALL; id++)
        cr_assert_eq(ramie_space_write(ids, RAMIE_TUPLE(id < IDS ? id : -1, id), RAMIE_NOWAIT), 0);
    for (int64_t id = ALL, head; id--;) {
        cr_assert_eq(ramie_space_take(ids, RAMIE_TUPLE(&head, id), RAMIE_NOWAIT), 0);
        cr_assert_eq(head, id < IDS ? id : -1);
    }
    cr_assert_eq(ramie_space_count(ids, RAMIE_TUPLE(RAMIE_ANY, RAMIE_ANY)), 0);
    ramie_space_free(ids);
}

Test(local, first_fields_take_turns_under_a_wildcard)
{
    for (int i = 0; i < 6; i++)
        PUT(i < 3 ? "a" : "b", i);
    static const int order[] = {0, 3, 1, 4, 2, 5};
    for (int i = 0; i < 6; i++) {
        int64_t number;
        OK(TAKE(RAMIE_ANY, &number));
        EXPECT(number, order[i]);
    }
}

static bool count_call(const ramie_value *, void *calls)
{
    ++*(long *)calls;
    return true;
}

/* A predicate before the key is called for each tuple that a search examines. */
static void expect_no_scan(size_t width, size_t key, bool fixes_head, int heads)
{
    enum {
        TUPLES = 2000
    };
    ramie_value fields[60];
    long calls = 0;
    ramie_predicate counting = {count_call, &calls};
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < TUPLES; i++) {
            int id = pass ? TUPLES - 1 - i : i;
            for (size_t at = 0; at < width; at++)
                fields[at] = pass ? RAMIE_ANY : ramie_nil();
            fields[0] = pass && !fixes_head ? RAMIE_ANY : ramie_integer(id % heads);
            fields[1] = pass ? ramie_where(&counting) : ramie_nil();
            fields[key] = ramie_integer(id);
            OK((pass ? ramie_space_take : ramie_space_write)(space, ramie_list(fields, width),
                                                             RAMIE_NOWAIT));
        }
    }
    cr_assert_lt(calls, 20 * TUPLES);
}

Test(local, a_fixed_field_is_found_without_a_scan)
{
    expect_no_scan(3, 2, true, 1);
    expect_no_scan(4, 3, false, 1);
    expect_no_scan(5, 2, false, 50);
    expect_no_scan(6, 2, false, 2000);
    expect_no_scan(60, 57, true, 1);
}

Test(local, totals_survive_first_fields_that_come_and_go)
{
    for (int i = 0; i < 3000; i++) {
        PUT(i, 0);
        OK(TAKE(i, 0));
    }
    EXPECT(stats_of(RAMIE_ANY).writes, 3000);
    EXPECT(stats_of(RAMIE_ANY).takes, 3000);
    cr_assert_lt(stats_of(ramie_any(RAMIE_KIND_INTEGER)).writes, 1000);
}

/* ---- Cases ---- */

static void *select_number(void *cases)
{
    return (void *)(intptr_t)ramie_select(cases, 3, SOON);
}

Test(local, select_takes_from_exactly_one_case_and_keeps_its_own_patterns)
{
    int64_t numbers[3] = {};
    ramie_case cases[3];
    for (int i = 0; i < 3; i++) {
        char head[] = {(char)('a' + i / 2), 0};
        cases[i] =
            (i == 2 ? ramie_case_read : ramie_case_take)(space, RAMIE_TUPLE(head, &numbers[i]));
    }
    EXPECT(ramie_select(cases, 3, ramie_after(BRIEF)), -ETIMEDOUT);
    ramie_fiber *selector = spawn_waiter(select_number, cases);
    PUT("a", 1);
    PUT("a", 2);
    int64_t index = join_number(selector);
    cr_assert(index <= 1 && !cases[index].result && numbers[index] == 1 && !numbers[1 - index]);
    EXPECT(take_number("a"), 2);
    PUT("b", 3);
    EXPECT(ramie_select(cases, 3, SOON), 2);
    EXPECT(numbers[2], 3);
    EXPECT(take_number("b"), 3);
    conformance_close();
    EXPECT(cases[ramie_select(cases, 3, SOON)].result, -EPIPE);
    for (int i = 0; i < 3; i++)
        ramie_case_free(&cases[i]);
}

Test(local, a_case_that_could_not_be_made_is_ready_with_the_error)
{
    ramie_case refused = ramie_case_take(space, ramie_nil());
    OK(ramie_select(&refused, 1, SOON));
    EXPECT(refused.result, -EINVAL);
    ramie_case_free(&refused);
}

Test(local, a_task_awaits_a_tuple)
{
    int64_t number = 0;
    ramie_future_slot slot;
    ramie_task *task;
    OK(ramie_task_spawn(
        &task, ramie_future_case(&slot, ramie_case_take(space, RAMIE_MAP("id", &number)))));
    int result = 1;
    EXPECT(ramie_task_join(task, &result, ramie_after(BRIEF)), -ETIMEDOUT);
    OK(ramie_space_write(space, RAMIE_MAP("id", 8), SOON));
    OK(ramie_task_join(task, &result, SOON));
    cr_assert(!result && number == 8);
}

Test(local, finished_terms_are_freed_whatever_their_ids)
{
    ramie_space *alone = conformance_space(NULL);
    ramie_id id = 0;
    for (int i = 0; i < 2000; i++) {
        /* A tuple that expires at once uses up an id, and makes no term. */
        ramie_write_options options = {.id = &id, .lifetime = id % 2 ? -1 : 0};
        OK(ramie_space_write_with(alone, RAMIE_TUPLE(i), &options, RAMIE_NOWAIT));
        (void)ramie_space_take(alone, RAMIE_TUPLE(i), RAMIE_NOWAIT);
    }
    OK(ramie_stop(RAMIE_FOREVER));
    int unfreed = 0;
    for (ramie_term *term = ramie_engine_of(alone)->keeper.news; term; term = term->next_news)
        unfreed++;
    cr_assert_lt(unfreed, 500);
    ramie_space_free(alone);
}

Test(local, an_index_of_many_tuples_finds_each)
{
    const int64_t count = 200000;
    int64_t wrong = 0, twice;
    for (int64_t id = 0; id < count; id++)
        wrong += ramie_space_write(space, RAMIE_TUPLE("result", id, 2 * id), RAMIE_NOWAIT) != 0;
    for (int64_t i = 0; i < count; i++) {
        int64_t id = i * 7919 % count;
        wrong += ramie_space_take(space, RAMIE_TUPLE("result", id, &twice), RAMIE_NOWAIT) ||
                 twice != 2 * id;
    }
    cr_assert_eq(wrong, 0);
    cr_assert_eq(ramie_space_count(space, RAMIE_ANY), 0);
}
