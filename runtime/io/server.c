/* The acceptor: one fiber that accepts, and then sees the connections out. Whatever it may be
 * waiting for unparks it: room under the cap, the order to stop, or the last connection's end. */
#include "io/server.h"

#include "io/socket.h"
#include "sys/memory.h"

#include <ramie/runtime.h>

size_t ramie_server_connections(const ramie_server *server)
{
    return ramie_load(&server->count, relaxed);
}

bool ramie_server_stopping(const ramie_server *server)
{
    return ramie_load(&server->stopping, relaxed);
}

void ramie_server_forget(ramie_served *served)
{
    ramie_server *server = served->connection.server;
    ramie_mutex_lock(&server->mutex);
    LIST_REMOVE(served, link);
    size_t before = ramie_server_connections(server);
    ramie_store(&server->count, before - 1, relaxed);
    if (before == 1 || before == server->options.max_connections)
        ramie_unpark(server->acceptor);
    ramie_mutex_unlock(&server->mutex);
    ramie_free(served, sizeof *served);
}

/* Returns 0, or the error that ends accepting. The record is made first, so that a lack of memory
 * leaves the newcomer in the backlog. */
static int accept_one(ramie_server *server)
{
    if (ramie_server_connections(server) >= server->options.max_connections)
        return ramie_park(RAMIE_FOREVER);
    ramie_served *served = ramie_alloc(sizeof *served);
    if (!served)
        return ramie_sleep(10 * RAMIE_MILLISECOND);
    *served = (ramie_served){.connection = {.server = server, .context = server->options.context}};
    int error = ramie_accept(server->listener, &served->connection.io, RAMIE_FOREVER);
    if (error) {
        ramie_free(served, sizeof *served);
        return error;
    }
    ramie_mutex_lock(&server->mutex);
    LIST_INSERT_HEAD(&server->connections, served, link);
    ramie_bump(&server->count, 1, relaxed);
    ramie_mutex_unlock(&server->mutex);
    ramie_served_resume(served);
    return 0;
}

static void for_each_connection(ramie_server *server, void (*visit)(ramie_served *))
{
    ramie_mutex_lock(&server->mutex);
    for (ramie_served *at = LIST_FIRST(&server->connections); at; at = LIST_NEXT(at, link))
        visit(at);
    ramie_mutex_unlock(&server->mutex);
}

/* This makes the socket readable for good, so it also wakes an idle connection. */
static void end_reads(ramie_served *served)
{
    ramie_shutdown(served->connection.io, SHUT_RD);
}

/* False if it was cancelled first. The mutex keeps the last connection's unpark before this
 * fiber's end. */
static bool await_connections(ramie_server *server)
{
    for (;;) {
        ramie_mutex_lock(&server->mutex);
        bool none = LIST_EMPTY(&server->connections);
        ramie_mutex_unlock(&server->mutex);
        if (none || ramie_park(RAMIE_FOREVER))
            return none;
    }
}

static void *run_acceptor(void *arg)
{
    ramie_server *server = arg;
    int error = 0;
    while (!error && !ramie_server_stopping(server))
        error = accept_one(server);
    if (ramie_server_stopping(server))
        error = 0;
    while (!ramie_server_stopping(server) && !ramie_park(RAMIE_FOREVER))
        ;

    for_each_connection(server, end_reads);
    if (!await_connections(server)) {
        for_each_connection(server, ramie_served_cancel);
        ramie_shield_begin();
        await_connections(server);
        ramie_shield_end();
        error = -ECANCELED;
    }
    return (void *)(intptr_t)error;
}

int ramie_serve(ramie_server **started, ramie_io listener, const ramie_serve_options *options)
{
    if (!options || !options->handler || options->idle_timeout < 0 ||
        options->stack_size > RAMIE_MAX_STACK_SIZE)
        return -EINVAL;
    int listening = 0;
    int error = ramie_get_option(listener, SOL_SOCKET, SO_ACCEPTCONN, &listening, sizeof listening);
    if (error < 0 || !listening)
        return error < 0 ? error : -EINVAL;

    ramie_server *server = ramie_alloc_lines(sizeof *server);
    if (!server)
        return -ENOMEM;
    *server = (ramie_server){.options = *options, .listener = listener};
    if (!options->max_connections)
        server->options.max_connections = SIZE_MAX;
    error = ramie_fiber_create(&server->acceptor, run_acceptor, server,
                               &(ramie_spawn_options){.name = "acceptor"});
    if (error) {
        ramie_free_lines(server, sizeof *server);
        return error;
    }
    *started = server;
    ramie_fiber_launch(server->acceptor, false);
    return 0;
}

void ramie_server_stop(ramie_server *server)
{
    /* The close orders this before the acceptor's -EBADF. */
    ramie_store(&server->stopping, true, relaxed);
    ramie_close(server->listener);
    ramie_unpark(server->acceptor);
}

int ramie_server_drain(ramie_server *server, ramie_time deadline)
{
    ramie_server_stop(server);
    void *result = NULL;
    int error = ramie_join(server->acceptor, &result, deadline);
    int cut_short = error == -ETIMEDOUT || error == -ECANCELED ? error : 0;
    if (cut_short)
        error = ramie_cancel_and_join(server->acceptor, &result);
    ramie_free_lines(server, sizeof *server);
    if (error)
        return error;
    return (intptr_t)result == -ECANCELED ? cut_short : (int)(intptr_t)result;
}
