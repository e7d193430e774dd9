#include "sync/channel.h"

#include "sys/pool.h"

int ramie_chan_new(ramie_chan **chan, size_t item_size, size_t capacity)
{
    ramie_chan *made = ramie_pool_alloc_lines(sizeof *made);
    if (!made)
        return -ENOMEM;
    *made = (ramie_chan){};
    int error = ramie_fifo_init(&made->items, item_size, capacity);
    if (error)
        ramie_pool_free_lines(made, sizeof *made);
    else
        *chan = made;
    return error;
}

void ramie_chan_free(ramie_chan *chan)
{
    if (!chan)
        return;
    ramie_batching_acquire(&chan->lock);
    if (chan->senders.first || chan->receivers.first)
        ramie_panic("ramie_chan_free: someone is waiting on the channel");
    ramie_fifo_destroy(&chan->items);
    ramie_pool_free_lines(chan, sizeof *chan);
}

/* These two are called under the lock. They drop it and return the result, or keep it and return
 * RAMIE_PENDING. */

RAMIE_INLINE int send_locked(ramie_chan *chan, const void *item)
{
    ramie_case *receiver = ramie_case_queue_claim(&chan->receivers);
    if (receiver) {
        size_t size = chan->items.item_size;
        ramie_batching_release(&chan->lock);
        ramie_copy_item(receiver->data, item, size);
        ramie_case_complete(receiver, 0);
        return 0;
    }
    int result = -EPIPE;
    if (ramie_likely(!chan->closed)) {
        if (chan->items.length == chan->items.capacity)
            return RAMIE_PENDING;
        result = ramie_fifo_push(&chan->items, item) ? 0 : -ENOMEM;
    }
    ramie_batching_release(&chan->lock);
    return result;
}

RAMIE_INLINE int recv_locked(ramie_chan *chan, void *item)
{
    ramie_case *sender = ramie_case_queue_claim(&chan->senders);
    if (chan->items.length) {
        ramie_fifo_pop(&chan->items, item);
        if (sender)
            (void)ramie_fifo_push(&chan->items, sender->data);
        ramie_batching_release(&chan->lock);
    } else if (sender) {
        size_t size = chan->items.item_size;
        ramie_batching_release(&chan->lock);
        ramie_copy_item(item, sender->data, size);
    } else if (ramie_unlikely(chan->closed)) {
        ramie_batching_release(&chan->lock);
        return -EPIPE;
    } else {
        return RAMIE_PENDING;
    }
    if (sender)
        ramie_case_complete(sender, 0);
    return 0;
}

RAMIE_INLINE bool lacks_item(const ramie_chan *chan, const void *item)
{
    return ramie_unlikely(!item) && chan->items.item_size;
}

/* ---- As cases ---- */

static int unlock_if_pending(ramie_chan *chan, int result)
{
    if (result == RAMIE_PENDING)
        ramie_batching_release(&chan->lock);
    return result;
}

static int attempt_send(ramie_case *c)
{
    ramie_chan *chan = c->object;
    if (lacks_item(chan, c->data))
        return -EINVAL;
    ramie_batching_acquire(&chan->lock);
    return unlock_if_pending(chan, send_locked(chan, c->data));
}

static int attempt_recv(ramie_case *c)
{
    ramie_chan *chan = c->object;
    ramie_batching_acquire(&chan->lock);
    return unlock_if_pending(chan, recv_locked(chan, c->data));
}

/* Files `c` in `queue` unless it is ready, or has a partner that is not of its own select. */
RAMIE_INLINE int arm_locked(ramie_case *c, bool ready, ramie_case_queue *queue,
                            const ramie_case_queue *partners)
{
    ramie_chan *chan = c->object;
    /* No partner can have queued since this select last did, and looking again would be quadratic.
     */
    bool again = queue->first && queue->first->previous->waiter == c->waiter;
    const ramie_case *partner = again ? NULL : partners->first;
    while (partner && partner->waiter == c->waiter)
        partner = ramie_case_queue_after(partners, partner);
    bool waits = !ready && !partner && !chan->closed;
    if (waits)
        ramie_case_queue_push(queue, c);
    ramie_batching_release(&chan->lock);
    return waits ? 0 : RAMIE_PENDING;
}

static int arm_send(ramie_case *c)
{
    ramie_chan *chan = c->object;
    ramie_batching_acquire(&chan->lock);
    return arm_locked(c, chan->items.length < chan->items.capacity, &chan->senders,
                      &chan->receivers);
}

static int arm_recv(ramie_case *c)
{
    ramie_chan *chan = c->object;
    ramie_batching_acquire(&chan->lock);
    return arm_locked(c, chan->items.length, &chan->receivers, &chan->senders);
}

static void disarm_send(ramie_case *c)
{
    ramie_chan *chan = c->object;
    ramie_batching_acquire(&chan->lock);
    ramie_case_queue_remove(&chan->senders, c);
    ramie_batching_release(&chan->lock);
}

static void disarm_recv(ramie_case *c)
{
    ramie_chan *chan = c->object;
    ramie_batching_acquire(&chan->lock);
    ramie_case_queue_remove(&chan->receivers, c);
    ramie_batching_release(&chan->lock);
}

static const ramie_case_kind sending = {
    .name = "channel send", .attempt = attempt_send, .arm = arm_send, .disarm = disarm_send};
static const ramie_case_kind receiving = {
    .name = "channel receive", .attempt = attempt_recv, .arm = arm_recv, .disarm = disarm_recv};

