/* What is known here is only a guess: a server that does not have a slot says who does. */
#include "remote/store/topology.h"

#include "sys/memory.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SLOTS_PER_PARTITION = STORE_SLOTS / STORE_CLUSTER_PARTITIONS
};

/* The cluster's hash of a key's {tag}: CRC-16 as in XMODEM. */
static unsigned slot_of_tag(const char *tag, size_t size)
{
    unsigned crc = 0;
    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned)(unsigned char)tag[i] << 8;
        for (int bit = 0; bit < 8; bit++)
            crc = crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0);
    }
    return crc % STORE_SLOTS;
}

void ramie_redis_place(store_space *store, unsigned index, const char *name)
{
    store_partition *partition = &store->partitions[index];
    *partition = (store_partition){
        .store = store, .index = index, .owner = store->nodes, .alarm = RAMIE_FOREVER};
    /* The lowest number that hashes into the partition's share of the slots. */
    char tag[12];
    unsigned number = 0;
    do
        partition->slot = slot_of_tag(tag, (size_t)snprintf(tag, sizeof tag, "%u", number++));
    while (partition->slot / SLOTS_PER_PARTITION != index);
    (void)snprintf(partition->records, STORE_MAX_KEY, "ramie:{%s}:%s:records", tag, name);
    (void)snprintf(partition->order, STORE_MAX_KEY, "ramie:{%s}:%s:order", tag, name);
    (void)snprintf(partition->channels, STORE_MAX_KEY, "ramie:{%s}:%s:%u:", tag, name,
                   store->database);
}

static store_partition *partition_of_slot(store_space *store, unsigned long slot)
{
    unsigned long index = slot / SLOTS_PER_PARTITION;
    return index < store->partition_count ? &store->partitions[index] : NULL;
}

store_partition *ramie_redis_partition_of_channel(store_space *store, const char *channel)
{
    const char *tag = strchr(channel, '{');
    return tag ? partition_of_slot(store, slot_of_tag(tag + 1, strcspn(tag + 1, "}"))) : NULL;
}

/* A server that does not know another's host means its own. Returns NULL if that cannot be had. */
static store_node *find_node(store_node *informant, store_bytes host, long long port)
{
    if (host.size == 0 || (host.size == 1 && *host.data == '?'))
        host = store_text(informant->url.host);
    if (host.size >= sizeof informant->url.host || port <= 0 || port > UINT16_MAX)
        return NULL;
    store_node **link = &informant->store->nodes;
    for (; *link; link = &(*link)->next) {
        const ramie_url *url = &(*link)->url;
        if (url->port == port && strlen(url->host) == host.size &&
            memcmp(url->host, host.data, host.size) == 0)
            return *link;
    }
    store_node *node = *link = ramie_alloc_zeroed(sizeof *node);
    if (node) {
        node->store = informant->store;
        node->url = informant->url;
        memcpy(node->url.host, host.data, host.size);
        node->url.host[host.size] = '\0';
        node->url.port = (int)port;
    }
    return node;
}

static void move(store_partition *partition, store_node *owner)
{
    store_space *store = partition->store;
    ramie_event_set(&partition->owner->news);
    ramie_event_set(&owner->news);
    partition->owner = owner;
    partition->importer = NULL;
    partition->subscription = STORE_UNSUBSCRIBED;
    store->is_listening_everywhere = false;
    if (store->waiters > 0)
        ramie_redis_start_listening(store);
    ramie_redis_start_pump(partition);
}

bool ramie_redis_follow(store_node *node, const redisReply *reply)
{
    bool has_moved = store_is_error(reply, "MOVED ");
    if (!has_moved && !store_is_error(reply, "ASK "))
        return false;
    char *host;
    store_partition *partition =
        partition_of_slot(node->store, strtoul(strchr(reply->str, ' '), &host, 10));
    const char *colon = strrchr(host, ':');
    if (!partition || *host++ != ' ' || !colon)
        return false;
    store_node *target = find_node(node, (store_bytes){host, (size_t)(colon - host), false},
                                   strtol(colon + 1, NULL, 10));
    if (!target)
        return false;
    if (!has_moved)
        partition->importer = target;
    else if (target != partition->owner)
        move(partition, target);
    return true;
}

/* A range of slots is its first, its last, its primary and its replicas. */
static void learn_range(store_node *informant, store_node *doubted, const redisReply *range)
{
    store_space *store = informant->store;
    for (size_t i = 2; i < range->elements; i++) {
        const redisReply *server = range->element[i];
        store_node *node = server->elements < 2
                               ? NULL
                               : find_node(informant, store_bytes_of(server->element[0]),
                                           server->element[1]->integer);
        for (unsigned index = 0; i == 2 && node && index < store->partition_count; index++) {
            store_partition *partition = &store->partitions[index];
            if (partition->owner == doubted && node != doubted &&
                partition->slot >= range->element[0]->integer &&
                partition->slot <= range->element[1]->integer)
                move(partition, node);
        }
    }
}

static int ask_for_slots(store_node *informant, store_node *doubted, store_connection *connection)
{
    ramie_redis_queue_words(connection, "CLUSTER SLOTS");
    redisReply *reply;
    int error = ramie_redis_receive(connection, &reply);
    if (error)
        return error;
    ramie_mutex_lock(&doubted->store->mutex);
    if (reply->type != REDIS_REPLY_ARRAY)
        error = ramie_redis_explain(reply, &doubted->store->problem);
    for (size_t i = 0; i < reply->elements; i++)
        learn_range(informant, doubted, reply->element[i]);
    ramie_mutex_unlock(&doubted->store->mutex);
    freeReplyObject(reply);
    return error;
}

int ramie_redis_read_slots(store_node *node, store_connection *connection)
{
    return ask_for_slots(node, node, connection);
}

void ramie_redis_consult_others(store_node *node)
{
    store_space *store = node->store;
    ramie_mutex_lock(&store->mutex);
    store_node *other = store->last_consulted;
    do
        other = other && other->next ? other->next : store->nodes;
    while (other == node && store->nodes->next);
    store->last_consulted = other;
    ramie_mutex_unlock(&store->mutex);

    store_connection connection;
    if (other != node && ramie_redis_dial(&connection, &other->url, store->silence, NULL) == 0) {
        ask_for_slots(other, node, &connection);
        ramie_redis_hang_up(&connection);
    }
}

void ramie_redis_back_off(unsigned failures)
{
    enum {
        MAX_DOUBLINGS = 8
    };
    if (failures > 1)
        ramie_sleep(RAMIE_MILLISECOND << (failures < MAX_DOUBLINGS ? failures : MAX_DOUBLINGS));
}
