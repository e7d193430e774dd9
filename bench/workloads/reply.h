/* A server with a fiber for each connection, which answers each read with a fixed reply. */
#pragma once

#include "../harness/reply.h"

#include <ramie.h>

static bench_reply reply;

/* `work` sees each request, and may be NULL. */
static inline ramie_serve_next answer_requests(ramie_connection *connection,
                                               void (*work)(const char *request))
{
    char request[1024];
    while (ramie_read(connection->io, request, sizeof request, RAMIE_FOREVER) > 0) {
        if (work)
            work(request);
        if (ramie_write(connection->io, reply.text, reply.size, RAMIE_FOREVER) < 0 || reply.closes)
            break;
    }
    return RAMIE_SERVE_CLOSE;
}

static inline ramie_serve_next answer_at_once(ramie_connection *connection)
{
    return answer_requests(connection, NULL);
}

static inline int serve_replies(int argc, char **argv,
                                ramie_serve_next (*handler)(ramie_connection *))
{
    reply = bench_make_reply(argc, argv);
    ramie_io listener;
    ramie_server *server;
    BENCH_CHECK(!ramie_listen(&listener, "127.0.0.1:0", NULL));
    BENCH_CHECK(!ramie_serve(&server, listener, &(ramie_serve_options){.handler = handler}));
    bench_announce(ramie_io_fd(listener));
    return ramie_park(RAMIE_FOREVER);
}
