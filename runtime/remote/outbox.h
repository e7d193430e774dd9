/* Bytes on their way to a socket, from any number of senders, none of whom waits for it.
 *
 * While some are queued a fiber writes them, and so what is posted meanwhile shares a system call.
 * After a failure the socket is shut down, which its reader notices, and the rest is dropped. */
#pragma once

#include "remote/buffer.h"
#include "sys/atomic.h"

#include <ramie/io.h>
#include <ramie/lock.h>

/* What a connection may hold without counting as large. */
#define RAMIE_SMALL_BUFFER ((size_t)64 << 10)

/* Ready once `io` and `account` are set and the rest zeroed. */
typedef struct ramie_outbox {
    ramie_io io;
    _Atomic size_t *account;    /* NULL, or a total to which the unsent bytes are added */
    _Atomic size_t unsent;      /* a hint, as is the next, so both are relaxed */
    _Atomic size_t full_pieces; /* counts writes of RAMIE_SMALL_BUFFER bytes */

    ramie_mutex lock; /* guards the rest */
    ramie_cond idle;
    ramie_output queued;
    bool sending;
    _Atomic bool broken; /* outside the lock, a hint */
} ramie_outbox;

/* Both leave `bytes` empty. The second first writes what the socket takes at once. */
void ramie_outbox_post(ramie_outbox *outbox, ramie_output *bytes);
void ramie_outbox_send(ramie_outbox *outbox, ramie_output *bytes);

/* Waits until nothing is queued. At the deadline, or on cancellation, it fails the outbox first. */
void ramie_outbox_settle(ramie_outbox *outbox, ramie_time deadline);
