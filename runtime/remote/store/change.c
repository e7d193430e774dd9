/* Writes, and the calls that name a tuple or a lease by its id. */
#include "remote/store/call.h"
#include "remote/store/sieve.h"

#include "sys/memory.h"

/* Gives the call a tuple, and returns the partition that it belongs in. After an error, which a
 * call that is NULL is too, the call has been freed. */
static int add_tuple(store_space *store, store_call *call, ramie_fields tuple,
                     const ramie_write_options *options, store_partition **partition)
{
    uint64_t head = 0;
    int error =
        call ? ramie_redis_add_tuple(&call->strings, tuple, options ? options->attachment : NULL,
                                     options ? options->attachment_size : 0, &head)
             : -ENOMEM;
    *partition = store_partition_for_head(store, head);
    if (error)
        ramie_redis_free_call(call);
    return error;
}

static int await_write(store_space *store, store_call *call, store_limit *limit, ramie_id *id)
{
    store_answer answer;
    int error = ramie_redis_await(call, limit, &answer);
    if (error)
        return error == -ENOTCONN && store_is_closed(store) ? -EPIPE : error;
    if (answer.status == STORE_FULL)
        return -ENOSPC;
    if (id)
        *id = answer.id;
    return 0;
}

int ramie_redis_write(ramie_space *space, ramie_fields tuple, const ramie_write_options *options,
                      ramie_time deadline)
{
    store_space *store = store_of(space);
    if (store_is_closed(store))
        return -EPIPE;
    store_operation operation = {.code = STORE_WRITE};
    if (options) {
        operation.flags =
            (options->id ? STORE_IS_NAMED : 0) | (options->lifetime < 0 ? STORE_IS_FLEETING : 0);
        operation.duration = store_microseconds(options->lifetime);
    }
    store_call *call = ramie_redis_call(operation);
    store_partition *partition;
    int error = add_tuple(store, call, tuple, options, &partition);
    if (error)
        return error;
    store_limit limit = ramie_redis_limit(store, deadline);
    return await_write(store, ramie_redis_submit(partition, call), &limit,
                       options ? options->id : NULL);
}

/* Writes side by side, and adds to `*written` how many in a row succeeded. */
static int write_group(store_space *store, store_call **calls, size_t count, ramie_time deadline,
                       size_t *written)
{
    for (size_t i = 0; i < count; i++)
        ramie_redis_submit(calls[i]->partition, calls[i]);
    store_limit limit = ramie_redis_limit(store, deadline);
    int first_error = 0;
    for (size_t i = 0; i < count; i++) {
        int error = await_write(store, calls[i], &limit, NULL);
        /* A count cannot describe a gap. */
        if (error == -RAMIE_EUNKNOWN || (first_error && !error))
            first_error = -RAMIE_EUNKNOWN;
        first_error = first_error ? first_error : error;
        *written += !first_error;
    }
    return first_error;
}

int ramie_redis_write_many(ramie_space *space, const ramie_fields *tuples, size_t count,
                           ramie_time deadline)
{
    store_space *store = store_of(space);
    store_call **calls = ramie_alloc(count * sizeof *calls);
    size_t made = 0, sent = 0, written = 0;
    int error = calls ? 0 : -ENOMEM;
    while (!error && made < count) {
        store_partition *partition;
        calls[made] = ramie_redis_call((store_operation){.code = STORE_WRITE});
        error = add_tuple(store, calls[made], tuples[made], NULL, &partition);
        if (!error)
            calls[made++]->partition = partition;
    }
    while (!error && sent < count && !store_is_closed(store)) {
        size_t group = count - sent < STORE_MAX_BATCH ? count - sent : STORE_MAX_BATCH;
        error = write_group(store, calls + sent, group, deadline, &written);
        sent += group;
    }
    while (sent < made)
        ramie_redis_free_call(calls[sent++]);
    ramie_free(calls, count * sizeof *calls);
    if (written > 0 && error != -RAMIE_EUNKNOWN)
        return (int)written;
    return error ? error : -EPIPE;
}

