/* Writing and finding, without waiting. */
#include "space/conformance.h"

TestSuite(finding, .init = conformance_open, .fini = conformance_close);

Test(finding, take_removes_and_read_leaves)
{
    PUT("job", 7, 2.5);
    int64_t id = 0;
    double weight = 0;
    OK(READ("job", &id, &weight));
    cr_assert(id == 7 && weight == 2.5);
    OK(TAKE("job", 7, RAMIE_ANY));
    EXPECT(READ("job", 7, RAMIE_ANY), -ETIMEDOUT);
    EXPECT(TAKE("job", 7, RAMIE_ANY), -ETIMEDOUT);
}

Test(finding, lengths_and_kinds_must_agree)
{
    PUT("job", 1);
    EXPECT(TAKE("job"), -ETIMEDOUT);
    EXPECT(TAKE("job", 1, RAMIE_ANY), -ETIMEDOUT);
    EXPECT(TAKE(ramie_symbol("job"), 1), -ETIMEDOUT);
    EXPECT(TAKE(ramie_bytes("job", 3), 1), -ETIMEDOUT);
    EXPECT(TAKE("job", ramie_boolean(true)), -ETIMEDOUT);
    OK(TAKE("job", 1.0));
}

Test(finding, equal_numbers_are_one_first_field)
{
    PUT(1, "first");
    PUT(1.0, "second");
    OK(TAKE(1.0, "first"));
    OK(TAKE(1, "second"));
}

Test(finding, every_kind_comes_back_as_written)
{
    ramie_fields fields =
        RAMIE_TUPLE(ramie_nil(), ramie_boolean(false), INT64_MIN, -0.5, "", ramie_symbol("s"),
                    ramie_bytes("\0\xff\r\n", 4), ramie_blob("opaque", 6), ramie_list(NULL, 0),
                    RAMIE_TUPLE(1, RAMIE_MAP("k", RAMIE_TUPLE("deep"), 2, ramie_nil())));
    OK(ramie_space_write(space, fields, SOON));
    ramie_tuple *tuple;
    OK(ramie_space_take_tuple(space, fields, &tuple, RAMIE_NOWAIT));
    for (size_t i = 0; i < fields.size; i++)
        EXPECT(ramie_tuple_field(tuple, i)->kind, fields.as.items[i].kind);
    EXPECT(ramie_tuple_match(tuple, fields), 1);
    ramie_tuple_free(tuple);
}

Test(finding, slots_change_only_on_success_and_outlast_the_space)
{
    PUT("file", 4, "name", ramie_bytes("a\0b", 3));
    int64_t id = -1;
    ramie_buffer name = {}, body = {};
    ramie_tuple *whole = NULL;
    EXPECT(TAKE("file", &id, ramie_into_string(&name), 0, ramie_into_tuple(&whole)), -ETIMEDOUT);
    cr_assert(id == -1 && !name.data && !whole);
    OK(TAKE("file", &id, ramie_into_string(&name), ramie_into_bytes(&body),
            ramie_into_tuple(&whole)));
    conformance_close();
    EXPECT(ramie_tuple_field(whole, 1)->as.integer, 4);
    ramie_tuple_free(whole);
    cr_assert_str_eq(name.data, "name");
    cr_assert(id == 4 && body.size == 3 && !memcmp(body.data, "a\0b", 3));
    ramie_buffer_free(&name);
    ramie_buffer_free(&body);
}

Test(finding, types_and_ranges_pass_over_other_tuples)
{
    PUT("v", "text");
    PUT("v", 10);
    PUT("v", 2.5);
    EXPECT(COUNT("v", RAMIE_RANGE(0, 10)), 2);
    OK(TAKE("v", RAMIE_RANGE_BELOW(0, 10)));
    EXPECT(TAKE("v", ramie_any(RAMIE_KIND_DOUBLE)), -ETIMEDOUT);
    EXPECT(take_number("v"), 10);
    OK(TAKE("v", RAMIE_RANGE("a", ramie_nil())));
}

Test(finding, the_oldest_match_comes_first)
{
    for (int i = 0; i < 300; i++)
        PUT("job", i % 3, i);
    int64_t number;
    for (int i = 1; i < 300; i += 3) {
        OK(TAKE("job", 1, &number));
        EXPECT(number, i);
    }
    for (int i = 0; i < 300; i += i % 3 ? 1 : 2) {
        OK(TAKE("job", RAMIE_ANY, &number));
        EXPECT(number, i);
    }
}

Test(finding, any_field_may_be_the_key)
{
    for (int i = 0; i < 200; i++)
        PUT(i % 40, i, -i);
    int64_t head, number;
    for (int i = 199; i >= 100; i--) {
        OK(i % 2 ? TAKE(&head, i, RAMIE_ANY) : TAKE(&head, RAMIE_ANY, -i));
        EXPECT(head, i % 40);
    }
    int64_t last[40] = {};
    for (int i = 0; i < 100; i++) {
        OK(TAKE(&head, &number, RAMIE_ANY));
        EXPECT(number, head + 40 * last[head]++);
    }
    EXPECT(ramie_space_count(space, RAMIE_ANY), 0);
}

