/* Values, tuples and matching, apart from any space. */
#include "space/conformance.h"

#include <math.h>
#include <stdlib.h>

static bool equal(ramie_value first, ramie_value second)
{
    bool same = ramie_value_matches(first, second);
    EXPECT(ramie_value_matches(second, first), same);
    if (same)
        EXPECT(ramie_value_hash(first, 7), ramie_value_hash(second, 7));
    return same;
}

#define EQUAL(first, second) equal(RAMIE_VALUE(first), RAMIE_VALUE(second))
#define MATCHES(value, pattern) ramie_value_matches(RAMIE_VALUE(value), RAMIE_VALUE(pattern))

Test(values, numbers_are_equal_by_exact_value)
{
    cr_assert(EQUAL(1, 1.0) && EQUAL(0.0, -0.0) && EQUAL(0, -0.0) && EQUAL(INFINITY, INFINITY));
    cr_assert(EQUAL(INT64_MIN, -0x1p63) && EQUAL(INT64_C(1) << 53, 0x1p53));
    cr_assert_not(EQUAL((INT64_C(1) << 53) + 1, 0x1p53));
    cr_assert_not(EQUAL(INT64_MAX, 0x1p63));
    cr_assert_not(EQUAL(NAN, NAN));
    cr_assert_not(EQUAL(1, 1.5));
}

Test(values, no_other_two_kinds_are_equal)
{
    ramie_value empties[] = {ramie_nil(),          ramie_boolean(false), ramie_integer(0),
                             ramie_pointer(NULL),  ramie_string(""),     ramie_symbol(""),
                             ramie_bytes(NULL, 0), ramie_blob(NULL, 0),  ramie_list(NULL, 0),
                             ramie_map(NULL, 0)};
    for (size_t i = 0; i < 10; i++) {
        for (size_t j = 0; j < 10; j++)
            EXPECT(equal(empties[i], empties[j]), i == j);
    }
}

Test(values, every_byte_of_a_text_counts_and_is_copied)
{
    char text[40], other[40];
    for (size_t size = 1; size < sizeof text; size++) {
        for (size_t at = 0; at < size; at++)
            text[at] = other[at] = (char)(size + at);
        ramie_tuple *copy;
        OK(ramie_tuple_new(&copy, RAMIE_TUPLE(ramie_bytes(text, size))));
        EXPECT(memcmp(ramie_tuple_field(copy, 0)->as.text, text, size), 0);
        EXPECT(ramie_tuple_field(copy, 0)->as.text[size], 0);
        ramie_tuple_free(copy);
        for (size_t at = 0; at < size; other[at++]--) {
            other[at]++;
            EXPECT(equal(ramie_bytes(text, size), ramie_bytes(other, size)), false);
        }
    }
}

Test(values, maps_ignore_order_and_their_keys_are_strict)
{
    cr_assert(equal(RAMIE_MAP("a", 1, 2, "b"), RAMIE_MAP(2, "b", "a", 1.0)));
    cr_assert_not(equal(RAMIE_MAP(1, "a"), RAMIE_MAP(1.0, "a")));
    cr_assert_not(equal(RAMIE_MAP("a", 1, "b", 2), RAMIE_MAP("a", 2, "b", 1)));
    cr_assert_not(equal(RAMIE_TUPLE(1, 2), RAMIE_TUPLE(2, 1)));
    cr_assert_null(ramie_map_find(RAMIE_MAP("a", 1), ramie_symbol("a")));
}

Test(values, large_maps_behave_as_small_ones)
{
    enum {
        PAIRS = 20000
    };
    static ramie_value forward[2 * PAIRS], backward[2 * PAIRS];
    for (int i = 0; i < 2 * PAIRS; i++)
        forward[i] = backward[(2 * PAIRS - 1 - i) ^ 1] = ramie_integer(i);
    cr_assert(equal(ramie_map(forward, PAIRS), ramie_map(backward, PAIRS)));
    OK(ramie_fields_check(RAMIE_TUPLE(ramie_map(forward, PAIRS))));
    forward[0] = forward[PAIRS];
    EXPECT(ramie_fields_check(RAMIE_TUPLE(ramie_map(forward, PAIRS))), -EINVAL);
}

