/* Receives a server's messages for as long as this client has waiters, and keeps the alarms.
 *
 * Each partition has a channel for this client, and one that tells all clients when something will
 * be due. Nothing runs in the store unasked, so it is a listener that has a dead client's lease
 * expired or its parcel delivered. That is why it subscribes to every partition.
 *
 * Invariant: messages may be lost only while a partition is not subscribed to, and each
 * subscription is followed by a sweep and by a new search of its waiters. */
#include "remote/store/topology.h"
#include "remote/store/waiters.h"

#include <poll.h>

/* Between two sweeps of a partition: where somebody here waits, and elsewhere. */
#define MIN_SWEEP_GAP (5 * RAMIE_MILLISECOND)
#define BYSTANDER_DELAY RAMIE_SECOND

typedef struct listener {
    store_node *node;
    store_connection connection;
    ramie_time next_beat;
    uint64_t arrivals; /* as of the last beat */
    unsigned silent_beats, failures;
} listener;

void ramie_redis_set_alarm(store_partition *partition, uint64_t microseconds)
{
    if (partition->subscription != STORE_SUBSCRIBED || microseconds >= INT64_MAX / 2000)
        return;
    bool is_awaited = partition->waiters + partition->store->roaming_waiters > 0;
    ramie_time alarm =
        ramie_after((int64_t)microseconds * 1000 + (is_awaited ? 0 : BYSTANDER_DELAY));
    if (alarm < partition->last_sweep + MIN_SWEEP_GAP)
        alarm = partition->last_sweep + MIN_SWEEP_GAP;
    /* Replies and messages overtake each other, so only an alarm that goes off is put back. */
    if (alarm < partition->alarm) {
        partition->alarm = alarm;
        ramie_event_set(&partition->owner->news);
    }
}

static void sweep(store_partition *partition, ramie_time now)
{
    partition->alarm = RAMIE_FOREVER;
    partition->last_sweep = now;
    ramie_redis_post(partition, ramie_redis_call((store_operation){.code = STORE_SWEEP}));
}

static void subscribe(listener *self, store_partition *partition)
{
    const char *channels = partition->channels, *client = partition->store->client;
    /* While a slot is moving, the script publishes to the whole cluster. */
    if (partition->store->partition_count > 1)
        ramie_redis_queue_words(&self->connection, "SUBSCRIBE %salarm %s%s", channels, channels,
                                client);
    ramie_redis_queue_words(&self->connection, "SSUBSCRIBE %salarm %s%s", channels, channels,
                            client);
    partition->subscription = STORE_SUBSCRIBING;
}

/* Subscribes and sweeps where it is time to. Returns when to look again, or 0 if the node has no
 * partition left. */
static ramie_time tend_partitions(listener *self, ramie_time now)
{
    store_space *store = self->node->store;
    ramie_time next = 0;
    for (unsigned i = 0; i < store->partition_count; i++) {
        store_partition *partition = &store->partitions[i];
        if (partition->owner != self->node)
            continue;
        if (partition->subscription == STORE_UNSUBSCRIBED)
            subscribe(self, partition);
        if (partition->alarm <= now)
            sweep(partition, now);
        next = next && next < partition->alarm ? next : partition->alarm;
    }
    return next;
}

/* Returns 0, 1 if no waiter has been here since the last beat, or -ETIMEDOUT. */
static int beat(listener *self, ramie_time now)
{
    store_space *store = self->node->store;
    if (store->waiters == 0 && store->arrivals == self->arrivals)
        return 1;
    self->arrivals = store->arrivals;
    self->next_beat = now + store->silence;
    if (self->silent_beats == 1)
        ramie_redis_queue_words(&self->connection, "PING");
    return self->silent_beats++ < 2 ? 0 : -ETIMEDOUT;
}

