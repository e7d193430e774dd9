/* The calls in flight on a link. */
#include "remote/link.h"

/* A caller waits this part of the patience beyond its deadline, for the server's own answer. */
enum {
    GRACE_PARTS = 20
};

/* On its caller's stack. The holder of the link's lock completes it. */
typedef struct exchange {
    ramie_event done;
    ramie_reply *reply;
    int result;
} exchange;

typedef struct slot {
    exchange *caller; /* NULL if nobody wants the reply */
    size_t next_free;
    bool used, waits, leases;
} slot;

static slot *slot_at(const ramie_link *link, size_t index)
{
    return (slot *)(void *)link->slots.data + index;
}

static size_t slot_count(const ramie_link *link)
{
    return link->slots.size / sizeof(slot);
}

/* Returns the tag, or -ENOMEM. */
static int64_t occupy(ramie_link *link, slot contents)
{
    size_t index = link->free_slot ? link->free_slot - 1 : slot_count(link);
    if (link->free_slot)
        link->free_slot = slot_at(link, index)->next_free;
    else if (ramie_output_room(&link->slots, sizeof contents))
        link->slots.size += sizeof contents;
    else
        return -ENOMEM;
    contents.used = true;
    *slot_at(link, index) = contents;
    return (int64_t)index;
}

static void vacate(ramie_link *link, size_t index, int result)
{
    exchange *caller = slot_at(link, index)->caller;
    *slot_at(link, index) = (slot){.next_free = link->free_slot};
    link->free_slot = index + 1;
    if (caller) {
        caller->result = result;
        ramie_event_set(&caller->done);
    }
}

static ramie_output *begin_request(ramie_link *link, int64_t tag, size_t words)
{
    ramie_resp_line(&link->scratch, '*', (int64_t)words + 2);
    ramie_output_text(&link->scratch, "$3\r\nTAG\r\n");
    ramie_resp_number(&link->scratch, tag);
    return &link->scratch;
}

static void tell(ramie_link *link, const char *verb, int64_t number)
{
    int64_t tag = ramie_load(&link->up, relaxed) ? occupy(link, (slot){}) : -ENOTCONN;
    if (tag < 0)
        return;
    ramie_output *request = begin_request(link, tag, 2);
    ramie_resp_text(request, verb);
    ramie_resp_number(request, number);
    ramie_outbox_post(&link->outbox, request);
}

void ramie_link_tell(ramie_link *link, const char *verb, int64_t number)
{
    ramie_mutex_lock(&link->lock);
    tell(link, verb, number);
    ramie_mutex_unlock(&link->lock);
}

void ramie_link_ping(ramie_link *link)
{
    ramie_output_text(&link->scratch, "*1\r\n$4\r\nPING\r\n");
    ramie_outbox_post(&link->outbox, &link->scratch);
}

bool ramie_link_deliver(ramie_link *link, int64_t tag, ramie_reply *reply)
{
    if ((size_t)tag >= slot_count(link) || !slot_at(link, tag)->used)
        return false;
    const slot call = *slot_at(link, tag);
    if (call.caller) {
        *call.caller->reply = *reply;
        *reply = (ramie_reply){};
    }
    vacate(link, tag, 0);
    for (size_t i = 0; call.leases && i < ramie_reply_count(reply); i += RAMIE_LEASE_LEAVES)
        tell(link, "UNLEASE", ramie_reply_leaves(reply)[i].integer);
    return true;
}

void ramie_link_fail_calls(ramie_link *link)
{
    for (size_t i = 0; i < slot_count(link); i++)
        if (slot_at(link, i)->used)
            vacate(link, i, -ECONNRESET);
}

void ramie_link_interrupt(ramie_link *link)
{
    ramie_mutex_lock(&link->lock);
    for (size_t i = 0; i < slot_count(link); i++)
        if (slot_at(link, i)->waits)
            tell(link, "ABORT", (int64_t)i);
    ramie_cond_broadcast(&link->changed);
    ramie_mutex_unlock(&link->lock);
}

static int await_connection(ramie_link *link, bool waits, ramie_time reach)
{
    for (;;) {
        if (waits && ramie_load(&link->peer->closed, relaxed))
            return -EPIPE;
        if (ramie_load(&link->up, relaxed))
            return 0;
        if (link->failure == -EACCES)
            return -EACCES;
        int result = ramie_cond_wait(&link->changed, &link->lock, reach);
        if (result < 0)
            return result == -ETIMEDOUT ? -ENOTCONN : result;
    }
}

/* Returns the tag. */
static int64_t submit(ramie_link *link, const ramie_message *message, exchange *caller,
                      ramie_time deadline)
{
    if (message->words.size + RAMIE_MESSAGE_OVERHEAD > ramie_load(&link->max_frame, relaxed))
        return -E2BIG;
    int64_t tag = occupy(link, (slot){caller, 0, true, message->waits, message->leases});
    if (tag < 0)
        return tag;
    bool timed = message->waits && deadline != RAMIE_FOREVER;
    ramie_output *request = begin_request(link, tag, message->count + (timed ? 2 : 0));
    ramie_output_add(request, message->words.data, message->words.size);
    if (timed) {
        ramie_time now = deadline > RAMIE_NOWAIT ? ramie_now() : 0;
        ramie_resp_text(request, "TIMEOUT");
        ramie_resp_seconds(request, deadline > now ? deadline - now : 0);
    }
    /* A plain thread has no neighbours whose requests could share the system call. */
    (ramie_in_fiber() ? ramie_outbox_post : ramie_outbox_send)(&link->outbox, request);
    return tag;
}

/* With the lock, which it gives up meanwhile. Returns whether the reply came after all. */
static bool abort_call(ramie_link *link, exchange *caller, int64_t tag, int64_t grace)
{
    if (ramie_event_is_set(&caller->done))
        return true;
    tell(link, "ABORT", tag);
    ramie_mutex_unlock(&link->lock);
    ramie_shield_begin();
    ramie_event_wait(&caller->done, ramie_after(grace));
    ramie_shield_end();
    ramie_mutex_lock(&link->lock);
    return ramie_event_is_set(&caller->done);
}

int ramie_link_call(ramie_link *link, const ramie_message *message, ramie_reply *reply,
                    ramie_time reach, ramie_time deadline)
{
    if (message->words.failed)
        return -ENOMEM;
    exchange caller = {.reply = reply};
    ramie_mutex_lock(&link->lock);
    int64_t tag = await_connection(link, message->waits, reach);
    if (tag == 0)
        tag = submit(link, message, &caller, deadline);
    ramie_mutex_unlock(&link->lock);
    if (tag < 0)
        return (int)tag;

    int64_t grace = link->peer->patience / GRACE_PARTS;
    bool bounded = deadline > RAMIE_NOWAIT && deadline < RAMIE_FOREVER - grace;
    ramie_time now = bounded ? ramie_now() : 0;
    int result = ramie_event_wait(&caller.done, !bounded         ? RAMIE_FOREVER
                                                : deadline > now ? deadline + grace
                                                                 : ramie_after(grace));
    if (result == 0)
        return caller.result;
    ramie_mutex_lock(&link->lock);
    if (!abort_call(link, &caller, tag, result == -ECANCELED ? grace : 0)) {
        slot_at(link, tag)->caller = NULL;
        caller.result = -RAMIE_EUNKNOWN;
    }
    ramie_mutex_unlock(&link->lock);
    return caller.result;
}
