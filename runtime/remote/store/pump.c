/* Sends a server its partitions' calls, in rounds: a batch for each, and then one WAIT for all.
 *
 * Calls that come during a round make up the next, so batches grow with the load and a lone call
 * waits for nothing. Invariant: a partition is in one pump's round at a time. */
#include "remote/store/batch.h"
#include "remote/store/topology.h"

#include <poll.h>

/* Half the time for which the script keeps a receipt: a batch is never sent again after that. */
#define MAX_OUTAGE (300 * RAMIE_SECOND)

typedef struct round {
    size_t count;
    struct part {
        store_partition *partition;
        bool is_asking;
        redisReply *reply; /* NULL if none came */
    } parts[STORE_CLUSTER_PARTITIONS];
    bool is_replicated;
} round;

static store_node *destination(const store_partition *partition)
{
    return partition->importer ? partition->importer : partition->owner;
}

static bool needs_round(const store_partition *partition)
{
    return !partition->is_in_round && (partition->queue.first || partition->batch.first);
}

static bool has_work(const store_node *node)
{
    const store_space *store = node->store;
    for (unsigned i = 0; i < store->partition_count && !store->is_stopping; i++) {
        if (destination(&store->partitions[i]) == node && needs_round(&store->partitions[i]))
            return true;
    }
    return false;
}

static bool is_lasting(int error)
{
    return error == -EACCES || error == -EPROTO || error == -ENOTSUP;
}

static void note_failure(store_partition *partition, int error)
{
    ramie_time now = ramie_now();
    if (!partition->failing_since)
        partition->failing_since = now;
    if (is_lasting(error)) {
        ramie_redis_fail_calls(partition, error);
    } else if (store_is_closed(partition->store)) {
        ramie_redis_fail_calls(partition, -ENOTCONN);
    } else if (partition->is_in_doubt && now - partition->failing_since > MAX_OUTAGE) {
        ramie_redis_fail_calls(partition, -ENOTCONN);
        partition->failing_since = now;
    }
}

static bool connect_node(store_node *node)
{
    store_space *store = node->store;
    /* To send into a connection that the server has closed would put a batch in doubt. */
    if (store_is_open(&node->connection) && ramie_now() - node->last_used > RAMIE_MILLISECOND &&
        ramie_wait_io(node->connection.io, POLLIN, RAMIE_NOWAIT) == 0) {
        redisReply *reply;
        if (ramie_redis_poll(&node->connection, &reply) || reply)
            ramie_redis_hang_up(&node->connection);
        freeReplyObject(reply);
    }
    if (store_is_open(&node->connection))
        return true;
    ramie_problem problem;
    int error = ramie_redis_admit(&node->connection, &node->url, store->database, store->silence,
                                  &node->admission, &problem);
    if (!error)
        return true;
    ramie_mutex_lock(&store->mutex);
    store->problem = problem;
    for (unsigned i = 0; i < store->partition_count; i++) {
        store_partition *partition = &store->partitions[i];
        if (destination(partition) == node && needs_round(partition)) {
            partition->importer = NULL;
            note_failure(partition, error);
            ramie_redis_start_pump(partition);
        }
    }
    ramie_mutex_unlock(&store->mutex);
    return false;
}

static void begin_round(store_node *node, round *current)
{
    store_space *store = node->store;
    current->count = 0;
    current->is_replicated = true;
    ramie_mutex_lock(&store->mutex);
    for (unsigned i = 0; i < store->partition_count; i++) {
        store_partition *partition = &store->partitions[i];
        if (destination(partition) != node || !needs_round(partition))
            continue;
        current->parts[current->count++] = (struct part){partition, partition->importer, NULL};
        partition->importer = NULL;
        partition->is_in_round = true;
        ramie_redis_form_batch(partition);
    }
    ramie_mutex_unlock(&store->mutex);
}

/* The reply to ROLE lists the replicas that are in step. */
static int await_replicas(store_connection *connection, const redisReply *role, bool *have_all)
{
    if (role->elements != 3 || strcmp(store_bytes_of(role->element[0]).data, "master") != 0) {
        *have_all = false;
        return 0;
    }
    size_t replicas = role->element[2]->elements;
    if (replicas == 0)
        return 0;
    ramie_redis_queue_words(connection, "WAIT %u %u", (unsigned)replicas,
                            (unsigned)(connection->silence * 2 / 5 / RAMIE_MILLISECOND) + 1);
    redisReply *reply;
    int error = ramie_redis_receive(connection, &reply);
    if (!error) {
        *have_all = reply->type == REDIS_REPLY_INTEGER && reply->integer >= (long long)replicas;
        freeReplyObject(reply);
    }
    return error;
}

