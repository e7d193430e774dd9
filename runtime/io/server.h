/* What the accept loop (server.c) and the connections (connection.c) share. */
#pragma once

#include "io/handle.h"

#include <ramie/lock.h>
#include <ramie/server.h>

#include <sys/queue.h>

/* With the descriptor's watch, this is all that an idle connection costs. */
typedef struct ramie_served {
    ramie_connection connection;
    LIST_ENTRY(ramie_served) link; /* under the server's mutex */

    ramie_spinlock lock; /* for the next two */
    bool cancelled;
    ramie_fiber *fiber; /* while one runs the handler */

    /* The wait that has no fiber. They belong to whoever runs or is about to resume the handler. */
    ramie_waiter waiter;
    ramie_case readable;
    ramie_timer timer;
    _Atomic bool one_has_arrived;
    bool expired;
} ramie_served;

struct ramie_server {
    ramie_serve_options options;
    ramie_io listener;
    ramie_fiber *acceptor; /* it outlasts every connection */
    _Atomic bool stopping; /* relaxed: an unpark or the socket's state carries the news */

    alignas(RAMIE_CACHE_LINE) ramie_mutex mutex;
    LIST_HEAD(, ramie_served) connections;
    _Atomic size_t count; /* written under the mutex */
};

/* Has a new fiber call the handler. It never waits and cannot fail. */
void ramie_served_resume(ramie_served *served);

void ramie_served_cancel(ramie_served *served);

/* Takes a closed connection off the list, and frees it. */
void ramie_server_forget(ramie_served *served);
