/* Reads, takes and leases through a server.
 *
 * A take is a short lease, which is acknowledged once the tuple is here; a long lease likewise
 * starts short and is then renewed. So if the reply is lost, or its caller has given up, the tuple
 * goes back. If the outcome of that confirmation is unknown, the caller gets any tuple that might
 * otherwise never come back: it may then be delivered twice, but is never lost. */
#include "remote/client.h"

/* Slots are filled on trust, so what a server sends is checked first. */
static bool fits(const ramie_tuple *tuple, ramie_fields pattern)
{
    if (!tuple)
        return false;
    ramie_fields fields = ramie_tuple_fields(tuple);
    return (fields.size == 0 && pattern.size == 0) || ramie_value_matches(fields, pattern);
}

static int read_one(ramie_space *space, const ramie_request *request, ramie_time deadline)
{
    ramie_errand errand = ramie_errand_begin(space, "READ", RAMIE_RETRY_FREELY);
    ramie_errand_fields(&errand, request->pattern, NULL, 0);
    int result = ramie_errand_send_until(&errand, deadline);
    ramie_tuple *tuple = result == 0 ? ramie_reply_leaves(&errand.reply)->tuple : NULL;
    if (fits(tuple, request->pattern))
        ramie_request_fill(request, tuple);
    else if (result == 0)
        result = -EPROTO;
    return ramie_errand_end(&errand, result);
}

/* Some tuples on loan. */
typedef struct loan {
    ramie_errand errand;
    ramie_leaf *leaves;
    size_t count;
} loan;

static ramie_lease lease_of(const loan *lent, size_t index)
{
    const ramie_leaf *leaves = &lent->leaves[RAMIE_LEASE_LEAVES * index];
    return (ramie_lease){(ramie_id)leaves[0].integer, (uint32_t)leaves[1].integer};
}

static ramie_tuple **tuple_of(const loan *lent, size_t index)
{
    return &lent->leaves[RAMIE_LEASE_LEAVES * index + 2].tuple;
}

/* The caller ends the loan's errand whatever the result. */
static int borrow(ramie_space *space, ramie_fields pattern, int64_t duration, size_t room,
                  loan *lent, ramie_time deadline)
{
    ramie_errand *errand = &lent->errand;
    *errand = ramie_errand_begin(space, "LEASE", RAMIE_RETRY_FREELY);
    errand->message.leases = true;
    ramie_errand_fields(errand, pattern, NULL, 0);
    ramie_errand_seconds(errand, duration);
    if (room > 1) {
        ramie_errand_text(errand, "COUNT");
        ramie_errand_number(errand, (int64_t)room);
    }
    int result = ramie_errand_send_until(errand, deadline);
    /* The server has taken back any tuple that it could not send, and the others stand. */
    if (result < 0 && result != -ENOTSUP)
        return result;
    lent->leaves = ramie_reply_leaves(&errand->reply);
    lent->count = ramie_reply_count(&errand->reply) / RAMIE_LEASE_LEAVES;
    size_t sent = 0;
    for (size_t i = 0; i < lent->count; i++) {
        if (*tuple_of(lent, i) && !fits(*tuple_of(lent, i), pattern))
            return -EPROTO;
        sent += *tuple_of(lent, i) != NULL;
    }
    return lent->count > room ? -EPROTO : sent ? 0 : result ? result : -EPROTO;
}

/* The most leases that one request names. */
static size_t batch_size(ramie_space *space)
{
    /* An id takes up to this much of a request. */
    enum {
        ID_BYTES = 32
    };
    /* A server whose buffers are full still takes a small request. */
    size_t bytes = ramie_load(&ramie_client_of(space)->main.max_frame, relaxed) / 2;
    size_t most = (bytes < RAMIE_SMALL_BUFFER ? bytes : RAMIE_SMALL_BUFFER) / ID_BYTES;
    return most ? most : 1;
}

/* Renews for `duration`, or acknowledges if that is 0, the leases that are added to it. */
static ramie_errand begin_confirmation(ramie_space *space, int64_t duration)
{
    ramie_errand errand =
        ramie_errand_begin(space, duration ? "RENEWALL" : "ACKALL", RAMIE_RETRY_STALE);
    if (duration)
        ramie_errand_seconds(&errand, duration);
    return errand;
}

