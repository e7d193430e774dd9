/* One RESP client of a service.
 *
 * The session's fiber reads requests and tries each without waiting. One that has to wait is
 * deferred: it runs again from its bytes on a fiber of its own, which a hang-up cancels. Requests
 * behind it are held back, unless it has a tag.
 *
 * Invariant: only the holder of `turn` touches the fields below it, so replies never interleave. */
#pragma once

#include "remote/outbox.h"
#include "remote/resp_request.h"
#include "remote/service.h"

#include <ramie/sync.h>

extern const ramie_protocol ramie_resp_protocol;

/* A worker asks for the same pattern again and again, so the latest one is kept parsed. */
typedef struct ramie_known_pattern {
    ramie_word text; /* empty if there is none */
    ramie_fields fields;
    ramie_arena arena; /* holds both */
} ramie_known_pattern;

typedef struct ramie_session {
    ramie_service *service;
    ramie_outbox outbox;
    ramie_wait_group deferred_calls;
    ramie_event resumed; /* the call that held others back has ended */

    ramie_mutex turn;
    ramie_output replies;
    ramie_known_pattern known;
    void *deferred; /* for tsearch(), by tag */
    void *watchers; /* for tsearch(), by name */
    bool admitted;  /* it has given the token, or needs none */
    bool packed;    /* replies have packed tuples in place of JSON */
    bool resp3;
    bool held_back;
    bool quitting; /* no further request is read */
} ramie_session;

/* For the holder of the turn: sends the replies so far, if `at_once` in this fiber. It waits for
 * the client only when too much is unsent. */
void ramie_session_flush(ramie_session *session, bool at_once);

/* Asks the kernel whether the client has hung up, which the session's fiber may not yet know. */
bool ramie_session_is_forsaken(const ramie_session *session);

/* For the session's fiber, with the turn: answers or defers the request just read from `bytes`,
 * after which `following` more have arrived. Returns how many of those it has dealt with too. */
size_t ramie_session_dispatch(ramie_session *session, const ramie_request_reader *request,
                              ramie_word bytes, size_t following, ramie_arena *arena);

/* With the turn: cancels the deferred call that has this tag, if there is one, or all. */
bool ramie_session_abort(ramie_session *session, int64_t tag);
void ramie_session_abort_all(ramie_session *session);

/* Once no call is left. */
void ramie_session_free_watchers(ramie_session *session);

/* For tsearch(): orders structures that begin with an int64_t. */
static inline int ramie_compare_keys(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}
