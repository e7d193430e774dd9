/* A space on a server, reached by ramie:// or unix://. */
#pragma once

#include "remote/link.h"
#include "remote/scheme.h"
#include "space/operations.h"

ramie_connector ramie_client_connect;

typedef struct ramie_client {
    ramie_space space;
    ramie_peer peer;
    ramie_link main;
    ramie_link bulk; /* for long requests and replies, lest they hold up the rest; made on demand */
    _Atomic int64_t watchers_made;
} ramie_client;

static inline ramie_client *ramie_client_of(ramie_space *space)
{
    return ramie_container_of(space, ramie_client, space);
}

/* What to do when the connection is lost before the reply. */
typedef enum ramie_retry {
    RAMIE_RETRY_FREELY, /* to do it twice does no harm */
    RAMIE_RETRY_STALE,  /* if it was done, a second try finds it stale: then the outcome is unknown
                         */
    RAMIE_RETRY_NEVER,
} ramie_retry;

/* A call in the making. Begin it, add its arguments, send it, use the reply, and end it. */
typedef struct ramie_errand {
    ramie_client *client;
    ramie_message message;
    ramie_retry retry;
    bool is_bulky;
    int error;     /* of an argument */
    bool in_doubt; /* an earlier try may have taken effect */
    ramie_reply reply;
} ramie_errand;

ramie_errand ramie_errand_begin(ramie_space *space, const char *verb, ramie_retry retry);
void ramie_errand_text(ramie_errand *errand, const char *text);
void ramie_errand_number(ramie_errand *errand, int64_t number);
void ramie_errand_id(ramie_errand *errand, ramie_id id);
void ramie_errand_seconds(ramie_errand *errand, int64_t nanoseconds);
void ramie_errand_fields(ramie_errand *errand, ramie_fields fields, const void *attachment,
                         size_t attachment_size);

/* Return 0, or the error that the space's call should. The second is for a command that may wait;
 * after success its reply has a leaf. */
int ramie_errand_send(ramie_errand *errand);
int ramie_errand_send_until(ramie_errand *errand, ramie_time deadline);

/* Frees it, and passes `result` on. */
int ramie_errand_end(ramie_errand *errand, int result);

/* The operations that client.c leaves to other files. */
int ramie_client_find(ramie_space *space, const ramie_request *request, ramie_time deadline);
int ramie_client_find_many(ramie_space *space, const ramie_request *request, size_t room,
                           ramie_time deadline);
void ramie_client_confirm_many(ramie_space *space, const ramie_lease *leases, size_t count,
                               int64_t duration, int *results);
int ramie_client_watch(ramie_space *space, ramie_fields pattern, unsigned changes,
                       ramie_watcher *watcher, void **watch);
void ramie_client_unwatch(ramie_space *space, void *watch);
