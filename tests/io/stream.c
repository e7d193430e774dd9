#include <ramie.h>

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

static ramie_io peer;
static ramie_stream stream;
static char *data;

static void open_stream(void)
{
    ramie_io ends[2];
    cr_assert_eq(ramie_socket_pair(ends, SOCK_STREAM), 0);
    stream = (ramie_stream){.io = ends[0]};
    peer = ends[1];
}

static void close_stream(void)
{
    ramie_stream_release(&stream);
    ramie_close(stream.io);
    ramie_close(peer);
    ramie_stop(RAMIE_FOREVER);
}

TestSuite(stream, .init = open_stream, .fini = close_stream, .timeout = 60);

static void arrive(const char *text)
{
    cr_assert_eq(ramie_write(peer, text, strlen(text), RAMIE_NOWAIT), (ssize_t)strlen(text));
}

static void expect_line(const char *line)
{
    cr_assert_eq(ramie_stream_read_line(&stream, &data, RAMIE_NOWAIT), (ssize_t)strlen(line));
    cr_assert_str_eq(data, line);
}

Test(stream, lines_end_in_either_way_or_with_the_stream)
{
    arrive("one\r\n\n\r\nt\rwo\nlast");
    ramie_close(peer);
    const char *lines[] = {"one", "", "", "t\rwo"};
    for (int i = 0; i < 4; i++)
        expect_line(lines[i]);
    cr_assert_eq(ramie_stream_read_until(&stream, &data, "\n", 1, RAMIE_FOREVER), -ENODATA);
    cr_assert_eq(ramie_stream_read_exact(&stream, &data, 5, RAMIE_FOREVER), -ENODATA);
    expect_line("last");
    cr_assert_eq(ramie_stream_read_line(&stream, &data, RAMIE_FOREVER), -ENODATA);
    cr_assert_eq(ramie_stream_read(&stream, &(char){}, 1, RAMIE_FOREVER), 0);
}

Test(stream, a_timeout_keeps_what_was_read_for_any_next_call)
{
    arrive("a,b");
    cr_assert_eq(ramie_stream_read_line(&stream, &data, ramie_after(RAMIE_MILLISECOND)),
                 -ETIMEDOUT);
    cr_assert_eq(ramie_stream_buffered(&stream), 3);
    cr_assert_eq(ramie_stream_read_until(&stream, &data, ",", 1, RAMIE_NOWAIT), 1);
    cr_assert_eq(ramie_stream_peek(&stream, &data, 2, RAMIE_NOWAIT), -ETIMEDOUT);
    arrive("c\n");
    cr_assert_eq(ramie_stream_peek(&stream, &data, 2, RAMIE_NOWAIT), 3);
    expect_line("bc");
}

Test(stream, the_limit_is_exact_and_loses_nothing)
{
    stream.limit = 4;
    arrive("1234\r");
    cr_assert_eq(ramie_stream_read_line(&stream, &data, RAMIE_NOWAIT), -ETIMEDOUT);
    arrive("\n12345\n123456");
    expect_line("1234");
    cr_assert_eq(ramie_stream_read_line(&stream, &data, RAMIE_NOWAIT), -EMSGSIZE);
    cr_assert_eq(ramie_stream_read_exact(&stream, &data, 5, RAMIE_NOWAIT), -EMSGSIZE);
    stream.limit = 5;
    expect_line("12345");
    cr_assert_eq(ramie_stream_read_until(&stream, &data, ";", 1, RAMIE_FOREVER), -EMSGSIZE);
    cr_assert_eq(ramie_stream_read_until(&stream, &data, "", 0, RAMIE_FOREVER), -EINVAL);
}

Test(stream, a_claimed_size_reserves_no_memory)
{
    stream.limit = SIZE_MAX;
    arrive("little");
    cr_assert_eq(ramie_stream_read_exact(&stream, &data, SIZE_MAX / 2, RAMIE_NOWAIT), -ETIMEDOUT);
    cr_assert_leq(stream.input.capacity, 65536);
}

/* Random reads of a random text that arrives in random pieces, checked against the text itself. */
Test(stream, reads_agree_with_a_model)
{
    enum {
        SIZE = 400000
    };
    static char text[SIZE];
    unsigned seed = 1;
    for (size_t i = 0; i < SIZE; i++)
        text[i] = "ab"[rand_r(&seed) % 2];
    for (size_t sent = 0, taken = 0; sent < SIZE;) {
        size_t size = 1 + rand_r(&seed) % (rand_r(&seed) % 50 ? 20 : 9000);
        size = size < SIZE - sent ? size : SIZE - sent;
        cr_assert_eq(ramie_write(peer, text + sent, size, RAMIE_NOWAIT), (ssize_t)size);
        sent += size;
        size_t skipped = rand_r(&seed) % 2 ? 0 : 1 + rand_r(&seed) % 12;
        const char *delimiter = rand_r(&seed) % 2 ? "abaabbababbb" : "baabbababbba";
        for (ssize_t expected = 0; expected >= 0;) {
            ssize_t got;
            if (skipped) {
                char *found = memmem(text + taken, sent - taken, delimiter, skipped);
                expected = found ? found - (text + taken) : -ETIMEDOUT;
                got = ramie_stream_read_until(&stream, &data, delimiter, skipped, RAMIE_NOWAIT);
            } else {
                size = 1 + rand_r(&seed) % 6000;
                expected = size <= sent - taken ? (ssize_t)size : -ETIMEDOUT;
                got = ramie_stream_read_exact(&stream, &data, size, RAMIE_NOWAIT);
            }
            if (got != expected || (got > 0 && memcmp(data, text + taken, got) != 0))
                cr_assert_fail("at %zu: %zd, not %zd", taken, got, expected);
            taken += got < 0 ? 0 : got + skipped;
        }
    }
}

