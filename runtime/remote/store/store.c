/* Connecting to a store, and leaving it. */
#include "remote/store/batch.h"
#include "remote/store/topology.h"
#include "remote/store/waiters.h"

#include "remote/number.h"
#include "sys/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>

/* How long what was left to the background may hold up ramie_space_free(). */
#define FAREWELL_TIME (2 * RAMIE_SECOND)

int ramie_redis_start_fiber(store_node *node, ramie_fiber **fiber, void *(*run)(void *node))
{
    if (*fiber || node->store->is_stopping)
        return 0;
    ramie_wait_group_add(&node->store->fibers, 1);
    int error = ramie_spawn(fiber, run, node);
    if (error) {
        *fiber = NULL;
        ramie_wait_group_done(&node->store->fibers);
        return error;
    }
    /* The handle stays good while it is in its field, which the fiber needs the mutex to clear. */
    ramie_detach(*fiber);
    return 0;
}

static void close_space(ramie_space *space)
{
    store_space *store = store_of(space);
    ramie_mutex_lock(&store->mutex);
    ramie_store(&store->is_closed, true, relaxed);
    ramie_redis_outdate_waiters(store, NULL);
    ramie_mutex_unlock(&store->mutex);
}

static void stop_fibers(store_space *store)
{
    ramie_time deadline = ramie_after(FAREWELL_TIME);
    bool is_quiet = ramie_event_wait(&store->is_quiet, deadline) == 0;
    ramie_mutex_lock(&store->mutex);
    for (unsigned i = 0; is_quiet && i < store->partition_count; i++) {
        if (store->partitions[i].has_receipt)
            ramie_redis_post(&store->partitions[i],
                             ramie_redis_call((store_operation){.code = STORE_LEAVE}));
    }
    ramie_mutex_unlock(&store->mutex);
    ramie_event_wait(&store->is_quiet, deadline);

    ramie_mutex_lock(&store->mutex);
    store->is_stopping = true;
    for (store_node *node = store->nodes; node; node = node->next) {
        if (node->pump)
            ramie_cancel(node->pump);
        if (node->listener)
            ramie_cancel(node->listener);
    }
    ramie_mutex_unlock(&store->mutex);
    ramie_wait_group_wait(&store->fibers, RAMIE_FOREVER);
}

static void destroy(ramie_space *space)
{
    store_space *store = store_of(space);
    ramie_shield_begin();
    stop_fibers(store);
    ramie_shield_end();
    for (unsigned i = 0; i < store->partition_count; i++)
        ramie_redis_fail_calls(&store->partitions[i], -EPIPE);
    for (store_node *node; (node = store->nodes);) {
        store->nodes = node->next;
        ramie_redis_hang_up(&node->connection);
        explicit_bzero(node->url.password, sizeof node->url.password);
        ramie_free(node, sizeof *node);
    }
    ramie_redis_free_seats(store);
    ramie_free(store->partitions, store->partition_count * sizeof *store->partitions);
    ramie_free(store, sizeof *store);
}

static const ramie_space_operations operations = {
    .write = ramie_redis_write,
    .find = ramie_find_as_batch,
    .gather = ramie_redis_gather,
    .settle = ramie_redis_settle,
    .renew = ramie_redis_renew,
    .cancel = ramie_redis_cancel,
    .stats = ramie_redis_stats,
    .watch = ramie_redis_watch,
    .unwatch = ramie_redis_unwatch,
    .close = close_space,
    .destroy = destroy,
    .write_many = ramie_redis_write_many,
    .find_many = ramie_redis_find_many,
    .confirm_many = ramie_redis_confirm_many,
};

/* No message quotes a part of the URL: a password that was not escaped may have run into any. */
static int read_url(const ramie_url *url, unsigned *database, char name[STORE_MAX_NAME + 1],
                    ramie_problem *problem)
{
    int64_t number = 0;
    const char *digits = url->path + (*url->path == '/');
    if (*digits &&
        (!ramie_parse_integer(digits, strlen(digits), &number) || number < 0 || number > INT32_MAX))
        return ramie_fail(problem, -EINVAL,
                          "the path of a redis:// URL is the number of a database; name a space "
                          "with ?space=NAME");
    *database = (unsigned)number;
    if (!*url->query)
        return 0;
    if (strncmp(url->query, "space=", 6) != 0 || strchr(url->query, '&'))
        return ramie_fail(problem, -EINVAL, "the only parameter of a redis:// URL is ?space=NAME");
    if (ramie_url_parameter(url, "space", name, STORE_MAX_NAME + 1) != 1 || !*name)
        return ramie_fail(problem, -EINVAL, "the name of a space has 1 to %d bytes",
                          STORE_MAX_NAME);
    return 0;
}