static int exchange(store_node *node, round *current)
{
    store_connection *connection = &node->connection;
    for (size_t i = 0; i < current->count; i++)
        ramie_redis_send_batch(current->parts[i].partition, node, current->parts[i].is_asking);
    ramie_redis_queue_words(connection, "ROLE");

    int error = 0;
    bool must_replicate = false;
    for (size_t i = 0; i < current->count && !error; i++) {
        struct part *part = &current->parts[i];
        redisReply *asked = NULL;
        error = part->is_asking ? ramie_redis_receive(connection, &asked) : 0;
        freeReplyObject(asked);
        error = error ? error : ramie_redis_receive(connection, &part->reply);
        must_replicate |= !error && ramie_redis_must_replicate(part->reply);
    }
    redisReply *role = NULL;
    error = error ? error : ramie_redis_receive(connection, &role);
    if (!error && must_replicate)
        error = await_replicas(connection, role, &current->is_replicated);
    freeReplyObject(role);
    node->last_used = ramie_now();
    return error;
}

typedef enum progress {
    BROKEN, /* the connection is no good, and the server may not be */
    STALLED,
    ADVANCED
} progress;

static progress conclude(store_node *node, const struct part *part, bool is_replicated)
{
    store_partition *partition = part->partition;
    const redisReply *reply = part->reply;
    if (ramie_redis_is_outcome(reply)) {
        ramie_redis_finish_batch(partition, reply, is_replicated);
        return ADVANCED;
    }
    ramie_redis_postpone_batch(partition);
    if (store_is_error(reply, "OOM") && !partition->is_full) {
        partition->is_full = true;
        return ADVANCED;
    }
    if (ramie_redis_follow(node, reply))
        return STALLED;
    note_failure(partition, ramie_redis_explain(reply, &node->store->problem));
    return store_is_error(reply, "TRYAGAIN") ? STALLED : BROKEN;
}

static progress run_round(store_node *node)
{
    store_space *store = node->store;
    round current;
    begin_round(node, &current);
    if (current.count == 0)
        return ADVANCED;
    int error = exchange(node, &current);

    bool is_broken = error, has_advanced = false;
    ramie_mutex_lock(&store->mutex);
    for (size_t i = 0; i < current.count; i++) {
        struct part *part = &current.parts[i];
        if (error) {
            /* Even with its reply, a batch may not have reached the replicas. */
            ramie_problem_set(&store->problem, "no answer from the store: %s", strerror(-error));
            part->partition->is_in_doubt = true;
            note_failure(part->partition, -ECONNRESET);
        } else {
            progress made = conclude(node, part, current.is_replicated);
            is_broken |= made == BROKEN;
            has_advanced |= made == ADVANCED;
        }
        part->partition->is_in_round = false;
        ramie_redis_start_pump(part->partition);
        freeReplyObject(part->reply);
    }
    ramie_mutex_unlock(&store->mutex);
    return is_broken ? BROKEN : has_advanced ? ADVANCED : STALLED;
}

static void *pump(void *argument)
{
    store_node *node = argument;
    store_space *store = node->store;
    for (unsigned failures = 0;;) {
        /* Callers that are ready to run get into this round. */
        ramie_yield();
        ramie_mutex_lock(&store->mutex);
        bool goes_on = has_work(node);
        if (!goes_on)
            node->pump = NULL;
        ramie_mutex_unlock(&store->mutex);
        if (!goes_on)
            break;

        progress made = connect_node(node) ? run_round(node) : BROKEN;
        failures = made == ADVANCED ? 0 : failures + 1;
        if (made == BROKEN) {
            ramie_redis_hang_up(&node->connection);
            ramie_redis_consult_others(node);
        }
        /* The pumps of a slot that is half moved pass it back and forth, each one starting anew. */
        ramie_redis_back_off(made == STALLED ? 2 : failures);
    }
    ramie_wait_group_done(&store->fibers);
    return NULL;
}

void ramie_redis_start_pump(store_partition *partition)
{
    store_node *node = destination(partition);
    int error = needs_round(partition) ? ramie_redis_start_fiber(node, &node->pump, pump) : 0;
    if (error)
        ramie_redis_fail_calls(partition, error);
}
