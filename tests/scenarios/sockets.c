/* Listening, connecting, accepting and datagrams. */
#include "auto/poll_host.h"
#include "io/fixtures.h"

#include <netinet/tcp.h>
#include <sys/stat.h>
#include <time.h>

static bool has_ipv6(void)
{
    ramie_io probe;
    return !ramie_listen(&probe, "[::1]:0", NULL) && !ramie_close(probe);
}

static int option_of(ramie_io socket, int level, int name)
{
    int value = -1;
    CHECK_EQ(ramie_get_option(socket, level, name, &value, sizeof value), sizeof value);
    return value;
}

static ramie_io dial_host(const char *host, const endpoint *at)
{
    char address[2 * RAMIE_ADDRESS_TEXT];
    snprintf(address, sizeof address, "%s%s", host, strrchr(at->text, ':'));
    return dial(address);
}

static void check_connection(endpoint at, ramie_io client)
{
    pair ends = {accept_from(at.listener), client};
    SEND(ends.out, "hello");
    EXPECT(ends.in, "hello");
    ramie_address peer;
    char text[RAMIE_ADDRESS_TEXT];
    CHECK_OK(ramie_peer_address(ends.in, &peer));
    CHECK(!strcmp(ramie_address_text(&peer, text), endpoint_of(client).text));
    CHECK(fcntl(ramie_io_fd(ends.in), F_GETFD) & fcntl(ramie_io_fd(client), F_GETFD) & FD_CLOEXEC);
    if (peer.as.any.sa_family != AF_UNIX)
        CHECK(option_of(ends.in, IPPROTO_TCP, TCP_NODELAY) &&
              option_of(client, IPPROTO_TCP, TCP_NODELAY));
    close_pair(ends);
    CHECK_OK(ramie_close(at.listener));
}

SCENARIO(every_family_connects)
{
    char abstract[64];
    snprintf(abstract, sizeof abstract, "unix:@ramie-test-%d", getpid());
    const char *addresses[] = {"127.0.0.1:0", "localhost:0", abstract, "[::1]:0"};
    for (int i = 0; i < 3 + has_ipv6(); i++) {
        endpoint at = listen_on(addresses[i], 0);
        check_connection(at, dial(at.text));
    }
}

SCENARIO(a_name_connects_on_whichever_address_listens)
{
    ramie_address found[RAMIE_MAX_ADDRESSES];
    int count = ramie_resolve("localhost:0", found, RAMIE_MAX_ADDRESSES, RAMIE_FOREVER);
    CHECK(count > 0);
    for (int i = 0; i < count; i++) {
        char text[RAMIE_ADDRESS_TEXT];
        if (found[i].as.any.sa_family == AF_INET6 && !has_ipv6())
            continue;
        endpoint at = listen_on(ramie_address_text(&found[i], text), 0);
        check_connection(at, dial_host("localhost", &at));
    }
}

/* A listener whose backlog is full drops new connections' packets. */
static endpoint silent_endpoint(const char *address, ramie_io fillers[2])
{
    endpoint at = listen_on(address, 1);
    fillers[0] = dial(at.text);
    fillers[1] = dial(at.text);
    return at;
}

SCENARIO(addresses_that_refuse_or_stay_silent_are_passed_over)
{
    CHECK_OK(ramie_start(NULL));
    int descriptors = scenario_count_entries("/proc/self/fd");
    ramie_io fillers[2], connection;
    endpoint silent = silent_endpoint("127.0.0.1:0", fillers), good = listen_on("127.0.0.1:0", 0);
    /* A port that is ours, on which nobody listens. */
    ramie_address refusing = endpoint_of(fillers[0]).address;
    ramie_address addresses[] = {refusing, silent.address, refusing, good.address};

    CHECK_EQ(ramie_connect_any(&connection, addresses, 1, RAMIE_FOREVER), -ECONNREFUSED);
    CHECK_EQ(ramie_connect_any(&connection, addresses, 3, SOON), -ETIMEDOUT);
    CHECK_OK(ramie_connect_any(&connection, addresses, 4, RAMIE_FOREVER));
    check_connection(good, connection);
    close_pair((pair){fillers[0], fillers[1]});
    ramie_close(silent.listener);
    CHECK_EQ(scenario_count_entries("/proc/self/fd"), descriptors);
}

static void *connect_and_close(void *address)
{
    ramie_io connection;
    int error = ramie_connect(&connection, address, RAMIE_FOREVER);
    return as_pointer(error ? error : ramie_close(connection));
}