static int survey_store(store_space *store, const char *name, ramie_problem *problem)
{
    store_node *seed = store->nodes;
    int error = ramie_redis_admit(&seed->connection, &seed->url, store->database, store->silence,
                                  &seed->admission, problem);
    if (error)
        return error;
    bool is_cluster = seed->admission.is_cluster;
    if (seed->admission.is_replica && !is_cluster)
        return ramie_fail(problem, -EROFS, "the store is a replica; give its primary's address");
    unsigned count = is_cluster ? STORE_CLUSTER_PARTITIONS : 1;
    store->partitions = ramie_alloc(count * sizeof *store->partitions);
    if (!store->partitions)
        return ramie_fail(problem, -ENOMEM, "out of memory");
    store->partition_count = count;
    for (unsigned i = 0; i < count; i++)
        ramie_redis_place(store, i, name);
    ramie_problem_set(&store->problem, "no answer from the store");
    error = is_cluster ? ramie_redis_read_slots(seed, &seed->connection) : 0;
    return error ? ramie_fail(problem, error, "%s", store->problem.text) : 0;
}

/* Has every partition check its format and its server, and delivers the parcels that are overdue.
 * Some of a cluster's partitions may be out of reach. */
static int greet_partitions(store_space *store, ramie_problem *problem)
{
    store_call *calls[STORE_CLUSTER_PARTITIONS];
    unsigned count = store->partition_count, reached = 0;
    for (unsigned i = 0; i < count; i++)
        calls[i] = ramie_redis_submit(&store->partitions[i],
                                      ramie_redis_call((store_operation){.code = STORE_SWEEP}));
    store_limit limit = {ramie_after(store->patience), -ENOTCONN, false};
    int refusal = 0;
    for (unsigned i = 0; i < count; i++) {
        int error = ramie_redis_await(calls[i], &limit, NULL);
        reached += !error;
        refusal = error && error != -ENOTCONN ? error : refusal;
    }
    if (refusal || reached == 0) {
        ramie_mutex_lock(&store->mutex);
        ramie_problem_set(problem, "%s", store->problem.text);
        ramie_mutex_unlock(&store->mutex);
        return refusal ? refusal : -ENOTCONN;
    }
    ramie_event_wait(&store->is_quiet, limit.until);
    return 0;
}

int ramie_redis_connect(ramie_space **space, const ramie_url *url,
                        const ramie_connect_options *options, ramie_problem *problem)
{
    char name[STORE_MAX_NAME + 1] = "default";
    unsigned database;
    int error = read_url(url, &database, name, problem);
    if (error)
        return error;
    uint64_t random;
    if (getentropy(&random, sizeof random) != 0)
        return ramie_fail(problem, -EIO, "no random numbers are to be had");
    store_space *store = ramie_alloc_zeroed(sizeof *store);
    store_node *seed = store ? ramie_alloc_zeroed(sizeof *seed) : NULL;
    if (!seed) {
        ramie_free(store, sizeof *store);
        return ramie_fail(problem, -ENOMEM, "out of memory");
    }
    ramie_space_init(&store->space, &operations);
    (void)snprintf(store->client, sizeof store->client, "%016" PRIx64, random);
    store->database = database;
    store->name_hash = ramie_value_hash(ramie_string(name), 0);
    store->patience = options->patience;
    /* So a call outlasts one connection that has gone dead. */
    store->silence =
        (options->patience < 60 * RAMIE_SECOND ? options->patience : 60 * RAMIE_SECOND) / 2;
    store->last_tour = ramie_now();
    store->nodes = seed;
    ramie_event_set(&store->is_quiet);
    seed->store = store;
    seed->url = *url;

    error = survey_store(store, name, problem);
    error = error ? error : greet_partitions(store, problem);
    if (error) {
        close_space(&store->space);
        destroy(&store->space);
        return error;
    }
    *space = &store->space;
    return 0;
}