/* What became of one of the `count` leases of a confirmation that the server has answered. */
static int outcome(const ramie_errand *errand, size_t index, size_t count)
{
    if (ramie_reply_count(&errand->reply) != count)
        return -RAMIE_EUNKNOWN;
    int64_t answer = ramie_reply_leaves(&errand->reply)[index].integer;
    return answer > 0 ? 0 : answer == 0 && !errand->in_doubt ? -ESTALE : -RAMIE_EUNKNOWN;
}

void ramie_client_confirm_many(ramie_space *space, const ramie_lease *leases, size_t count,
                               int64_t duration, int *results)
{
    size_t most = batch_size(space);
    int error = 0;
    for (size_t done = 0, size; done < count; done += size) {
        size = count - done < most ? count - done : most;
        ramie_errand errand = begin_confirmation(space, duration);
        for (size_t i = done; i < done + size; i++)
            ramie_errand_number(&errand, (int64_t)leases[i].id);
        /* A server that is away has had its patience. */
        error = error == -ENOTCONN ? error : ramie_errand_send(&errand);
        for (size_t i = 0; i < size; i++)
            results[done + i] = error ? error : outcome(&errand, i, size);
        ramie_errand_end(&errand, 0);
    }
}

/* Hands those that are the caller's to the request, from its `found`th place on. Returns how many,
 * or the error for which the server refused to confirm them. */
static int keep(ramie_space *space, const loan *lent, bool is_held, const ramie_request *request,
                size_t found)
{
    bool is_take = request->intent == RAMIE_TO_TAKE;
    bool is_for_good = is_take || request->duration == RAMIE_FOREVER;
    ramie_errand errand = {};
    int error = 0, kept = 0;
    if (is_held) {
        errand = begin_confirmation(space, is_take ? 0 : request->duration);
        for (size_t i = 0; i < lent->count; i++)
            ramie_errand_number(&errand, (int64_t)lease_of(lent, i).id);
        error = ramie_errand_send(&errand);
    }
    if (error && error != -RAMIE_EUNKNOWN)
        return ramie_errand_end(&errand, error == -ENOTCONN ? 0 : error);
    for (size_t i = 0; i < lent->count; i++) {
        int result = error || !is_held ? error : outcome(&errand, i, lent->count);
        if (!*tuple_of(lent, i) || (result && !(is_for_good && result == -RAMIE_EUNKNOWN)))
            continue;
        if (!is_take)
            request->lease[found + kept] = lease_of(lent, i);
        request->tuple[found + kept++] = *tuple_of(lent, i);
        *tuple_of(lent, i) = NULL;
    }
    return ramie_errand_end(&errand, kept);
}

static int find_some(ramie_space *space, const ramie_request *request, size_t found, size_t room,
                     ramie_time deadline)
{
    int64_t hold = ramie_client_of(space)->peer.patience / 2 + 1;
    for (;;) {
        bool is_held = request->intent == RAMIE_TO_TAKE || request->duration > hold;
        loan lent;
        int result = borrow(space, request->pattern, is_held ? hold : request->duration, room,
                            &lent, deadline);
        if (result == 0)
            result = keep(space, &lent, is_held, request, found);
        if (ramie_errand_end(&lent.errand, result))
            return result;
        /* A hold that ran out was too short for this tuple, network or machine. */
        hold = hold < RAMIE_FOREVER / 2 ? 2 * hold : hold;
    }
}

int ramie_client_find_many(ramie_space *space, const ramie_request *request, size_t room,
                           ramie_time deadline)
{
    size_t most = batch_size(space), found = 0;
    int result;
    do {
        result = find_some(space, request, found, room - found < most ? room - found : most,
                           found ? RAMIE_NOWAIT : deadline);
        found += result > 0 ? (size_t)result : 0;
    } while (result == (int)most && found < room);
    return found ? (int)found : result;
}

int ramie_client_find(ramie_space *space, const ramie_request *request, ramie_time deadline)
{
    return request->intent == RAMIE_TO_READ ? read_one(space, request, deadline)
                                            : ramie_find_as_batch(space, request, deadline);
}