Test(values, ranges_compare_numbers_and_texts)
{
    cr_assert(MATCHES(2.5, RAMIE_RANGE(1, 5)) && MATCHES(5, RAMIE_RANGE(1, 5.0)));
    cr_assert(MATCHES("mm", RAMIE_RANGE("a", "z")) && MATCHES(-1e300, RAMIE_RANGE(ramie_nil(), 0)));
    cr_assert_not(MATCHES(5, RAMIE_RANGE_BELOW(1, 5)));
    cr_assert_not(MATCHES("za", RAMIE_RANGE("a", "z")));
    cr_assert_not(MATCHES(ramie_symbol("m"), RAMIE_RANGE("a", "z")));
    cr_assert_not(MATCHES(NAN, RAMIE_RANGE(-INFINITY, INFINITY)));
    cr_assert_not(MATCHES(INT64_MAX, RAMIE_RANGE(0x1p63, ramie_nil())));
    EXPECT(ramie_pattern_check(RAMIE_TUPLE(RAMIE_RANGE(1, "z"))), -EINVAL);
    EXPECT(ramie_pattern_check(RAMIE_TUPLE(RAMIE_RANGE(ramie_nil(), ramie_nil()))), -EINVAL);
}

Test(values, wildcards_and_slots_work_at_any_depth)
{
    ramie_tuple *tuple;
    OK(ramie_tuple_new(&tuple,
                       RAMIE_TUPLE("job", RAMIE_MAP("size", RAMIE_TUPLE(3, 4), "to", "x"))));
    int64_t width = 0;
    ramie_buffer to = {};
    EXPECT(
        ramie_tuple_match(tuple, RAMIE_TUPLE(RAMIE_ANY, RAMIE_MAP("to", ramie_into_string(&to),
                                                                  "size", RAMIE_TUPLE(&width, 5)))),
        0);
    cr_assert(!width && !to.data);
    EXPECT(
        ramie_tuple_match(tuple, RAMIE_TUPLE(RAMIE_ANY, RAMIE_MAP("to", ramie_into_string(&to),
                                                                  "size", RAMIE_TUPLE(&width, 4)))),
        1);
    ramie_tuple_free(tuple);
    cr_assert(width == 3 && !strcmp(to.data, "x"));
    ramie_buffer_free(&to);
    EXPECT(ramie_pattern_check(RAMIE_TUPLE(RAMIE_MAP(RAMIE_ANY, 1))), -EINVAL);
    EXPECT(ramie_pattern_check(RAMIE_TUPLE(ramie_into_tuple(&tuple), 1)), -EINVAL);
    EXPECT(ramie_pattern_check(RAMIE_TUPLE((int64_t *)NULL)), -EINVAL);
}

Test(values, limits_are_refused_quickly)
{
    static ramie_value nest[RAMIE_MAX_DEPTH + 1], wide[RAMIE_MAX_FIELDS + 1];
    for (int i = 1; i <= RAMIE_MAX_DEPTH; i++)
        nest[i] = ramie_list(&nest[i - 1], 1);
    OK(ramie_fields_check(nest[RAMIE_MAX_DEPTH]));
    EXPECT(ramie_fields_check(RAMIE_TUPLE(nest[RAMIE_MAX_DEPTH])), -E2BIG);
    nest[0] = ramie_list(nest, 1);
    EXPECT(ramie_fields_check(nest[0]), -E2BIG);
    OK(ramie_fields_check(ramie_list(wide, RAMIE_MAX_FIELDS)));
    EXPECT(ramie_fields_check(ramie_list(wide, RAMIE_MAX_FIELDS + 1)), -E2BIG);
    EXPECT(ramie_fields_check(RAMIE_TUPLE(ramie_bytes("", (size_t)RAMIE_MAX_BYTES + 1))), -E2BIG);
    EXPECT(ramie_fields_check(RAMIE_TUPLE(ramie_list(wide, RAMIE_MAX_VALUES))), -E2BIG);
    EXPECT(ramie_fields_check(RAMIE_MAP("key")), -EINVAL);
}

Test(values, each_argument_is_evaluated_once)
{
    int calls = 0;
    const char *text = "abc";
    ramie_fields fields = RAMIE_TUPLE(calls++, text++);
    cr_assert(calls == 1 && *text == 'b' && equal(fields, RAMIE_TUPLE(0, "abc")));
}