ramie_case ramie_case_send(ramie_chan *chan, const void *item)
{
    return (ramie_case){.kind = chan ? &sending : NULL, .object = chan, .data = (void *)item};
}

ramie_case ramie_case_recv(ramie_chan *chan, void *item)
{
    return (ramie_case){.kind = chan ? &receiving : NULL, .object = chan, .data = item};
}

/* ---- As calls ---- */

/* Both are called under the lock, and drop it. Callers use the second, which wraps the first. */
RAMIE_HIDDEN int ramie_chan_park_plainly(ramie_chan *chan, void *item, ramie_time deadline,
                                         const ramie_case_kind *kind) __attribute__((used));
RAMIE_HIDDEN int ramie_chan_park(ramie_chan *chan, void *item, ramie_time deadline,
                                 const ramie_case_kind *kind);
__asm__(RAMIE_MACHINE_WRAP_SWITCHING(ramie_chan_park, ramie_chan_park_plainly));

int ramie_chan_park_plainly(ramie_chan *chan, void *item, ramie_time deadline,
                            const ramie_case_kind *kind)
{
    if (deadline <= RAMIE_NOWAIT) {
        ramie_batching_release(&chan->lock);
        return -ETIMEDOUT;
    }
    ramie_fiber *self = ramie_this_thread()->fiber;
    ramie_case c;
    c.result = RAMIE_PENDING;
    c.kind = kind;
    c.object = chan;
    c.data = item;
    ramie_wait_open(self, &c, RAMIE_WAIT_CANCELLABLE);
    ramie_case_queue_push(kind == &sending ? &chan->senders : &chan->receivers, &c);
    ramie_batching_release(&chan->lock);
    return ramie_wait_park(self, &c, deadline);
}

/* The calls are cut into pieces that reach each other by tail calls, so that the commonest, which
 * moves a word through the queue, saves no register. */

static __attribute__((noinline)) int send_or_park(ramie_chan *chan, const void *item,
                                                  ramie_time deadline)
{
    int result = send_locked(chan, item);
    return result == RAMIE_PENDING ? ramie_chan_park(chan, (void *)item, deadline, &sending)
                                   : result;
}

static __attribute__((noinline)) int recv_or_park(ramie_chan *chan, void *item, ramie_time deadline)
{
    int result = recv_locked(chan, item);
    return result == RAMIE_PENDING ? ramie_chan_park(chan, item, deadline, &receiving) : result;
}

static __attribute__((noinline)) int enter_slowly(ramie_chan *chan, void *item, ramie_time deadline,
                                                  bool sends)
{
    if (sends && lacks_item(chan, item))
        return -EINVAL;
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    ramie_batching_acquire(&chan->lock);
    return sends ? send_or_park(chan, item, deadline) : recv_or_park(chan, item, deadline);
}

/* Takes the lock, unless enter_slowly() would have anything else to do. */
RAMIE_INLINE bool enter_quickly(ramie_chan *chan, const void *item, ramie_time deadline)
{
    ramie_thread *thread = ramie_this_thread();
    if (ramie_unlikely(!item || !thread->fiber || ramie_load(&thread->fiber->cancelled, relaxed) ||
                       !ramie_thread_may_go_on(thread) || !ramie_batching_try(&chan->lock)))
        return false;
    ramie_pace_add(&thread->pace.calls, deadline > RAMIE_NOWAIT);
    return true;
}

int ramie_chan_send(ramie_chan *chan, const void *item, ramie_time deadline)
{
    if (!enter_quickly(chan, item, deadline))
        return enter_slowly(chan, (void *)item, deadline, true);
    ramie_fifo *items = &chan->items;
    if (chan->receivers.first || chan->closed || items->length == items->capacity ||
        !ramie_fifo_needs_no_call(items, &items->writer))
        return send_or_park(chan, item, deadline);
    (void)ramie_fifo_push(items, item);
    ramie_batching_release(&chan->lock);
    return 0;
}

int ramie_chan_recv(ramie_chan *chan, void *item, ramie_time deadline)
{
    if (!enter_quickly(chan, item, deadline))
        return enter_slowly(chan, item, deadline, false);
    ramie_fifo *items = &chan->items;
    if (!items->length && !chan->senders.first && !chan->closed)
        return ramie_chan_park(chan, item, deadline, &receiving);
    if (chan->senders.first || !items->length || !ramie_fifo_needs_no_call(items, &items->reader))
        return recv_or_park(chan, item, deadline);
    ramie_fifo_pop(items, item);
    ramie_batching_release(&chan->lock);
    return 0;
}

int ramie_chan_close(ramie_chan *chan)
{
    ramie_claims refused = {};
    ramie_batching_acquire(&chan->lock);
    int result = chan->closed ? -EPIPE : 0;
    chan->closed = true;
    ramie_claims_add_all(&refused, &chan->senders);
    ramie_claims_add_all(&refused, &chan->receivers);
    ramie_batching_release(&chan->lock);
    ramie_claims_complete(&refused, -EPIPE);
    return result;
}

size_t ramie_chan_length(ramie_chan *chan)
{
    ramie_batching_acquire(&chan->lock);
    size_t length = chan->items.length;
    ramie_batching_release(&chan->lock);
    return length;
}

bool ramie_chan_is_closed(ramie_chan *chan)
{
    ramie_batching_acquire(&chan->lock);
    bool closed = chan->closed;
    ramie_batching_release(&chan->lock);
    return closed;
}

size_t ramie_chan_capacity(const ramie_chan *chan)
{
    return chan->items.capacity;
}

size_t ramie_chan_item_size(const ramie_chan *chan)
{
    return chan->items.item_size;
}
