/* A channel's state, and the steps that single and batched calls share.
 *
 * Invariant: receivers wait only while no item is held, and senders only while there is no room.
 * Whoever finds one waiting claims it and does its copying for it, so that nobody overtakes a
 * waiter, and an item moves only for a wait that can no longer time out or be cancelled. A waiter's
 * `data` is its item. The unlock is each call's last access to the channel. */
#pragma once

#include "sync/batching_lock.h"
#include "sync/claims.h"
#include "sync/fifo.h"

#include <ramie/channel.h>

struct ramie_chan {
    ramie_batching_lock lock; /* protects the rest, but for the sizes, which are constant */
    bool closed;
    ramie_case_queue senders, receivers;
    ramie_fifo items;
};