static int verdict(int error, const store_answer *answer)
{
    return error ? error : answer->status == STORE_REFUSED ? -ESTALE : 0;
}

static int perform_by_id(store_space *store, store_call *call, ramie_id id, store_answer *answer)
{
    return verdict(
        ramie_redis_perform(store_partition_for_id(store, id), call, RAMIE_NOWAIT, answer), answer);
}

static int change(ramie_space *space, store_operation operation)
{
    store_answer answer;
    return perform_by_id(store_of(space), ramie_redis_call(operation), operation.id, &answer);
}

static int acknowledge_with(store_space *store, ramie_id lease, ramie_fields result)
{
    store_call *call = ramie_redis_call((store_operation){STORE_ACKNOWLEDGE, .id = lease});
    store_partition *receiver;
    int error = add_tuple(store, call, result, NULL, &receiver);
    if (error)
        return error;
    call->operation.count = receiver->index;
    store_answer parcel;
    error = perform_by_id(store, call, lease, &parcel);
    if (error || parcel.status != STORE_MORE)
        return error;

    /* The result is safe in the outbox: if this fails, it is delivered later. */
    call = ramie_redis_call((store_operation){STORE_DELIVER, 0, parcel.id, parcel.number,
                                              store_partition_for_id(store, lease)->index});
    if (add_tuple(store, call, result, NULL, &receiver) == 0)
        ramie_redis_perform(receiver, call, RAMIE_NOWAIT, NULL);
    return 0;
}

int ramie_redis_settle(ramie_space *space, ramie_id lease, ramie_settlement how,
                       const ramie_fields *result)
{
    if (result)
        return acknowledge_with(store_of(space), lease, *result);
    return change(space, (store_operation){.code = how == RAMIE_ACKNOWLEDGE ? STORE_ACKNOWLEDGE
                                                                            : STORE_GIVE_BACK,
                                           .flags = how == RAMIE_RELEASE ? STORE_ATTEMPT_COUNTS : 0,
                                           .id = lease});
}

int ramie_redis_renew(ramie_space *space, ramie_id id, int64_t duration)
{
    return change(
        space, (store_operation){STORE_RENEW, .id = id, .duration = store_microseconds(duration)});
}

/* Applies `operation` to each side by side. Returns whether any may have reached the store. */
static bool change_group(store_space *store, store_operation operation, const ramie_lease *leases,
                         size_t count, int *results)
{
    store_call *calls[STORE_MAX_BATCH];
    for (size_t i = 0; i < count; i++) {
        operation.id = leases[i].id;
        calls[i] = ramie_redis_submit(store_partition_for_id(store, operation.id),
                                      ramie_redis_call(operation));
    }
    store_limit limit = ramie_redis_limit(store, RAMIE_NOWAIT);
    bool reached = false;
    for (size_t i = 0; i < count; i++) {
        store_answer answer;
        results[i] = verdict(ramie_redis_await(calls[i], &limit, &answer), &answer);
        reached |= results[i] != -ENOTCONN;
    }
    return reached;
}

void ramie_redis_confirm_many(ramie_space *space, const ramie_lease *leases, size_t count,
                              int64_t duration, int *results)
{
    store_operation operation = {duration ? STORE_RENEW : STORE_ACKNOWLEDGE,
                                 .duration = store_microseconds(duration)};
    size_t done = 0;
    /* A store that is away has had its patience. */
    for (bool reached = true; reached && done < count;) {
        size_t group = count - done < STORE_MAX_BATCH ? count - done : STORE_MAX_BATCH;
        reached = change_group(store_of(space), operation, leases + done, group, results + done);
        done += group;
    }
    while (done < count)
        results[done++] = -ENOTCONN;
}

int ramie_redis_cancel(ramie_space *space, ramie_id id)
{
    return change(space, (store_operation){STORE_CANCEL, .id = id});
}
