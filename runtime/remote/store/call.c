#include "remote/store/call.h"

#include "sys/memory.h"

/* What a call that is under way is given beyond a deadline or a cancellation. */
#define GRACE RAMIE_SECOND

store_limit ramie_redis_limit(const store_space *store, ramie_time deadline)
{
    if (deadline == RAMIE_NOWAIT)
        return (store_limit){ramie_after(store->patience), -ENOTCONN, true};
    ramie_time earliest = deadline == RAMIE_FOREVER ? deadline : ramie_after(GRACE);
    return (store_limit){deadline > earliest ? deadline : earliest, -ETIMEDOUT, false};
}

store_call *ramie_redis_call(store_operation operation)
{
    store_call *call = ramie_alloc(sizeof *call);
    if (call)
        *call = (store_call){.operation = operation};
    return call;
}

void ramie_redis_free_answer(store_answer *answer)
{
    ramie_free(answer->memory, answer->memory_size);
    *answer = (store_answer){};
}

void ramie_redis_free_call(store_call *call)
{
    if (!call)
        return;
    ramie_output_free(&call->strings);
    ramie_redis_free_answer(&call->answer);
    ramie_free(call, sizeof *call);
}

void ramie_redis_append(store_calls *calls, store_call *call)
{
    call->next = NULL;
    call->previous = calls->last;
    *(calls->last ? &calls->last->next : &calls->first) = call;
    calls->last = call;
}

void ramie_redis_unlink(store_calls *calls, store_call *call)
{
    *(call->previous ? &call->previous->next : &calls->first) = call->next;
    *(call->next ? &call->next->previous : &calls->last) = call->previous;
}

static void count_finished(store_space *store)
{
    if (--store->unfinished_calls == 0)
        ramie_event_set(&store->is_quiet);
}

static void enqueue(store_partition *partition, store_call *call)
{
    if (partition->store->unfinished_calls++ == 0)
        ramie_event_reset(&partition->store->is_quiet);
    call->partition = partition;
    if (call->strings.failed) {
        ramie_redis_end_call(call, -ENOMEM);
        return;
    }
    ramie_redis_append(&partition->queue, call);
    ramie_redis_start_pump(partition);
}

store_call *ramie_redis_submit(store_partition *partition, store_call *call)
{
    if (call) {
        ramie_mutex_lock(&partition->store->mutex);
        enqueue(partition, call);
        ramie_mutex_unlock(&partition->store->mutex);
    }
    return call;
}

/* Whatever is posted, the store does without it in the end: leases expire, parcels are sent again
 * and waiters are dropped. So a lack of memory needs no answer. */
void ramie_redis_post(store_partition *partition, store_call *call)
{
    if (call) {
        call->is_orphan = true;
        enqueue(partition, call);
    }
}

void ramie_redis_give_back(store_partition *partition, store_bytes entries)
{
    for (store_entry entry; store_next_entry(&entries, &entry);)
        ramie_redis_post(partition,
                         ramie_redis_call((store_operation){STORE_GIVE_BACK, .id = entry.id}));
}

void ramie_redis_tour(store_space *store)
{
    store->last_tour = ramie_now();
    for (unsigned i = 0; i < store->partition_count; i++)
        ramie_redis_post(&store->partitions[i],
                         ramie_redis_call((store_operation){.code = STORE_SWEEP}));
}

void ramie_redis_end_call(store_call *call, int error)
{
    store_space *store = call->partition->store;
    const store_operation *operation = &call->operation;
    if (store_is_claim(operation->code) && (error || call->is_orphan))
        ramie_redis_give_back(call->partition, call->answer.entries);
    if (operation->code == STORE_DELIVER && !error)
        ramie_redis_post(&store->partitions[operation->count],
                         ramie_redis_call((store_operation){STORE_CLEAR, .id = operation->id,
                                                            .count = call->partition->index}));
    count_finished(store);
    call->state = STORE_ENDED;
    call->error = error;
    if (call->is_orphan)
        ramie_redis_free_call(call);
    else
        ramie_event_set(&call->ended);
}

/* Returns 0 if the call has ended after all. Otherwise it is no longer the caller's. */
static int abandon(store_call *call, int reason)
{
    store_partition *partition = call->partition;
    ramie_mutex_lock(&partition->store->mutex);
    int error = reason == -ETIMEDOUT && partition->failing_since ? -ENOTCONN : reason;
    if (call->state == STORE_ENDED) {
        error = 0;
    } else if (call->state == STORE_SENT) {
        call->is_orphan = true;
        error = store_is_change(call->operation.code) ? -RAMIE_EUNKNOWN : error;
    } else {
        ramie_redis_unlink(&partition->queue, call);
        count_finished(partition->store);
        ramie_redis_free_call(call);
    }
    ramie_mutex_unlock(&partition->store->mutex);
    return error;
}

void ramie_redis_forsake(store_call *call)
{
    if (call && abandon(call, -ECANCELED) == 0)
        ramie_redis_free_call(call);
}

static bool ends_in_time(store_call *call, store_limit *limit)
{
    if (!limit->is_shielded) {
        int error = ramie_event_wait(&call->ended, limit->until);
        if (error != -ECANCELED)
            return error == 0;
        *limit = (store_limit){ramie_after(GRACE), -ECANCELED, true};
    }
    ramie_shield_begin();
    int error = ramie_event_wait(&call->ended, limit->until);
    ramie_shield_end();
    return error == 0;
}

int ramie_redis_await(store_call *call, store_limit *limit, store_answer *answer)
{
    if (answer)
        *answer = (store_answer){};
    if (!call)
        return -ENOMEM;
    int error = ends_in_time(call, limit) ? 0 : abandon(call, limit->error);
    if (error)
        return error;
    error = call->error;
    if (answer && !error) {
        *answer = call->answer;
        call->answer = (store_answer){};
    }
    ramie_redis_free_call(call);
    return error;
}

int ramie_redis_perform(store_partition *partition, store_call *call, ramie_time deadline,
                        store_answer *answer)
{
    store_limit limit = ramie_redis_limit(partition->store, deadline);
    return ramie_redis_await(ramie_redis_submit(partition, call), &limit, answer);
}
