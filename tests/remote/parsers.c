/* URLs, networks, tokens, seconds and RESP requests. */
#include "remote/guard.h"
#include "remote/number.h"
#include "remote/resp_request.h"
#include "remote/scheme.h"

#include <criterion/criterion.h>

Test(url, has_its_parts)
{
    ramie_url url;
    char text[RAMIE_URL_TEXT];
    cr_assert_eq(ramie_url_parse(&url, "REDIS://me:p%2Fa@ss@[::1]:63/2?x=1&space=a%20b", NULL), 0);
    cr_assert_str_eq(url.user, "me");
    cr_assert_str_eq(url.password, "p/a@ss");
    cr_assert_str_eq(ramie_url_address(&url, text), "[::1]:63");
    cr_assert_str_eq(ramie_url_text(&url, text), "redis://[::1]:63/2");
    cr_assert_eq(ramie_url_parameter(&url, "space", text, sizeof text), 1);
    cr_assert_str_eq(text, "a b");
    cr_assert_eq(ramie_url_parameter(&url, "spa", text, sizeof text), 0);
}

Test(url, defaults_to_loopback_and_its_port)
{
    static const char *const cases[][2] = {{"ramie://", "localhost:7647"},
                                           {"ramie://:80/", "localhost:80"},
                                           {"ramie://*:0", "*:0"},
                                           {"unix:///a/b%3F", "unix:/a/b?"},
                                           {"unix:a.sock", "unix:a.sock"}};
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++) {
        ramie_url url;
        const ramie_scheme *scheme;
        char text[RAMIE_URL_TEXT];
        cr_assert_eq(ramie_scheme_find(cases[i][0], &url, &scheme, NULL), 0);
        cr_assert_str_eq(ramie_url_address(&url, text), cases[i][1]);
    }
}

Test(url, a_bad_one_is_refused_and_not_quoted)
{
    static const char *const cases[] = {"",
                                        "localhost:80",
                                        "ramie://a:65536",
                                        "ramie://a:",
                                        "ramie://::1:80",
                                        "ramie://[::1",
                                        "ramie://a:1\n",
                                        "unix://",
                                        "redis://u:secret/x@a",
                                        "redis://u:secret%@a"};
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++) {
        ramie_url url;
        ramie_problem problem = {""};
        cr_assert_eq(ramie_url_parse(&url, cases[i], &problem), -EINVAL, "%s", cases[i]);
        cr_assert(*problem.text && !strstr(problem.text, "secret"));
    }
    ramie_space *space;
    cr_assert_eq(ramie_space_connect(&space, "http://localhost:1"), -EPROTONOSUPPORT);
}

static ramie_address address_of(const char *numeric)
{
    ramie_address address;
    cr_assert_eq(ramie_resolve(numeric, &address, 1, RAMIE_NOWAIT), 1);
    return address;
}

Test(guard, networks_hold_their_addresses_alone)
{
    static const struct {
        const char *networks, *address;
        bool held, local;
    } cases[] = {
        {"192.0.2.0/25", "192.0.2.127:1", true, false},
        {"192.0.2.0/25", "192.0.2.128:1", false, false},
        {"2001:db8::/32, 192.0.2.7", "[::ffff:192.0.2.7]:1", true, false},
        {"2001:db8::/32", "[2001:db9::1]:1", false, false},
        {"::/0", "192.0.2.7:1", false, false},
        {"0.0.0.0/0", "[::1]:1", false, true},
        {"0.0.0.0/0", "127.9.9.9:1", true, true},
        {"", "0.0.0.0:1", false, false},
        {"", "[::]:1", false, false},
    };
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++) {
        ramie_networks networks = {};
        ramie_address address = address_of(cases[i].address);
        cr_assert_eq(ramie_networks_parse(&networks, cases[i].networks, NULL), 0);
        cr_assert_eq(ramie_networks_contain(&networks, &address), cases[i].held, "%zu", i);
        cr_assert_eq(ramie_address_is_local(&address), cases[i].local, "%zu", i);
    }
    static const char *const bad[] = {"10.0.0.0/33", "10.0.0.0/", "10/8", "::/129", "a.example"};
    for (size_t i = 0; i < RAMIE_COUNT_OF(bad); i++)
        cr_assert_eq(ramie_networks_parse(&(ramie_networks){}, bad[i], NULL), -EINVAL);
}

