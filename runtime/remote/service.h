/* What a wire protocol gets from the service that runs it: sockets, guards, limits and the drain.
 */
#pragma once

#include "remote/guard.h"
#include "remote/url.h"
#include "sys/atomic.h"

#include <ramie/server.h>

/* One URL being served. A name with several addresses is served on each. */
typedef struct ramie_endpoint {
    ramie_service *service;
    const struct ramie_protocol *protocol;
    ramie_url url;             /* with the port that was bound */
    char text[RAMIE_URL_TEXT]; /* the same */
    void *state;               /* the protocol's own */

    /* The rest is the service's. */
    ramie_server *servers[RAMIE_MAX_ADDRESSES];
    size_t server_count;
    struct ramie_endpoint *next;
} ramie_endpoint;

typedef struct ramie_protocol {
    /* Whether it asks clients for the service's token. If not, the service admits only those from
     * loopback and the allowed networks. Either way it binds beyond loopback only with the guard.
     */
    bool has_token;
    /* Optional: before the first connection, and after the last has ended. */
    int (*open)(ramie_endpoint *endpoint, ramie_problem *problem);
    void (*close)(ramie_endpoint *endpoint);
    /* Serves one admitted connection, on a fiber of its own; the service then closes it. A drain
     * looks like the client's hang-up: the end of the stream. At its deadline this is cancelled. */
    void (*converse)(ramie_endpoint *endpoint, ramie_io connection);
    /* Tells a client why it is not admitted, by `deadline`. The service then closes it, gently. */
    void (*refuse)(ramie_io connection, const char *reason, ramie_time deadline);
} ramie_protocol;

struct ramie_service {
    ramie_space *space;
    ramie_service_options options; /* every limit is filled in, and the strings are NULL */
    ramie_token token;
    _Atomic bool draining;
    bool is_relay; /* the space is a connected one */

    /* The rest is the service's. */
    _Atomic size_t connections, refusals, buffered, waits;
    ramie_networks allowed;
    ramie_endpoint *endpoints;
};

/* Counts `size` bytes against `max_buffered`, or returns false and counts none. Reserve before
 * holding more than some tens of KiB for a client, and refuse its request on failure. */
bool ramie_service_reserve(ramie_service *service, size_t size);
void ramie_service_unreserve(ramie_service *service, size_t size);

/* Whether replies, which cannot be refused once made, have taken the count beyond the limit. */
static inline bool ramie_service_is_overdrawn(ramie_service *service)
{
    return ramie_load(&service->buffered, relaxed) > service->options.max_buffered;
}

/* Likewise counts one of `max_waits`. */
bool ramie_service_begin_wait(ramie_service *service);
void ramie_service_end_wait(ramie_service *service);

/* Ends writing and discards what arrives, until the client hangs up too. To close with bytes unread
 * would reset the connection, and the client might never see the last reply. */
void ramie_hang_up_gently(ramie_io connection, ramie_time deadline);
