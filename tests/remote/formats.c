/* Tuples and patterns as JSON and packed. */
#include "remote/formats.h"

#include <criterion/criterion.h>
#include <stdlib.h>

static ramie_arena arena;
static ramie_output output;
static ramie_problem problem;

static void clean_up(void)
{
    ramie_arena_free(&arena);
    ramie_output_free(&output);
}

TestSuite(formats, .fini = clean_up);

static int parse_tuple(const char *text, ramie_fields *tuple)
{
    ramie_value attachment;
    return ramie_json_parse_tuple(text, strlen(text), &arena, tuple, &attachment, &problem);
}

static void expect_both_ways(ramie_fields fields, const char *text)
{
    ramie_fields parsed;
    output.size = 0;
    cr_assert_eq(ramie_json_print(&output, fields), 0);
    ramie_output_byte(&output, 0);
    cr_assert_str_eq(output.data, text);
    cr_assert_eq(parse_tuple(text, &parsed), 0, "%s: %s", text, problem.text);
    cr_assert(identical(parsed, fields), "%s", text);
}

Test(formats, json_has_a_form_for_each_kind)
{
    expect_both_ways(RAMIE_TUPLE("job", INT64_MIN, INT64_MAX, ramie_nil(), ramie_boolean(true)),
                     "[\"job\",-9223372036854775808,9223372036854775807,null,true]");
    expect_both_ways(RAMIE_TUPLE(1.0, 0.1, -0.0, 1e300, -INFINITY),
                     "[1.0,0.1,-0.0,1e+300,{\"$double\":\"-inf\"}]");
    expect_both_ways(RAMIE_TUPLE(ramie_text(RAMIE_KIND_STRING, "é\"\\\n\0", 6), "\xff"),
                     "[\"é\\\"\\\\\\n\\u0000\",{\"$string\":{\"$bytes\":\"/w==\"}}]");
    expect_both_ways(RAMIE_TUPLE(ramie_symbol("a"), ramie_bytes("hi", 2), ramie_blob("", 0)),
                     "[{\"$symbol\":\"a\"},{\"$bytes\":\"aGk=\"},{\"$blob\":\"\"}]");
    expect_both_ways(RAMIE_TUPLE(RAMIE_MAP(ramie_symbol("a"), 1), RAMIE_MAP(1, 2)),
                     "[{\"$symbols\":{\"a\":1}},{\"$map\":[[1,2]]}]");
    expect_both_ways(RAMIE_MAP("$ref", "x"), "{\"$ref\":\"x\"}");
    expect_both_ways(RAMIE_MAP("$bytes", "x"), "{\"$map\":[[\"$bytes\",\"x\"]]}");
}

static bool matches(const char *text, ramie_fields tuple)
{
    ramie_fields pattern;
    cr_assert_eq(ramie_json_parse_pattern(text, strlen(text), &arena, &pattern, &problem), 0,
                 "%s: %s", text, problem.text);
    ramie_fields unpacked;
    output.size = 0;
    cr_assert_eq(ramie_pack(&output, pattern, NULL, 0), 0);
    cr_assert_eq(ramie_unpack(output.data, output.size, &arena, &unpacked, NULL), 0);
    cr_assert(identical(unpacked, pattern));
    return ramie_value_matches(tuple, pattern);
}

Test(formats, json_patterns)
{
    cr_assert(matches("null", RAMIE_TUPLE(1, 2)));
    cr_assert(matches("\xef\xbb\xbf[1]", RAMIE_TUPLE(1)));
    cr_assert(matches(" [null, {\"a\": null}]\r\n", RAMIE_TUPLE(1, RAMIE_MAP("a", 2))));
    cr_assert(matches("[{\"$type\":\"nil\"}]", RAMIE_TUPLE(ramie_nil())));
    cr_assert_not(matches("[{\"$type\":\"nil\"}]", RAMIE_TUPLE(1)));
    cr_assert(matches("[{\"$type\":[\"string\",\"number\"]}]", RAMIE_TUPLE(2.5)));
    cr_assert(matches("[{\"$range\":[1,5]}]", RAMIE_TUPLE(5)));
    cr_assert_not(matches("[{\"$below\":[1,5]}]", RAMIE_TUPLE(5)));
    cr_assert(matches("[{\"$range\":[\"m\",null]}]", RAMIE_TUPLE("z")));
    cr_assert(matches("[{\"$map\":[[null,null]]}]", RAMIE_TUPLE(RAMIE_MAP(ramie_nil(), 1))));
}

Test(formats, bad_json_is_refused_with_its_cause)
{
    static const char *const cases[][2] = {
        {"", "bad JSON"},
        {"[1,", "bad JSON"},
        {"[1] [2]", "bad JSON"},
        {"[\"\xff\"]", "UTF-8"},
        {"[9223372036854775808]", "64-bit"},
        {"[1e999]", "a double"},
        {"7", "array or an object"},
        {"{\"a\":1,\"a\":2}", "no key twice"},
        {"[{\"$range\":[1,2]}]", "$range"},
        {"[{\"$bytes\":\"!\"}]", "base64"},
        {"[{\"$map\":[1]}]", "pairs"},
        {"[{\"$type\":\"cat\"}]", "integer"},
    };
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++) {
        ramie_fields tuple;
        cr_assert_eq(parse_tuple(cases[i][0], &tuple), -EINVAL, "%s", cases[i][0]);
        cr_assert(strstr(problem.text, cases[i][1]), "%s: %s", cases[i][0], problem.text);
    }
}

