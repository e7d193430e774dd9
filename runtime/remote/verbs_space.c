/* The commands that write, find and lease tuples. */
#include "remote/call.h"
#include "remote/json.h"

/* How long a take that had to wait holds its tuples while it checks that the client is there. */
static const int64_t hold_time = 30 * RAMIE_SECOND;

static int explained(ramie_call *call, int result, bool is_pattern)
{
    return result == -EINVAL && !*call->problem->text
               ? ramie_json_explain(result, is_pattern, call->problem)
               : result;
}

static int id_argument(ramie_call *call, size_t index, ramie_id *id)
{
    int64_t integer = 0;
    int result = ramie_call_integer(call, index, &integer);
    *id = (ramie_id)integer;
    return result;
}

static int lease_time(ramie_call *call, size_t index, int64_t *duration)
{
    if (ramie_call_seconds(call, index, duration) < 0 || *duration <= 0)
        return ramie_fail(call->problem, -EINVAL, "a lease lasts a number of seconds above 0");
    return 0;
}

/* ---- Writing ---- */

static int write_one(ramie_call *call, ramie_fields tuple, ramie_value attachment, ramie_id *id)
{
    bool lapsed = call->given & RAMIE_WITH_LIFETIME && call->lifetime == 0;
    const ramie_write_options options = {lapsed ? -1 : call->lifetime, id, attachment.as.text,
                                         attachment.size};
    return ramie_space_write_with(call->space, tuple, &options, call->deadline);
}

/* Writes those from `progress` on, and advances it. */
static int write_rest(ramie_call *call)
{
    size_t count = call->argument_count - call->progress;
    ramie_value *tuples = ramie_arena_alloc(call->arena, 2 * count * sizeof *tuples);
    if (!tuples)
        return -ENOMEM;
    ramie_value *attachments = tuples + count;
    bool plain = !(call->given & RAMIE_WITH_LIFETIME);
    int result = 0;
    for (size_t i = 0; i < count && result == 0; i++) {
        result = ramie_call_fields(call, call->progress + i, &tuples[i], &attachments[i]);
        plain &= result == 0 && attachments[i].size == 0;
    }
    for (size_t i = 0; i < count && result == 0 && !plain; i++)
        result = ramie_fields_check(tuples[i]);
    for (size_t done = 0; done < count && result >= 0;) {
        if (plain)
            result =
                ramie_space_write_many(call->space, tuples + done, count - done, call->deadline);
        else if ((result = write_one(call, tuples[done], attachments[done], NULL)) == 0)
            result = 1;
        done += result > 0 ? result : 0;
        call->progress += result > 0 ? result : 0;
    }
    return result < 0 ? result : 0;
}

static int write_several(ramie_call *call)
{
    if (call->given & RAMIE_WITH_ID)
        return ramie_fail(call->problem, -EINVAL, "ID goes with one tuple");
    int result = write_rest(call);
    bool goes_on = result == -ETIMEDOUT && !call->deferred && call->timeout > 0;
    if (call->progress == 0 || goes_on || result == -RAMIE_EUNKNOWN)
        return explained(call, result, false);
    return ramie_call_reply_integer(call, (int64_t)call->progress);
}

static int write_tuples(ramie_call *call)
{
    if (call->argument_count > 1)
        return write_several(call);
    ramie_value tuple, attachment;
    ramie_id id = 0;
    int result = ramie_call_fields(call, 0, &tuple, &attachment);
    if (result == 0)
        result = write_one(call, tuple, attachment, call->given & RAMIE_WITH_ID ? &id : NULL);
    if (result < 0)
        return explained(call, result, false);
    return ramie_call_reply_integer(call, call->given & RAMIE_WITH_ID ? (int64_t)id : 1);
}

/* ---- Finding ---- */

typedef struct finding {
    ramie_fields pattern;
    ramie_tuple **tuples; /* these two have room for the call's count */
    ramie_lease *leases;
} finding;

static int prepare(ramie_call *call, finding *found)
{
    found->tuples = ramie_arena_alloc(call->arena, call->count * sizeof *found->tuples);
    found->leases = ramie_arena_alloc(call->arena, call->count * sizeof *found->leases);
    return found->tuples && found->leases ? ramie_call_fields(call, 0, &found->pattern, NULL)
                                          : -ENOMEM;
}

/* Returns how many it leased. It keeps none for a client that went away during the wait. */
static int lease_some(ramie_call *call, const finding *found, int64_t duration)
{
    int count = ramie_space_lease_many(call->space, found->pattern, duration, found->leases,
                                       found->tuples, call->count, call->deadline);
    if (count < 0 || !call->deferred || !ramie_session_is_forsaken(call->session))
        return count;
    for (int i = 0; i < count; i++) {
        ramie_space_unlease(call->space, found->leases[i].id);
        ramie_tuple_free(found->tuples[i]);
    }
    return -ECANCELED;
}

