/* An accept loop with a fiber for each connection, a cap and a graceful stop. */
#ifndef RAMIE_SERVER_H
#define RAMIE_SERVER_H

#include <ramie/io.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_server ramie_server;

typedef struct ramie_connection {
    ramie_io io; /* the server closes it, unless the handler has */
    ramie_server *server;
    void *context; /* from the options */
    void *data;    /* the handler's own; NULL at first */
} ramie_connection;

/* What a handler returns. */
typedef enum ramie_serve_next {
    RAMIE_SERVE_CLOSE,
    /* End this fiber, and call the handler on a new one when the socket is readable. Until then the
     * connection holds no stack. Bytes left in a buffer of yours do not make it readable. */
    RAMIE_SERVE_IDLE,
} ramie_serve_next;

/* A zero field means its default. */
typedef struct ramie_serve_options {
    /* Required. It is first called as soon as the connection is accepted. */
    ramie_serve_next (*handler)(ramie_connection *connection);
    /* Runs on a fiber just before each connection is closed, for whatever reason; frees `data`. */
    void (*closing)(ramie_connection *connection);
    void *context;
    /* At this many, idle ones included, newcomers wait in the backlog. Default: as many as there
     * are descriptors for. */
    size_t max_connections;
    /* Nanoseconds after which a connection that has stayed RAMIE_SERVE_IDLE is closed. Default:
     * never. */
    int64_t idle_timeout;
    /* Of the handlers' fibers. Default: the runtime's. */
    size_t stack_size;
} ramie_serve_options;

/* Starts serving, and returns. On success the server owns the listener, and ramie_stop() waits
 * until the server has been drained. */
RAMIE_API int ramie_serve(ramie_server **server, ramie_io listener,
                          const ramie_serve_options *options);

/* Begins to drain, without waiting: closes the listener and ends reads, so that handlers get what
 * has arrived and then the end of the stream. Writes go on. A handler may call it. */
RAMIE_API void ramie_server_stop(ramie_server *server);

/* Whether it has been told to stop. */
RAMIE_API bool ramie_server_stopping(const ramie_server *server);

/* Stops the server, waits for its connections to end, and frees it. At the deadline, or if the
 * caller is cancelled, it cancels the handlers that are left, waits for them to return, and gives
 * -ETIMEDOUT or -ECANCELED. Else it gives 0, or the error that ended accepting early. A handler
 * must not call it. */
RAMIE_API int ramie_server_drain(ramie_server *server, ramie_time deadline);

/* The number of open connections. */
RAMIE_API size_t ramie_server_connections(const ramie_server *server);

RAMIE_END_DECLS

#endif