static int hear(listener *self, const redisReply *reply)
{
    store_space *store = self->node->store;
    self->silent_beats = 0;
    if (reply->type == REDIS_REPLY_ERROR)
        return ramie_redis_follow(self->node, reply) ? 0 : -EAGAIN;
    if (reply->elements != 3)
        return 0;
    const char *kind = store_bytes_of(reply->element[0]).data;
    const char *channel = store_bytes_of(reply->element[1]).data;
    store_partition *partition = ramie_redis_partition_of_channel(store, channel);
    if (!partition || partition->owner != self->node)
        return 0;
    bool is_personal = strcmp(strrchr(channel, ':') ?: "", ":alarm") != 0;
    store_bytes message = store_bytes_of(reply->element[2]);
    if (strcmp(kind, "smessage") == 0 || strcmp(kind, "message") == 0) {
        if (is_personal)
            ramie_redis_read_letter(partition, message);
        else
            ramie_redis_set_alarm(partition, store_next_number(&message, 8));
    } else if (is_personal && strcmp(kind, "ssubscribe") == 0) {
        self->failures = 0;
        partition->subscription = STORE_SUBSCRIBED;
        /* A replica accepts a subscription too, but redirects the sweep. */
        sweep(partition, ramie_now());
        ramie_redis_outdate_waiters(store, partition);
    } else if (is_personal && strcmp(kind, "sunsubscribe") == 0) {
        partition->subscription = STORE_UNSUBSCRIBED;
    }
    return 0;
}

/* Deals with some of what has arrived. Returns 1 if there may be more, else 0 or an error. */
static int hear_some(listener *self)
{
    store_space *store = self->node->store;
    for (int i = 0; i < 256; i++) {
        redisReply *reply;
        int error = ramie_redis_poll(&self->connection, &reply);
        if (error || !reply)
            return error;
        ramie_mutex_lock(&store->mutex);
        error = hear(self, reply);
        ramie_mutex_unlock(&store->mutex);
        freeReplyObject(reply);
        if (error)
            return error;
    }
    ramie_yield();
    return 1;
}

/* Returns 0 when there is nothing more to listen for. */
static int converse(listener *self)
{
    store_node *node = self->node;
    self->next_beat = ramie_after(node->store->silence);
    self->silent_beats = 0;
    for (int heard = 0;;) {
        ramie_time now = ramie_now();
        ramie_mutex_lock(&node->store->mutex);
        ramie_event_reset(&node->news);
        ramie_time next = tend_partitions(self, now);
        int verdict = next == 0 ? 1 : now >= self->next_beat ? beat(self, now) : 0;
        ramie_mutex_unlock(&node->store->mutex);
        verdict = verdict ? verdict : ramie_redis_flush(&self->connection);
        if (verdict)
            return verdict < 0 ? verdict : 0;

        ramie_case cases[] = {ramie_case_io(self->connection.io, POLLIN),
                              ramie_case_event(&node->news)};
        if (heard == 0)
            ramie_select(cases, RAMIE_COUNT_OF(cases),
                         next < self->next_beat ? next : self->next_beat);
        heard = ramie_cancelled() ? -ECANCELED : hear_some(self);
        if (heard < 0)
            return heard;
    }
}

/* Returns whether the listener is still needed. */
static bool lose_subscriptions(store_node *node)
{
    store_space *store = node->store;
    bool is_needed = false;
    ramie_mutex_lock(&store->mutex);
    for (unsigned i = 0; i < store->partition_count; i++) {
        if (store->partitions[i].owner == node) {
            store->partitions[i].subscription = STORE_UNSUBSCRIBED;
            is_needed = store->waiters > 0 && !store->is_stopping;
        }
    }
    if (!is_needed) {
        node->listener = NULL;
        store->is_listening_everywhere = false;
    }
    ramie_mutex_unlock(&store->mutex);
    return is_needed;
}

static void *listen_to(void *node)
{
    listener self = {.node = node};
    store_space *store = self.node->store;
    for (;;) {
        int error = ramie_redis_dial(&self.connection, &self.node->url, store->silence, NULL);
        error = error ? error : converse(&self);
        ramie_redis_hang_up(&self.connection);
        if (!lose_subscriptions(node))
            break;
        if (error) {
            ramie_redis_consult_others(node);
            ramie_redis_back_off(++self.failures);
        }
    }
    ramie_wait_group_done(&store->fibers);
    return NULL;
}

int ramie_redis_start_listening(store_space *store)
{
    for (unsigned i = 0; i < store->partition_count && !store->is_listening_everywhere; i++) {
        store_node *node = store->partitions[i].owner;
        int error = ramie_redis_start_fiber(node, &node->listener, listen_to);
        if (error)
            return error;
    }
    store->is_listening_everywhere = true;
    return 0;
}