static int take_after_waiting(ramie_call *call, const finding *found)
{
    int *results = ramie_arena_alloc(call->arena, call->count * sizeof *results), kept = 0;
    while (results && kept == 0) {
        int count = lease_some(call, found, hold_time);
        if (count < 0)
            return count;
        ramie_space_acknowledge_many(call->space, found->leases, count, results);
        for (int i = 0; i < count; i++)
            if (results[i] == -ESTALE)
                ramie_tuple_free(found->tuples[i]);
            else
                found->tuples[kept++] = found->tuples[i];
    }
    return results ? kept : -ENOMEM;
}

static int take_at_once(ramie_call *call, const finding *found)
{
    if (call->count > 1)
        return ramie_space_take_many(call->space, found->pattern, found->tuples, call->count,
                                     RAMIE_NOWAIT);
    int result = ramie_space_take_tuple(call->space, found->pattern, found->tuples, RAMIE_NOWAIT);
    return result < 0 ? result : 1;
}

static ramie_output *begin_findings(ramie_call *call, int count)
{
    ramie_output *output = ramie_call_reply(call);
    if (call->given & RAMIE_WITH_COUNT)
        ramie_resp_line(output, '*', count);
    return output;
}

/* Frees them. One that cannot be sent is written back. */
static void put_taken(ramie_call *call, ramie_tuple **tuples, int count)
{
    for (int i = 0; i < count; i++) {
        if (!ramie_call_put_tuple(call, tuples[i], false)) {
            ramie_value attachment = ramie_tuple_attachment(tuples[i]);
            const ramie_write_options options = {0, NULL, attachment.as.text, attachment.size};
            ramie_space_write_with(call->space, ramie_tuple_fields(tuples[i]), &options,
                                   RAMIE_FOREVER);
        }
        ramie_tuple_free(tuples[i]);
    }
}

/* A pipeline of takes is mostly one request over and over, and one search answers many. */
static void take_for_repeats(ramie_call *call, ramie_fields pattern)
{
    ramie_tuple *tuples[64];
    size_t repeats = ramie_call_repeats(call, RAMIE_COUNT_OF(tuples));
    int count =
        repeats ? ramie_space_take_many(call->space, pattern, tuples, repeats, RAMIE_NOWAIT) : 0;
    put_taken(call, tuples, count);
    call->repeats_answered = count > 0 ? count : 0;
}

static int take(ramie_call *call)
{
    finding found;
    int count = prepare(call, &found);
    if (count == 0)
        count = call->deferred ? take_after_waiting(call, &found) : take_at_once(call, &found);
    if (count < 0)
        return explained(call, count, true);
    begin_findings(call, count);
    put_taken(call, found.tuples, count);
    if (!call->deferred && call->tag < 0 && !(call->given & RAMIE_WITH_COUNT) &&
        !call->session->quitting)
        take_for_repeats(call, found.pattern);
    return 0;
}

static int lease(ramie_call *call)
{
    finding found;
    int64_t duration;
    if (lease_time(call, 1, &duration) < 0)
        return -EINVAL;
    int count = prepare(call, &found);
    if (count == 0)
        count = lease_some(call, &found, duration);
    if (count < 0)
        return explained(call, count, true);
    ramie_output *output = begin_findings(call, count);
    for (int i = 0; i < count; i++) {
        ramie_resp_line(output, '*', 3);
        ramie_resp_line(output, ':', (int64_t)found.leases[i].id);
        ramie_resp_line(output, ':', found.leases[i].attempt);
        if (!ramie_call_put_tuple(call, found.tuples[i], false))
            ramie_space_unlease(call->space, found.leases[i].id);
        ramie_tuple_free(found.tuples[i]);
    }
    return 0;
}

static int read_one(ramie_call *call)
{
    ramie_fields pattern;
    ramie_tuple *tuple = NULL;
    int result = ramie_call_fields(call, 0, &pattern, NULL);
    if (result == 0)
        result = ramie_space_read_tuple(call->space, pattern, &tuple, call->deadline);
    if (result == 0) {
        /* Readers that one write wakes are weighed one after another. */
        if (!call->has_turn)
            ramie_call_take_turn(call);
        result = ramie_call_afford(call, &tuple, 1);
    }
    if (result == 0) {
        ramie_call_reply(call);
        ramie_call_put_tuple(call, tuple, false);
    }
    ramie_tuple_free(tuple);
    return explained(call, result, true);
}

static int reply_all(ramie_call *call, ramie_tuple **tuples, int64_t count, bool with_attachments)
{
    if (count < 0)
        return explained(call, (int)count, true);
    int result = ramie_call_afford(call, tuples, count);
    if (result == 0) {
        ramie_resp_line(ramie_call_reply(call), '*', count);
        for (int64_t i = 0; i < count; i++)
            ramie_call_put_tuple(call, tuples[i], with_attachments);
    }
    ramie_tuples_free(tuples, count);
    return result;
}

static int read_all(ramie_call *call)
{
    ramie_fields pattern;
    ramie_tuple **tuples = NULL;
    int64_t count = ramie_call_fields(call, 0, &pattern, NULL);
    if (count == 0)
        count = ramie_space_read_all(call->space, pattern, &tuples);
    return reply_all(call, tuples, count, false);
}

