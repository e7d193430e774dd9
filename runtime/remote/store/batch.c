/* Invariant: a batch's number goes with one list of calls. The script keeps the answers to the last
 * number that it ran, so sending a batch twice does its work once. */
#include "remote/store/batch.h"

#include "sys/memory.h"

enum {
    RECEIPT_HEADING = 16,
    MAX_BATCH_BYTES = 4 << 20 /* which its last call may exceed */
};

/* The first part of the script's reply. */
enum {
    UNCHANGED,
    CHANGED,
    MUST_REPLICATE,
    BEHIND /* so much was due that the batch has not run */
};

static void move_all(store_calls *from, store_calls *to)
{
    if (!from->first)
        return;
    from->first->previous = to->last;
    *(to->last ? &to->last->next : &to->first) = from->first;
    to->last = from->last;
    *from = (store_calls){};
}

void ramie_redis_form_batch(store_partition *partition)
{
    if (partition->batch.first)
        return;
    partition->batch_number++;
    store_calls searches = {};
    for (size_t count = 0, size = 0;
         partition->queue.first && count < STORE_MAX_BATCH && size < MAX_BATCH_BYTES; count++) {
        store_call *call = partition->queue.first;
        ramie_redis_unlink(&partition->queue, call);
        bool is_search = call->operation.code < 'a';
        if (is_search && call->is_orphan) {
            ramie_redis_end_call(call, -ECANCELED);
            continue;
        }
        ramie_redis_append(is_search ? &searches : &partition->batch, call);
        call->state = STORE_SENT;
        size += call->strings.size;
    }
    move_all(&searches, &partition->batch);
}

static void add_operation(ramie_output *output, const store_call *call)
{
    store_add_number(output, call->operation.code, 1);
    store_add_number(output, call->operation.flags, 1);
    store_add_number(output, call->operation.id, 8);
    store_add_number(output, call->operation.duration, 8);
    store_add_number(output, call->operation.count, 4);
    ramie_output_add(output, call->strings.data, call->strings.size);
    store_bytes strings = {call->strings.data, call->strings.size, false};
    for (int i = 0; i < 3; i++) {
        if (strings.size > 0)
            store_next_string(&strings);
        else
            store_add_string(output, "", 0);
    }
}

/* Names the record that a call will surely read, so that the script fetches them all at once. */
static store_bytes add_hint(ramie_output *hints, const store_call *call)
{
    const store_operation *operation = &call->operation;
    size_t start = hints->size;
    if (operation->code == STORE_ACKNOWLEDGE) {
        ramie_output_byte(hints, 'l');
    } else if (operation->code == STORE_CLAIM && operation->flags & STORE_IS_ENLISTED) {
        ramie_output_byte(hints, 'w');
        ramie_output_text(hints, call->partition->store->client);
    } else {
        return (store_bytes){};
    }
    store_add_number(hints, operation->id, 8);
    return (store_bytes){hints->data + start, hints->size - start, false};
}

void ramie_redis_send_batch(store_partition *partition, store_node *node, bool is_asking)
{
    enum {
        FIXED_ARGUMENTS = 9,
        MAX_HINT = 25
    };
    store_bytes arguments[STORE_MAX_ARGUMENTS];
    static_assert(FIXED_ARGUMENTS + STORE_MAX_BATCH <= STORE_MAX_ARGUMENTS, "a hint for each");
    ramie_output heading = {}, operations = {}, hints = {};
    size_t count = 0, argument_count = FIXED_ARGUMENTS;
    bool needs_room = false;
    /* With room for all, the hints never move. */
    ramie_output_room(&hints, STORE_MAX_BATCH * MAX_HINT + 1);
    for (const store_call *call = partition->batch.first; call && !hints.failed;
         call = call->next) {
        count++;
        add_operation(&operations, call);
        arguments[argument_count] = add_hint(&hints, call);
        argument_count += arguments[argument_count].size > 0;
        needs_room |= call->operation.code == STORE_WRITE && !partition->is_full;
    }
    store_add_number(&heading, partition->batch_number, 8);
    store_add_number(&heading, (unsigned)is_asking | (unsigned)partition->is_full << 1, 1);
    store_add_number(&heading, partition->index, 1);
    store_add_number(&heading, partition->store->partition_count, 1);
    store_add_number(&heading, count, 4);
    const store_bytes fixed[FIXED_ARGUMENTS] = {
        store_text("EVALSHA"),
        store_text(needs_room ? node->admission.strict : node->admission.lenient),
        store_text("2"),
        store_text(partition->records),
        store_text(partition->order),
        store_text(partition->store->client),
        store_text(partition->channels),
        {heading.data, heading.size, false},
        {operations.data, operations.size, false}};
    memcpy(arguments, fixed, sizeof fixed);
    if (is_asking)
        ramie_redis_queue_words(&node->connection, "ASKING");
    if (heading.failed || operations.failed || hints.failed)
        node->connection.output.failed = true;
    else
        ramie_redis_queue(&node->connection, arguments, argument_count);
    ramie_output_free(&heading);
    ramie_output_free(&operations);
    ramie_output_free(&hints);
}