SCENARIO(a_unix_socket_waits_for_room_and_replaces_only_a_dead_file)
{
    scratch file = make_scratch();
    char address[RAMIE_ADDRESS_TEXT];
    snprintf(address, sizeof address, "unix:%s", file.path);
    ramie_io fillers[2], other;
    CHECK_OK(mknod(file.path, S_IFREG | 0600, 0));
    CHECK_EQ(ramie_listen(&other, address, NULL), -EADDRINUSE);
    CHECK_OK(unlink(file.path));

    endpoint at = silent_endpoint(address, fillers);
    CHECK_EQ(ramie_listen(&other, address, NULL), -EADDRINUSE);
    CHECK_EQ(ramie_connect(&other, address, SOON), -ETIMEDOUT);
    ramie_fiber *client = spawn_parked(connect_and_close, address);
    ramie_cancel(client);
    CHECK_EQ(join_number(client), -ECANCELED);
    client = spawn_parked(connect_and_close, address);
    ramie_close(accept_from(at.listener));
    CHECK_OK(join_number(client));
    close_pair((pair){fillers[0], fillers[1]});
    ramie_close(at.listener);

    at = listen_on(address, 0);
    check_connection(at, dial(address));
    remove_scratch(file);
}

SCENARIO(a_port_is_shared_only_when_asked)
{
    ramie_bind_options sharing = {.reuse_port = true};
    ramie_io first, second;
    CHECK_OK(ramie_listen(&first, "127.0.0.1:0", &sharing));
    endpoint at = endpoint_of(first);
    CHECK_EQ(ramie_listen(&second, at.text, NULL), -EADDRINUSE);
    CHECK_OK(ramie_listen(&second, at.text, &sharing));
    close_pair((pair){first, second});
}

static void *greet_until_closed(void *listener)
{
    ramie_io connection;
    intptr_t count = 0;
    int error;
    for (; !(error = ramie_accept(*(ramie_io *)listener, &connection, RAMIE_FOREVER)); count++) {
        SEND(connection, "hi");
        ramie_close(connection);
    }
    CHECK_EQ(error, -EBADF);
    return as_pointer(count);
}

SCENARIO(several_fibers_accept_until_the_listener_is_closed)
{
    endpoint at = listen_on("127.0.0.1:0", 0);
    ramie_fiber *acceptors[4];
    for (int i = 0; i < 4; i++)
        acceptors[i] = scenario_spawn(greet_until_closed, &at.listener);
    ramie_io clients[100];
    for (int i = 0; i < 100; i++)
        clients[i] = dial(at.text);
    for (int i = 0; i < 100; i++) {
        EXPECT(clients[i], "hi");
        ramie_close(clients[i]);
    }
    CHECK_OK(ramie_close(at.listener));
    CHECK_EQ(fcntl((int)(uint32_t)at.listener.id, F_GETFD), -1);
    intptr_t accepted = 0;
    for (int i = 0; i < 4; i++)
        accepted += join_number(acceptors[i]);
    CHECK_EQ(accepted, 100);
}

SCENARIO(accepting_outlasts_a_lack_of_descriptors)
{
    endpoint at = listen_on("127.0.0.1:0", 0);
    ramie_io client = dial(at.text), unused;
    rlim_t limit = limit_descriptors(1);
    CHECK_EQ(ramie_accept(at.listener, &unused, RAMIE_NOWAIT), -EMFILE);
    clock_t before = clock();
    CHECK_EQ(ramie_accept(at.listener, &unused, ramie_after(60 * RAMIE_MILLISECOND)), -EMFILE);
    CHECK(clock() - before < CLOCKS_PER_SEC * 3 / 100); /* CPU time: it did not spin */
    ramie_fiber *acceptor = spawn_parked(greet_until_closed, &at.listener);
    limit_descriptors(limit);
    EXPECT(client, "hi");
    close_pair((pair){client, at.listener});
    CHECK_EQ(join_number(acceptor), 1);
}

/* A host reports the newcomer in the backlog again and again. */
SCENARIO(a_lack_of_descriptors_does_not_make_a_host_spin)
{
    enum {
        BOUND = 64
    };
    endpoint at = listen_on("127.0.0.1:0", 0);
    ramie_io client = dial(at.text);
    poll_host host;
    poll_host_install(&host);
    rlim_t limit = limit_descriptors(BOUND);
    int fillers[BOUND], count = 0;
    while ((fillers[count] = fcntl(host.bell, F_DUPFD_CLOEXEC, 0)) >= 0)
        count++;
    CHECK_EQ(ramie_accept(at.listener, &(ramie_io){}, ramie_after(60 * RAMIE_MILLISECOND)),
             -EMFILE);
    CHECK(host.io_waits <= 6); /* the pauses double from 1 ms */
    while (count)
        close(fillers[--count]);
    limit_descriptors(limit);
    CHECK_OK(ramie_scheduler_close());
    close_pair((pair){client, at.listener});
}