Test(finding, maps_need_the_same_keys_in_any_order)
{
    for (int id = 3; id > 0; id--)
        OK(ramie_space_write(space, RAMIE_MAP("name", "job", "id", id), SOON));
    int64_t id;
    EXPECT(ramie_space_take(space, RAMIE_MAP("id", &id), RAMIE_NOWAIT), -ETIMEDOUT);
    EXPECT(ramie_space_take(space, RAMIE_MAP("id", &id, "nom", "job"), RAMIE_NOWAIT), -ETIMEDOUT);
    EXPECT(TAKE(RAMIE_ANY, RAMIE_ANY), -ETIMEDOUT);
    ramie_tuple *tuple;
    OK(ramie_space_take_tuple(space, RAMIE_MAP("id", &id, "name", "job"), &tuple, RAMIE_NOWAIT));
    EXPECT(id, 3);
    cr_assert_str_eq(ramie_tuple_fields(tuple).as.items[0].as.text, "name");
    ramie_tuple_free(tuple);
    OK(ramie_space_take(space, RAMIE_MAP("name", RAMIE_ANY, "id", 1), RAMIE_NOWAIT));
}

Test(finding, the_empty_list_is_the_empty_map)
{
    OK(ramie_space_write(space, ramie_list(NULL, 0), SOON));
    OK(ramie_space_take(space, ramie_map(NULL, 0), RAMIE_NOWAIT));
    EXPECT(ramie_space_take(space, ramie_list(NULL, 0), RAMIE_NOWAIT), -ETIMEDOUT);
}

Test(finding, read_all_lists_the_matches_oldest_first)
{
    for (int i = 0; i < 100; i++)
        PUT("job", i % 2, i);
    PUT("other");
    ramie_tuple **tuples;
    EXPECT(ramie_space_read_all(space, RAMIE_TUPLE("job", 1, RAMIE_ANY), &tuples), 50);
    for (int i = 0; i < 50; i++)
        EXPECT(ramie_tuple_field(tuples[i], 2)->as.integer, 2 * i + 1);
    ramie_tuples_free(tuples, 50);
    EXPECT(ramie_space_read_all(space, RAMIE_TUPLE("none"), &tuples), 0);
    ramie_tuples_free(tuples, 0);
    EXPECT(COUNT(RAMIE_ANY, 0, RAMIE_ANY), 50);
    EXPECT(ramie_space_count(space, RAMIE_ANY), 101);
}

Test(finding, batches_keep_their_order)
{
    ramie_fields batch[] = {RAMIE_TUPLE("n", 0), RAMIE_TUPLE("n", 1), RAMIE_TUPLE("n", 2),
                            RAMIE_TUPLE("n", RAMIE_ANY)};
    EXPECT(ramie_space_write_many(space, batch, 4, SOON), -EINVAL);
    EXPECT(ramie_space_write_many(space, batch, 3, SOON), 3);
    ramie_tuple *tuples[4];
    ramie_buffer untouched = {};
    ramie_fields pattern = RAMIE_TUPLE(ramie_into_string(&untouched), RAMIE_ANY);
    EXPECT(ramie_space_take_many(space, batch[3], tuples, 2, SOON), 2);
    EXPECT(ramie_space_take_many(space, pattern, tuples + 2, 2, SOON), 1);
    EXPECT(ramie_space_take_many(space, pattern, tuples, 2, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_null(untouched.data);
    for (int i = 0; i < 3; i++) {
        EXPECT(ramie_tuple_field(tuples[i], 1)->as.integer, i);
        ramie_tuple_free(tuples[i]);
    }
}

Test(finding, an_attachment_travels_and_is_not_matched)
{
    ramie_write_options options = {.attachment = "\4\b[\0", .attachment_size = 4};
    OK(ramie_space_write_with(space, RAMIE_TUPLE("a"), &options, SOON));
    ramie_tuple *tuple;
    OK(TAKE("a", ramie_into_tuple(&tuple)));
    cr_assert(ramie_value_matches(ramie_tuple_attachment(tuple), ramie_bytes("\4\b[\0", 4)));
    ramie_tuple_free(tuple);
}

Test(finding, bad_input_is_refused_and_stores_nothing)
{
    int64_t slot;
    const char *nothing = NULL;
    ramie_fields bad[] = {RAMIE_TUPLE("a", &slot),
                          RAMIE_TUPLE(nothing),
                          RAMIE_TUPLE("a", UINT64_MAX),
                          RAMIE_MAP(1, 2),
                          RAMIE_MAP("k", 1, "k", 2),
                          ramie_integer(1),
                          RAMIE_ANY};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        EXPECT(ramie_space_write(space, bad[i], SOON), -EINVAL);
    EXPECT(ramie_space_take(space, bad[1], SOON), -EINVAL);
    EXPECT(ramie_space_count(space, RAMIE_ANY), 0);
}

Test(finding, statistics_are_by_first_field)
{
    for (int i = 0; i < 5; i++)
        PUT("job", i);
    PUT("other", 0);
    ramie_lease lease;
    EXPECT(take_number("job"), 0);
    OK(ramie_space_lease(space, RAMIE_TUPLE("job", 3), LONG, &lease, SOON));
    ramie_head_stats jobs = stats_of(ramie_string("job"));
    EXPECT(jobs.tuples, 3);
    EXPECT(jobs.leases, 1);
    EXPECT(jobs.writes, 5);
    EXPECT(jobs.takes, 1);
    EXPECT(stats_of(RAMIE_ANY).writes, 6);
}
