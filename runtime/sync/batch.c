/* Many of a channel's items under one lock. Each call moves what it can at once, and waits through
 * the single call when that is nothing. */
#include "sync/channel.h"

/* `items` may be NULL. */
static char *item_at(const ramie_chan *chan, const void *items, size_t index)
{
    return items ? (char *)items + index * chan->items.item_size : NULL;
}

static size_t send_now(ramie_chan *chan, const void *items, size_t count)
{
    ramie_claims served = {};
    size_t sent = 0;
    ramie_batching_acquire(&chan->lock);
    for (ramie_case *c; sent < count && (c = ramie_case_queue_claim(&chan->receivers)); sent++) {
        ramie_copy_item(c->data, item_at(chan, items, sent), chan->items.item_size);
        ramie_claims_add(&served, c);
    }
    if (!chan->closed)
        sent += ramie_fifo_push_many(&chan->items, item_at(chan, items, sent), count - sent);
    ramie_batching_release(&chan->lock);
    ramie_claims_complete(&served, 0);
    return sent;
}

/* Waiting senders' items follow those held: into `items` while it has room, then into the channel.
 */
static size_t recv_now(ramie_chan *chan, void *items, size_t room)
{
    ramie_claims served = {};
    ramie_batching_acquire(&chan->lock);
    size_t taken = ramie_fifo_pop_many(&chan->items, items, room);
    for (ramie_case *c; (taken < room || chan->items.length < chan->items.capacity) &&
                        (c = ramie_case_queue_claim(&chan->senders));) {
        if (taken < room)
            ramie_copy_item(item_at(chan, items, taken++), c->data, chan->items.item_size);
        else
            (void)ramie_fifo_push(&chan->items, c->data);
        ramie_claims_add(&served, c);
    }
    ramie_batching_release(&chan->lock);
    ramie_claims_complete(&served, 0);
    return taken;
}

int ramie_chan_send_many(ramie_chan *chan, const void *items, size_t count, ramie_time deadline)
{
    if (count > INT_MAX || (count && !items && chan->items.item_size))
        return -EINVAL;
    int error = ramie_wait_enter(ramie_self(), deadline);
    size_t sent = 0;
    while (!error && sent < count) {
        sent += send_now(chan, item_at(chan, items, sent), count - sent);
        if (sent < count) {
            error = ramie_chan_send(chan, item_at(chan, items, sent), deadline);
            sent += !error;
        }
    }
    return sent ? (int)sent : error;
}

int ramie_chan_recv_many(ramie_chan *chan, void *items, size_t room, ramie_time deadline)
{
    if (!room)
        return -EINVAL;
    if (room > INT_MAX)
        room = INT_MAX;
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    size_t taken = recv_now(chan, items, room);
    if (taken)
        return (int)taken;
    int error = ramie_chan_recv(chan, items, deadline);
    return error ? error : 1 + (int)recv_now(chan, item_at(chan, items, 1), room - 1);
}
