/* The serve helper. */
#include "io/fixtures.h"

#include <stdatomic.h>

static _Atomic long closings, cancellations;

static void count_closing(ramie_connection *connection)
{
    free(connection->data);
    closings++;
}

typedef struct site {
    ramie_server *server;
    endpoint at;
} site;

static site open_site(ramie_serve_options options)
{
    closings = cancellations = 0;
    site made = {.at = listen_on("127.0.0.1:0", 0)};
    options.closing = count_closing;
    CHECK_OK(ramie_serve(&made.server, made.at.listener, &options));
    return made;
}

/* Answers each byte with how many it has had, and goes idle in between. */
static ramie_serve_next count_bytes(ramie_connection *connection)
{
    if (!connection->data)
        connection->data = calloc(1, 1);
    char bytes[2], *count = connection->data;
    ssize_t size = ramie_read(connection->io, bytes, sizeof bytes, RAMIE_NOWAIT);
    for (ssize_t i = 0; i < size; i++) {
        ++*count;
        ramie_write(connection->io, count, 1, RAMIE_FOREVER);
    }
    return size > 0 || size == -ETIMEDOUT ? RAMIE_SERVE_IDLE : RAMIE_SERVE_CLOSE;
}

static site current;

static void *converse(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    ramie_io server = dial(current.at.text);
    char expected = 0, replies[5];
    for (long round = scenario_size(300); round > 0; round--) {
        size_t size = 1 + scenario_random(&random, sizeof replies);
        CHECK_EQ(ramie_write(server, "?????", size, RAMIE_FOREVER), size);
        CHECK_EQ(read_fully(server, replies, size), size);
        for (size_t i = 0; i < size; i++)
            CHECK_EQ(replies[i], ++expected);
    }
    ramie_close(server);
    return NULL;
}

SCENARIO(an_idle_connection_keeps_its_data_and_misses_no_request)
{
    for (int64_t timeout = 0; timeout <= 600 * RAMIE_SECOND; timeout += 600 * RAMIE_SECOND) {
        current = open_site((ramie_serve_options){.handler = count_bytes, .idle_timeout = timeout});
        run_beside_fibers(converse, 7);
        CHECK_OK(ramie_server_drain(current.server, RAMIE_FOREVER));
        CHECK_EQ(closings, 8);
    }
}

/* Requests arrive around the moment at which the connection expires. */
static void *outstay(void *stream)
{
    uint64_t random = scenario_seed((uintptr_t)stream);
    for (int round = 0; round < 20; round++) {
        ramie_io server = dial(current.at.text);
        for (int i = 0; i < 5 && ramie_write(server, "?", 1, RAMIE_FOREVER) == 1; i++)
            ramie_sleep((int64_t)scenario_random(&random, 300 * RAMIE_MICROSECOND));
        CHECK(read_fully(server, (char[8]){}, 8) <= 5);
        ramie_close(server);
    }
    return NULL;
}

SCENARIO(idle_connections_expire)
{
    current = open_site(
        (ramie_serve_options){.handler = count_bytes, .idle_timeout = 200 * RAMIE_MICROSECOND});
    run_beside_fibers(outstay, 4);
    CHECK_OK(ramie_server_drain(current.server, RAMIE_FOREVER));
    CHECK_EQ(closings, 100);
}

static ramie_io greeted(const site *by)
{
    ramie_io server = dial(by->at.text);
    SEND(server, "?");
    EXPECT(server, "\1");
    return server;
}