Test(stream, writes_arrive_in_order_through_timeouts)
{
    enum {
        SIZE = 3000000
    };
    static char text[SIZE], received[SIZE];
    unsigned seed = 2;
    for (size_t i = 0; i < SIZE; i++)
        text[i] = (char)rand_r(&seed);
    cr_assert_eq(ramie_stream_write(&stream, text, 1, RAMIE_NOWAIT), 1);
    cr_assert_eq(ramie_read(peer, received, 1, RAMIE_NOWAIT), -ETIMEDOUT);
    size_t stalls = 0;
    for (size_t accepted = 1, arrived = 0; arrived < SIZE;) {
        size_t size = 1 + rand_r(&seed) % (rand_r(&seed) % 20 ? 3000 : 100000);
        size = size < SIZE - accepted ? size : SIZE - accepted;
        ssize_t count = size ? ramie_stream_write(&stream, text + accepted, size, RAMIE_NOWAIT)
                             : ramie_stream_flush(&stream, RAMIE_NOWAIT);
        if (count > 0) {
            accepted += count;
            continue;
        }
        stalls += count == -ETIMEDOUT;
        count = ramie_read(peer, received + arrived, SIZE - arrived, RAMIE_NOWAIT);
        cr_assert_gt(count, 0);
        arrived += count;
    }
    cr_assert(stalls && !memcmp(text, received, SIZE));
}

Test(stream, formatted_text_is_added_whole_or_not_at_all)
{
    enum {
        SIZE = 3000000,
        LONGEST = 100000
    };
    static char text[SIZE], received[SIZE];
    unsigned seed = 3;
    for (size_t i = 0; i < SIZE; i++)
        text[i] = (char)('a' + rand_r(&seed) % 26);
    size_t refusals = 0;
    for (size_t accepted = 0, arrived = 0; arrived < SIZE;) {
        size_t size = 1 + rand_r(&seed) % (rand_r(&seed) % 10 ? 3000 : LONGEST);
        size = size < SIZE - accepted ? size : SIZE - accepted;
        ssize_t count;
        if (!size) {
            count = ramie_stream_flush(&stream, RAMIE_NOWAIT);
        } else if (rand_r(&seed) % 3) {
            count = ramie_stream_printf(&stream, RAMIE_NOWAIT, "%.*s", (int)size, text + accepted);
            cr_assert(count == (ssize_t)size || count == -ETIMEDOUT);
            refusals += count < 0;
        } else {
            count = ramie_stream_write(&stream, text + accepted, size, RAMIE_NOWAIT);
        }
        if (count > 0) {
            accepted += count;
            continue;
        }
        count = ramie_read(peer, received + arrived, SIZE - arrived, RAMIE_NOWAIT);
        cr_assert_gt(count, 0);
        arrived += count;
    }
    cr_assert(refusals && !memcmp(text, received, SIZE));
}

Test(stream, text_that_cannot_be_formatted_adds_nothing)
{
    cr_assert_eq(ramie_stream_printf(&stream, RAMIE_NOWAIT, "%d,", 42), 3);
    cr_assert_eq(ramie_stream_printf(&stream, RAMIE_NOWAIT, "no%ls", L"\xD800"), -EILSEQ);
    cr_assert_eq(ramie_stream_printf(&stream, RAMIE_NOWAIT, "%s", ""), 0);
    cr_assert_eq(ramie_stream_flush(&stream, RAMIE_NOWAIT), 0);
    char received[8] = "";
    cr_assert_eq(ramie_read(peer, received, sizeof received - 1, RAMIE_NOWAIT), 3);
    cr_assert_str_eq(received, "42,");
}

static void *greet(void *argument)
{
    ramie_write(ramie_io_from_argument(argument), "hello\n", 6, RAMIE_FOREVER);
    return NULL;
}

Test(stream, a_handle_passes_to_a_fiber_as_its_argument)
{
    ramie_fiber *greeter;
    cr_assert_eq(ramie_spawn(&greeter, greet, ramie_io_to_argument(peer)), 0);
    cr_assert_eq(ramie_join(greeter, NULL, RAMIE_FOREVER), 0);
    expect_line("hello");
}

Test(stream, a_plain_read_takes_the_buffer_first_and_a_large_one_skips_it)
{
    static char bytes[1 << 20];
    arrive("line\nrest");
    expect_line("line");
    cr_assert_eq(ramie_stream_read(&stream, bytes, 3, RAMIE_NOWAIT), 3);
    cr_assert_eq(ramie_stream_read(&stream, bytes + 3, 100, RAMIE_NOWAIT), 1);
    arrive(" more");
    cr_assert_eq(ramie_stream_read(&stream, bytes + 4, sizeof bytes - 4, RAMIE_NOWAIT), 5);
    cr_assert_str_eq(bytes, "rest more");
    cr_assert_eq(ramie_stream_buffered(&stream), 0);
}