SCENARIO(accepting_does_not_spin_when_the_runtime_lacks_descriptors_too)
{
    endpoint at = listen_on("127.0.0.1:0", 0);
    ramie_io client = dial(at.text);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    rlim_t limit = limit_descriptors(1);
    clock_t before = clock();
    ramie_time deadline = ramie_after(200 * RAMIE_MILLISECOND);
    CHECK_EQ(ramie_accept(at.listener, &(ramie_io){}, deadline), -EMFILE);
    limit_descriptors(limit);
    CHECK(clock() - before < CLOCKS_PER_SEC / 20); /* CPU time */
    close_pair((pair){client, at.listener});
}

SCENARIO(an_inherited_blocking_listener_works)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ramie_address address;
    CHECK_EQ(ramie_resolve("127.0.0.1:0", &address, 1, RAMIE_NOWAIT), 1);
    CHECK(!bind(fd, &address.as.any, address.size) && !listen(fd, 1));
    ramie_io listener;
    CHECK_OK(ramie_adopt(&listener, fd));
    CHECK_EQ(ramie_accept(listener, &(ramie_io){}, SOON), -ETIMEDOUT);
    endpoint at = endpoint_of(listener);
    check_connection(at, dial(at.text));
}

enum {
    DATAGRAMS = 100
};

static void *send_numbers(void *arg)
{
    const endpoint *from = arg;
    int numbers[DATAGRAMS];
    ramie_datagram datagrams[DATAGRAMS];
    for (int i = 0; i < DATAGRAMS; i++) {
        numbers[i] = i;
        datagrams[i] = (ramie_datagram){&numbers[i], sizeof(int), .peer = from->address};
    }
    CHECK_EQ(ramie_send(from->listener, datagrams, DATAGRAMS, RAMIE_FOREVER), DATAGRAMS);
    return NULL;
}

static void check_datagrams(const char *server_address, const char *client_address)
{
    ramie_io server, client, connected;
    CHECK_OK(ramie_datagram_bind(&server, server_address, NULL));
    CHECK_OK(ramie_datagram_bind(&client, client_address, NULL));
    endpoint at = endpoint_of(server), sending = {.listener = client, .address = at.address};
    ramie_fiber *sender = scenario_spawn(send_numbers, &sending);
    int numbers[7] = {};
    ramie_datagram batch[7];
    for (int i = 0; i < 7; i++)
        batch[i] = (ramie_datagram){&numbers[i], .capacity = sizeof(int)};
    for (int next = 0; next < DATAGRAMS;) {
        int count = ramie_receive(server, batch, 7, RAMIE_FOREVER);
        CHECK(count > 0 && count <= 7);
        for (int i = 0; i < count; i++)
            CHECK(numbers[i] == next++ && batch[i].size == sizeof(int) && !batch[i].truncated);
    }
    scenario_join(sender);
    CHECK_EQ(ramie_send(server, batch, 1, RAMIE_FOREVER), 1);
    CHECK_EQ(ramie_read(client, numbers, sizeof numbers, RAMIE_FOREVER), sizeof(int));

    CHECK_OK(ramie_datagram_connect(&connected, at.text, RAMIE_FOREVER));
    SEND(connected, "too long");
    CHECK_EQ(ramie_receive(server, batch, 1, RAMIE_FOREVER), 1);
    CHECK(batch[0].truncated && batch[0].size == sizeof(int));
    CHECK_EQ(ramie_write(connected, "", 0, RAMIE_FOREVER), 0);
    CHECK_EQ(ramie_receive(server, batch, 1, RAMIE_FOREVER), 1);
    CHECK_EQ(batch[0].size, 0);
    CHECK_EQ(ramie_receive(server, batch, 1, SOON), -ETIMEDOUT);
    close_pair((pair){server, client});
    ramie_close(connected);
}

SCENARIO(datagrams_keep_their_order_boundaries_and_senders)
{
    check_datagrams("127.0.0.1:0", "127.0.0.1:0");
    if (has_ipv6())
        check_datagrams("[::1]:0", "[::1]:0");
    char server[64], client[64];
    snprintf(server, sizeof server, "unix:@ramie-test-server-%d", getpid());
    snprintf(client, sizeof client, "unix:@ramie-test-client-%d", getpid());
    check_datagrams(server, client);
}