Test(guard, a_token_matches_itself_alone)
{
    ramie_token token;
    cr_assert_eq(ramie_token_find(&token, " \r\n", NULL), -EINVAL);
    cr_assert_eq(ramie_token_find(&token, "open\r\n", NULL), 0);
    cr_assert(ramie_token_matches(&token, "open", 4));
    cr_assert_not(ramie_token_matches(&token, "open", 3));
    cr_assert_not(ramie_token_matches(&token, "open", 5));
    cr_assert_not(ramie_token_matches(&token, "opens", 5));
    cr_assert_not(ramie_token_matches(&(ramie_token){}, "", 0));
}

Test(number, seconds)
{
    static const struct {
        const char *text;
        int64_t nanoseconds;
    } cases[] = {{"0", 0},    {"2", 2000000000}, {".25", 250000000},     {"-1", -1000000000},
                 {"7e-9", 7}, {"1e-20", 1},      {"inf", RAMIE_FOREVER}, {"1e30", RAMIE_FOREVER}};
    int64_t parsed;
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++) {
        cr_assert(ramie_parse_seconds(cases[i].text, strlen(cases[i].text), &parsed));
        cr_assert_eq(parsed, cases[i].nanoseconds, "%s", cases[i].text);
    }
    cr_assert_not(ramie_parse_seconds("", 0, &parsed));
    cr_assert_not(ramie_parse_seconds("nan", 3, &parsed));
    cr_assert_not(ramie_parse_seconds("5s", 2, &parsed));
}

/* Lists what the reader finds when the input arrives `step` bytes at a time. */
static void describe(const char *input, size_t step, ramie_output *found)
{
    ramie_request_reader reader = {.limit = 48};
    size_t start = 0, size = strlen(input);
    for (size_t end = 0; start < size;) {
        size_t used = 0;
        ramie_request_progress progress =
            ramie_request_read(&reader, input + start, end - start, &used);
        start += used;
        if (progress == RAMIE_REQUEST_MALFORMED || (used == 0 && end == size)) {
            ramie_output_text(found, progress == RAMIE_REQUEST_MALFORMED ? "malformed" : "partial");
            break;
        }
        if (used == 0)
            end = end + step < size ? end + step : size;
        if (progress != RAMIE_REQUEST_COMPLETE)
            continue;
        ramie_output_integer(found, reader.tag);
        const ramie_word *words = (ramie_word *)(void *)reader.words.data;
        for (size_t i = 0; !reader.refusal && i < reader.words.size / sizeof *words; i++) {
            ramie_output_byte(found, ' ');
            ramie_output_add(found, words[i].text, words[i].size);
        }
        ramie_output_text(found, reader.refusal ? " refused;" : ";");
    }
    ramie_output_byte(found, 0);
    ramie_output_free(&reader.words);
}

Test(request, is_the_same_however_it_is_cut)
{
    static const char *const cases[][2] = {
        {"*2\r\n$1\r\nA\r\n$4\r\nb\r\nc\r\n\r\n*0\r\n*1\r\n$0\r\n\r\n", "-1 A b\r\nc;-1;-1 ;"},
        {"*4\r\n$3\r\ntag\r\n$2\r\n12\r\n$30\r\n012345678901234567890123456789\r\n$1\r\nx\r\n"
         "*1\r\n$1\r\nB\r\n",
         "12 refused;-1 B;"},
        {"*1\r\n$2\r\nabc\r\n", "malformed"},
        {"*1\r\n$-1\r\n", "malformed"},
        {"*1\r\n:1\r\n", "malformed"},
        {"*9999999999999999999\r\n", "malformed"},
        {"POST / HTTP/1.1\r\n", "malformed"},
        {"*1\r\n$2\r\nab\r", "partial"},
    };
    for (size_t i = 0; i < RAMIE_COUNT_OF(cases); i++)
        for (size_t step = 1; step <= strlen(cases[i][0]); step++) {
            ramie_output found = {};
            describe(cases[i][0], step, &found);
            if (strcmp(found.data, cases[i][1]) != 0)
                cr_assert_fail("case %zu in steps of %zu: %s", i, step, found.data);
            ramie_output_free(&found);
        }
}
