#include <ramie.h>

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

TestSuite(address, .timeout = 60);

/* With RAMIE_NOWAIT no name is ever looked up. */
static int parse(const char *text, ramie_address found[2])
{
    return ramie_resolve(text, found, 2, RAMIE_NOWAIT);
}

static void expect_round_trip(const char *text)
{
    ramie_address found[2];
    char again[RAMIE_ADDRESS_TEXT];
    cr_assert_eq(parse(text, found), 1, "%s", text);
    cr_assert_str_eq(ramie_address_text(found, again), text);
}

Test(address, text_survives_a_round_trip)
{
    const char *texts[] = {"127.0.0.1:0", "0.0.0.0:65535",      "[::1]:80",      "[fe80::1%1]:443",
                           "unix:a b:80", "unix:/run/app.sock", "unix:@abstract"};
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        expect_round_trip(texts[i]);
}

Test(address, a_star_or_no_host_is_every_interface)
{
    ramie_address found[2];
    char text[RAMIE_ADDRESS_TEXT];
    cr_assert_eq(parse(":80", found), 2);
    cr_assert_eq(parse("*:80", found), 2);
    cr_assert_str_eq(ramie_address_text(&found[0], text), "[::]:80");
    cr_assert_str_eq(ramie_address_text(&found[1], text), "0.0.0.0:80");
}

Test(address, malformed_text_is_refused_without_a_lookup)
{
    const char *texts[] = {"",
                           "80",
                           "127.0.0.1",
                           "127.0.0.1:",
                           "127.0.0.1:65536",
                           "1.2.3.4:-1",
                           "1.2.3.4:80x",
                           "::1:80",
                           "[::1]",
                           "[::1:80",
                           "[]:80",
                           "[nope]:80",
                           "010.0.0.1:80",
                           "256.0.0.1:80",
                           "1.2.3:80",
                           " 1.2.3.4:80",
                           "http://localhost:80",
                           "unix:",
                           "unix:@",
                           "1.2.3.4:99999999999999999999999"};
    ramie_address found[2];
    for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
        cr_assert_eq(parse(texts[i], found), -EINVAL, "%s", texts[i]);
    cr_assert_eq(parse("localhost:80", found), -ETIMEDOUT);
}

Test(address, the_longest_unix_names_fit)
{
    char text[400];
    ramie_address found[2];
    for (const char *first = "/@"; *first; first++) {
        snprintf(text, sizeof text, "unix:%c%0106d", *first, 0);
        expect_round_trip(text);
        snprintf(text, sizeof text, "unix:%c%0108d", *first, 0);
        cr_assert_eq(parse(text, found), -ENAMETOOLONG);
    }
    snprintf(text, sizeof text, "x%0300d:80", 0);
    cr_assert_eq(parse(text, found), -EINVAL);
}