static int dump(ramie_call *call)
{
    ramie_tuple **tuples = NULL;
    int64_t count = ramie_space_dump(call->space, &tuples);
    return reply_all(call, tuples, count, true);
}

static int count_matches(ramie_call *call)
{
    ramie_fields pattern;
    int64_t count = ramie_call_fields(call, 0, &pattern, NULL);
    if (count == 0)
        count = ramie_space_count(call->space, pattern);
    return count < 0 ? explained(call, (int)count, true) : ramie_call_reply_integer(call, count);
}

/* ---- Leases and lifetimes ---- */

static int on_id(ramie_call *call, int (*act)(ramie_space *, ramie_id))
{
    ramie_id id;
    int result = id_argument(call, 0, &id);
    return ramie_call_reply_ok(call, result < 0 ? result : act(call->space, id));
}

static int acknowledge(ramie_call *call)
{
    if (call->argument_count == 1)
        return on_id(call, ramie_space_acknowledge);
    ramie_id id;
    ramie_value tuple, attachment;
    int result = id_argument(call, 0, &id);
    if (result == 0)
        result = ramie_call_fields(call, 1, &tuple, &attachment);
    if (result == 0)
        result = ramie_space_acknowledge_with(call->space, id, tuple);
    return ramie_call_reply_ok(call, explained(call, result, false));
}

/* Without a `duration` it acknowledges. With one, the leases follow that argument. */
static int confirm_all(ramie_call *call, int64_t duration)
{
    size_t first = duration ? 1 : 0, count = call->argument_count - first;
    ramie_lease *leases = ramie_arena_alloc(call->arena, count * sizeof *leases);
    int *results = ramie_arena_alloc(call->arena, count * sizeof *results);
    if (!leases || !results)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        if (id_argument(call, first + i, &leases[i].id) < 0)
            return -EINVAL;
    if (duration)
        ramie_space_renew_many(call->space, leases, count, duration, results);
    else
        ramie_space_acknowledge_many(call->space, leases, count, results);
    size_t alike = 1;
    while (alike < count && results[alike] == results[0])
        alike++;
    if (alike == count && results[0] < 0 && results[0] != -ESTALE)
        return results[0];
    ramie_output *output = ramie_call_reply(call);
    ramie_resp_line(output, '*', (int64_t)count);
    for (size_t i = 0; i < count; i++)
        ramie_resp_line(output, ':', results[i] == 0 ? 1 : results[i] == -ESTALE ? 0 : -1);
    return 0;
}

static int acknowledge_all(ramie_call *call)
{
    return confirm_all(call, 0);
}

static int renew_all(ramie_call *call)
{
    int64_t duration;
    return lease_time(call, 0, &duration) < 0 ? -EINVAL : confirm_all(call, duration);
}

static int release(ramie_call *call)
{
    return on_id(call, ramie_space_release);
}

static int unlease(ramie_call *call)
{
    return on_id(call, ramie_space_unlease);
}

static int cancel(ramie_call *call)
{
    return on_id(call, ramie_space_cancel);
}

static int renew(ramie_call *call)
{
    ramie_id id;
    int64_t duration;
    if (id_argument(call, 0, &id) < 0 || ramie_call_seconds(call, 1, &duration) < 0)
        return -EINVAL;
    return ramie_call_reply_ok(call, ramie_space_renew(call->space, id, duration));
}

enum {
    BATCHED = RAMIE_WITH_TIMEOUT | RAMIE_WITH_COUNT
};

const ramie_verb ramie_space_verbs[] = {
    {"WRITE", "tuple... [LIFETIME seconds] [TIMEOUT seconds] [ID]", write_tuples, 1, UINT_MAX,
     RAMIE_WITH_LIFETIME | RAMIE_WITH_TIMEOUT | RAMIE_WITH_ID, 0},
    {"TAKE", "pattern [TIMEOUT seconds] [COUNT n]", take, 1, 1, BATCHED, RAMIE_VERB_NIL},
    {"LEASE", "pattern seconds [TIMEOUT seconds] [COUNT n]", lease, 2, 2, BATCHED, RAMIE_VERB_NIL},
    {"ACKALL", "lease...", acknowledge_all, 1, UINT_MAX, 0, 0},
    {"ACK", "lease [result]", acknowledge, 1, 2, 0, 0},
    {"READ", "pattern [TIMEOUT seconds]", read_one, 1, 1, RAMIE_WITH_TIMEOUT, RAMIE_VERB_NIL},
    {"RENEW", "id seconds", renew, 2, 2, 0, 0},
    {"RENEWALL", "seconds lease...", renew_all, 2, UINT_MAX, 0, 0},
    {"RELEASE", "lease", release, 1, 1, 0, 0},
    {"UNLEASE", "lease", unlease, 1, 1, 0, 0},
    {"CANCEL", "id", cancel, 1, 1, 0, 0},
    {"COUNT", "pattern", count_matches, 1, 1, 0, 0},
    {"READALL", "pattern", read_all, 1, 1, 0, 0},
    {"DUMP", "", dump, 0, 0, 0, 0},
    {},
};