Test(formats, nesting_is_limited)
{
    static const size_t depths[] = {RAMIE_MAX_DEPTH + 2, 500, 100000};
    for (size_t i = 0; i < RAMIE_COUNT_OF(depths); i++) {
        char *text = ramie_arena_alloc(&arena, 2 * depths[i] + 2);
        memset(text, '[', depths[i]);
        memset(text + depths[i], ']', depths[i]);
        text[2 * depths[i]] = 0;
        ramie_fields fields;
        cr_assert_eq(parse_tuple(text, &fields), -E2BIG);

        text[0] = RAMIE_PACKED_MARK;
        for (size_t level = 0; level < depths[i]; level++) {
            text[1 + 2 * level] = 9;
            text[2 + 2 * level] = 1;
        }
        text[2 * depths[i] + 1] = 0;
        ramie_tuple *tuple;
        cr_assert_eq(ramie_unpack_tuple(text, 2 * depths[i] + 2, &tuple), -E2BIG);
    }
}

Test(formats, packed_bytes_are_as_documented)
{
    static const unsigned char bytes[] = {1, 9, 5, 5,    1,    'a', 3, 0xd7, 4, 4,   0, 0, 0,
                                          0, 0, 0, 0xf8, 0x3f, 10,  1, 6,    1, 'k', 2, 0, 'x'};
    ramie_fields fields =
        RAMIE_TUPLE("a", -300, 1.5, RAMIE_MAP(ramie_symbol("k"), ramie_boolean(true)), ramie_nil());
    cr_assert_eq(ramie_pack(&output, fields, "x", 1), 0);
    cr_assert_eq(output.size, sizeof bytes);
    cr_assert_arr_eq(output.data, bytes, sizeof bytes);
    for (size_t size = 0; size < sizeof bytes - 1; size++)
        cr_assert_eq(ramie_unpack(bytes, size, &arena, &fields, NULL), -EBADMSG);
    cr_assert_eq(ramie_unpack("\x01\x09\xff\xff\xff\xff\x0f", 7, &arena, &fields, NULL), -EBADMSG);
    cr_assert_eq(ramie_pack(&output, RAMIE_TUPLE(ramie_pointer(&arena)), NULL, 0), -ENOTSUP);
    cr_assert_eq(output.size, sizeof bytes);
}

static unsigned short seed[3] = {7};

static size_t below(size_t bound)
{
    return (size_t)nrand48(seed) % bound;
}

static ramie_value random_text(ramie_kind kind)
{
    static const char *const pieces[] = {
        "a", "$map", "$tuple", "\"", "\\",           "\n",
        "é", "\xc3", "\x01",   "😀", "\xed\xa0\x80", "a long run of plain text"};
    char *text = ramie_arena_alloc(&arena, 128), *end = text;
    for (size_t count = below(4); count > 0; count--)
        end = stpcpy(end, pieces[below(RAMIE_COUNT_OF(pieces))]);
    return ramie_text(kind, text, (size_t)(end - text) + (end > text && below(9) == 0));
}

static ramie_value random_value(ramie_kind kind, unsigned depth)
{
    uint64_t bits = (uint64_t)jrand48(seed) << 32 ^ (uint32_t)jrand48(seed);
    if (kind == RAMIE_KIND_NIL)
        return ramie_nil();
    if (kind == RAMIE_KIND_BOOLEAN)
        return ramie_boolean(bits & 1);
    if (kind == RAMIE_KIND_INTEGER || kind == RAMIE_KIND_POINTER)
        return ramie_integer((int64_t)bits >> below(64));
    if (kind == RAMIE_KIND_DOUBLE)
        return below(2) ? (ramie_value){.kind = kind, .as.integer = (int64_t)bits}
                        : ramie_double((double)((int64_t)bits >> below(64)));
    if (kind <= RAMIE_KIND_BLOB)
        return random_text(kind);
    size_t size = depth > 3 ? 0 : below(4), count = size << (kind == RAMIE_KIND_MAP);
    ramie_value *items = ramie_arena_alloc(&arena, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        bool text_key = kind == RAMIE_KIND_MAP && i % 2 == 0 && below(4);
        items[i] = text_key ? random_text(RAMIE_KIND_STRING + (bits & 1))
                            : random_value(below(RAMIE_KIND_MAP + 1), depth + 1);
    }
    return ramie_value_make(kind, 0, size, items);
}

Test(formats, random_tuples_survive_both_forms)
{
    for (int made = 0; made < 5000; ramie_arena_reset(&arena)) {
        ramie_tuple *tuple;
        ramie_value attachment = random_text(RAMIE_KIND_BYTES);
        if (ramie_tuple_new_with(&tuple, random_value(RAMIE_KIND_LIST + below(2), 0),
                                 attachment.as.text, attachment.size) < 0)
            continue;
        if (!survives_both_forms(tuple))
            cr_assert_fail("tuple %d changed", made);
        ramie_tuple_free(tuple);
        made++;
    }
}