SCENARIO(newcomers_wait_at_the_cap)
{
    site capped = open_site((ramie_serve_options){.handler = count_bytes, .max_connections = 2});
    ramie_io first = greeted(&capped), second = greeted(&capped), third = dial(capped.at.text);
    SEND(third, "?");
    CHECK_EQ(ramie_read(third, &(char){}, 1, ramie_after(10 * RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_server_connections(capped.server), 2);
    ramie_close(first);
    EXPECT(third, "\1");

    CHECK_EQ(ramie_stop(SOON), -ETIMEDOUT);
    CHECK_OK(ramie_server_drain(capped.server, RAMIE_FOREVER));
    EXPECT_END(second);
    EXPECT_END(third);
    CHECK_EQ(closings, 3);
    close_pair((pair){second, third});
}

static void *serve_on_one_thread(void *unused)
{
    site simulated = open_site((ramie_serve_options){.handler = count_bytes});
    ramie_io client = greeted(&simulated);
    SEND(client, "?");
    EXPECT(client, "\2");
    CHECK_OK(ramie_server_drain(simulated.server, RAMIE_FOREVER));
    EXPECT_END(client);
    ramie_close(client);
    return unused;
}

SCENARIO(a_server_runs_in_a_simulation)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        ramie_simulation options = {.seed = scenario_seed(seed), .patience = 30 * RAMIE_SECOND};
        CHECK_OK(ramie_simulate(serve_on_one_thread, NULL, &options, NULL));
        CHECK_EQ(closings, 1);
    }
}

enum {
    REPLY_SIZE = 1 << 20
};

static ramie_serve_next reply_at_the_end(ramie_connection *connection)
{
    ramie_set_option(connection->io, SOL_SOCKET, SO_SNDBUF, &(int){65536}, sizeof(int));
    count_bytes(connection);
    while (!ramie_wait_io(connection->io, POLLIN, RAMIE_FOREVER) &&
           count_bytes(connection) == RAMIE_SERVE_IDLE)
        ;
    CHECK(ramie_server_stopping(connection->server));
    ramie_write(connection->io, connection->context, REPLY_SIZE, RAMIE_FOREVER);
    cancellations += ramie_cancelled();
    return RAMIE_SERVE_CLOSE;
}

SCENARIO(a_drain_lets_writes_finish_and_then_cancels)
{
    char *reply = make_pattern(REPLY_SIZE);
    ramie_serve_options options = {.handler = reply_at_the_end, .context = reply};
    site patient = open_site(options);
    ramie_io client = greeted(&patient);
    ramie_server_stop(patient.server);
    CHECK_EQ(ramie_io_fd(patient.at.listener), -EBADF);
    ramie_fiber *reader = scenario_spawn(read_pattern, &client);
    CHECK_OK(ramie_server_drain(patient.server, RAMIE_FOREVER));
    CHECK_EQ(join_number(reader), REPLY_SIZE);
    ramie_close(client);

    site hurried = open_site(options);
    client = greeted(&hurried);
    ramie_set_option(client, SOL_SOCKET, SO_RCVBUF, &(int){65536}, sizeof(int));
    ramie_server_stop(hurried.server);
    CHECK_OK(ramie_wait_io(client, POLLIN, RAMIE_FOREVER));
    CHECK_EQ(ramie_server_drain(hurried.server, SOON), -ETIMEDOUT);
    CHECK(cancellations == 1 && closings == 1);
    ramie_close(client);
    free(reply);
}

static ramie_serve_next never_close(ramie_connection *connection)
{
    count_bytes(connection);
    return RAMIE_SERVE_IDLE;
}

SCENARIO(a_drain_ends_a_handler_that_ignores_the_end_of_its_stream)
{
    site stubborn = open_site((ramie_serve_options){.handler = never_close});
    ramie_io client = greeted(&stubborn);
    CHECK_EQ(ramie_server_drain(stubborn.server, SOON), -ETIMEDOUT);
    EXPECT_END(client);
    ramie_close(client);
}

SCENARIO(serving_outlasts_a_lack_of_descriptors)
{
    endpoint at = listen_on("127.0.0.1:0", 0);
    ramie_io client = dial(at.text);
    SEND(client, "?");
    rlim_t limit = limit_descriptors(1);
    ramie_server *server;
    ramie_serve_options options = {.handler = count_bytes, .closing = count_closing};
    CHECK_EQ(ramie_serve(&server, client, &options), -EINVAL);
    CHECK_OK(ramie_serve(&server, at.listener, &options));
    CHECK_EQ(ramie_read(client, &(char){}, 1, ramie_after(10 * RAMIE_MILLISECOND)), -ETIMEDOUT);
    limit_descriptors(limit);
    EXPECT(client, "\1");
    CHECK_OK(ramie_server_drain(server, RAMIE_FOREVER));
    ramie_close(client);
}
