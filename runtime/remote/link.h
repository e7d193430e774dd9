/* A connection to a server that any number of callers share, and that is made again when lost.
 *
 * Each call in flight has a slot, whose index is its tag. A slot is freed only by its reply or by
 * the loss of the connection, even if its caller has given up, so no reply reaches the wrong call.
 */
#pragma once

#include "remote/guard.h"
#include "remote/outbox.h"
#include "remote/reply.h"
#include "remote/url.h"

#include <ramie/sync.h>

typedef struct ramie_peer {
    ramie_url url;
    ramie_token token;
    int64_t patience;
    /* The space is closed, so no call may wait. A link reads it under its lock. */
    _Atomic bool closed;
} ramie_peer;

/* Down when zeroed but for `peer`. */
typedef struct ramie_link {
    ramie_peer *peer;
    _Atomic bool up;          /* changed under the lock; outside it, a hint */
    _Atomic size_t max_frame; /* the server's, as last heard */

    ramie_mutex lock; /* guards this group */
    ramie_cond changed;
    ramie_fiber *fiber;
    int failure; /* of the latest try at connecting */
    ramie_outbox outbox;
    ramie_output slots, scratch;
    size_t free_slot; /* its index plus one */

    /* The fiber's own. */
    ramie_reply_reader reader;
    size_t signs_of_life;
    unsigned silent_beats;
} ramie_link;

/* A command and its arguments. */
typedef struct ramie_message {
    ramie_output words; /* as bulk strings */
    size_t count;
    bool waits;  /* it takes a TIMEOUT, and can be aborted */
    bool leases; /* if its caller has given up, the leases in its reply are undone */
} ramie_message;

/* A lease in a reply is its id, its attempt and its tuple. */
#define RAMIE_LEASE_LEAVES 3

/* What the words of a message leave free of the server's largest request. */
#define RAMIE_MESSAGE_OVERHEAD 128

/* The first connects at once, and says why it could not. The second does so in the background,
 * unless it has been started before. */
int ramie_link_open(ramie_link *link, ramie_problem *problem);
void ramie_link_start(ramie_link *link);

/* Sends the message once, and waits for its reply. It waits for a connection until `reach`. The
 * server ends a message that waits at `deadline`, and this then gives up a little later.
 *
 * Returns 0 with the reply, whose own error it leaves in it. If nothing was sent: -ENOTCONN,
 * -ECANCELED, -EPIPE, -EACCES, -E2BIG or -ENOMEM. Else -ECONNRESET, or -RAMIE_EUNKNOWN if it gave
 * up.
 */
int ramie_link_call(ramie_link *link, const ramie_message *message, ramie_reply *reply,
                    ramie_time reach, ramie_time deadline);

/* Sends a command with one number, if there is a connection, and ignores the reply. */
void ramie_link_tell(ramie_link *link, const char *verb, int64_t number);

/* After the peer's `closed` is set: aborts the calls that wait. */
void ramie_link_interrupt(ramie_link *link);

/* Once no call is in progress. */
void ramie_link_end(ramie_link *link);

/* ---- Between link.c, which keeps the connection, and link_call.c; with the lock held ---- */

/* Takes the reply over. Returns false if no call has this tag. */
bool ramie_link_deliver(ramie_link *link, int64_t tag, ramie_reply *reply);
void ramie_link_fail_calls(ramie_link *link);
void ramie_link_ping(ramie_link *link);