bool ramie_redis_is_outcome(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ARRAY && reply->elements == 4;
}

bool ramie_redis_must_replicate(const redisReply *reply)
{
    return ramie_redis_is_outcome(reply) && reply->element[0]->integer == MUST_REPLICATE;
}

/* Puts calls back at the front of the queue, in their order. */
static void requeue(store_partition *partition, store_calls *calls)
{
    for (store_call *call = calls->first; call; call = call->next)
        call->state = STORE_QUEUED;
    move_all(&partition->queue, calls);
    move_all(calls, &partition->queue);
}

void ramie_redis_postpone_batch(store_partition *partition)
{
    if (!partition->is_in_doubt)
        requeue(partition, &partition->batch);
}

static int read_answer(store_bytes *answers, store_answer *answer)
{
    store_bytes entries = *answers, cursor = store_text("");
    for (store_entry entry; store_next_entry(answers, &entry);)
        continue;
    entries.size -= answers->size;
    uint64_t status = store_next_number(answers, 1);
    answer->status = (store_status)(status % STORE_IS_LONG);
    if (status >= STORE_IS_LONG) {
        answer->id = store_next_number(answers, 8);
        answer->number = store_next_number(answers, 8);
        cursor = store_next_bytes(answers, store_next_number(answers, 1));
    }
    if (answers->is_short)
        return -EPROTO;
    if (cursor.size + entries.size == 0)
        return 0;
    answer->memory = ramie_alloc(cursor.size + entries.size);
    if (!answer->memory)
        return -ENOMEM;
    answer->memory_size = cursor.size + entries.size;
    answer->cursor = answer->entries = cursor;
    answer->cursor.data = memcpy(answer->memory, cursor.data, cursor.size);
    answer->entries.data = memcpy(answer->memory + cursor.size, entries.data, entries.size);
    answer->entries.size = entries.size;
    return 0;
}

static bool had_effect(const store_call *call)
{
    store_code code = call->operation.code;
    store_status status = call->answer.status;
    return store_is_claim(code)
               ? status == STORE_DONE
               : store_is_change(code) && (status == STORE_DONE || status == STORE_MORE);
}

/* Each is its receiver, its number, the floor and a tuple. */
static void deliver_parcels(store_partition *sender, store_bytes parcels)
{
    while (parcels.size > 0) {
        uint64_t receiver = store_next_number(&parcels, 1);
        store_operation delivery = {STORE_DELIVER, .count = sender->index};
        delivery.id = store_next_number(&parcels, 8);
        delivery.duration = store_next_number(&parcels, 8);
        store_bytes tuple = parcels;
        for (int i = 0; i < 3; i++)
            store_next_string(&parcels);
        if (parcels.is_short || receiver >= sender->store->partition_count)
            return;
        store_call *call = ramie_redis_call(delivery);
        if (call)
            ramie_output_add(&call->strings, tuple.data, tuple.size - parcels.size);
        ramie_redis_post(&sender->store->partitions[receiver], call);
    }
}

void ramie_redis_finish_batch(store_partition *partition, const redisReply *reply,
                              bool is_replicated)
{
    long long outcome = reply->element[0]->integer, alarm = reply->element[1]->integer;
    partition->failing_since = 0;
    partition->is_full = false;
    if (outcome == BEHIND) {
        ramie_redis_postpone_batch(partition);
        return;
    }
    partition->is_in_doubt = false;
    partition->has_receipt |= outcome != UNCHANGED;
    if (alarm >= 0)
        ramie_redis_set_alarm(partition, (uint64_t)alarm);
    if (is_replicated)
        deliver_parcels(partition, store_bytes_of(reply->element[3]));

    store_bytes answers = store_bytes_of(reply->element[2]);
    store_next_bytes(&answers, RECEIPT_HEADING);
    store_calls again = {};
    for (store_call *call; (call = partition->batch.first);) {
        ramie_redis_unlink(&partition->batch, call);
        int error = read_answer(&answers, &call->answer);
        if (!error && call->answer.status == STORE_AGAIN)
            ramie_redis_append(&again, call);
        else
            ramie_redis_end_call(call,
                                 !is_replicated && had_effect(call) ? -RAMIE_EUNKNOWN : error);
    }
    requeue(partition, &again);
}

static void fail_each(store_calls *list, int error, int error_of_changes)
{
    store_calls calls = *list;
    *list = (store_calls){};
    for (store_call *call; (call = calls.first);) {
        ramie_redis_unlink(&calls, call);
        ramie_redis_end_call(call,
                             store_is_change(call->operation.code) ? error_of_changes : error);
    }
}

void ramie_redis_fail_calls(store_partition *partition, int error)
{
    fail_each(&partition->batch, error, partition->is_in_doubt ? -RAMIE_EUNKNOWN : error);
    fail_each(&partition->queue, error, error);
    partition->is_in_doubt = false;
}
