/* A server and its client, both of which must stay on the process's main thread. */
#pragma once

#include "support/scenario.h"

#include <unistd.h>

static inline ramie_serve_next echo_a_byte(ramie_connection *connection)
{
    char byte;
    CHECK_EQ(gettid(), getpid());
    ssize_t got = ramie_read(connection->io, &byte, 1, RAMIE_NOWAIT);
    if (got == 1)
        CHECK_EQ(ramie_write(connection->io, &byte, 1, RAMIE_FOREVER), 1);
    return got ? RAMIE_SERVE_IDLE : RAMIE_SERVE_CLOSE;
}

static inline void *serve_and_call(void *unused)
{
    ramie_io listener, client;
    ramie_address address;
    ramie_server *server;
    CHECK_OK(ramie_listen(&listener, "127.0.0.1:0", NULL) ||
             ramie_local_address(listener, &address) ||
             ramie_serve(&server, listener, &(ramie_serve_options){.handler = echo_a_byte}) ||
             ramie_connect_any(&client, &address, 1, RAMIE_FOREVER));
    for (char sent = 0, got; sent < 5; sent++) {
        CHECK(!ramie_sleep(RAMIE_MILLISECOND) && ramie_write(client, &sent, 1, RAMIE_FOREVER) == 1);
        CHECK(ramie_read(client, &got, 1, RAMIE_FOREVER) == 1 && got == sent);
    }
    CHECK_OK(ramie_server_drain(server, RAMIE_FOREVER) || ramie_close(client));
    return unused;
}
