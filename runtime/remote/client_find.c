/* Reads, takes and leases through a server.
 *
 * A take is a short lease, which is acknowledged once the tuple is here; a long lease likewise
 * starts short and is then renewed. So if the reply is lost, or its caller has given up, the tuple
 * goes back. If the acknowledgement's outcome is unknown the caller gets the tuple all the same: it
 * may then be delivered twice, but is never lost. */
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

static ramie_id id_of(const loan *lent, size_t index)
{
    return (ramie_id)lent->leaves[RAMIE_LEASE_LEAVES * index].integer;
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
    if (result < 0)
        return result;
    lent->leaves = ramie_reply_leaves(&errand->reply);
    lent->count = ramie_reply_count(&errand->reply) / RAMIE_LEASE_LEAVES;
    for (size_t i = 0; i < lent->count; i++)
        if (!fits(*tuple_of(lent, i), pattern))
            return -EPROTO;
    return lent->count > 0 && lent->count <= room ? 0 : -EPROTO;
}

/* Acknowledges them, and moves to `tuples` all but those known to go back. Returns how many, or the
 * error for which the server refused. */
static int keep(ramie_space *space, const loan *lent, ramie_tuple **tuples)
{
    ramie_errand errand = ramie_errand_begin(space, "ACKALL", RAMIE_RETRY_STALE);
    for (size_t i = 0; i < lent->count; i++)
        ramie_errand_number(&errand, (int64_t)id_of(lent, i));
    int result = ramie_errand_send(&errand);
    if (result < 0 && result != -RAMIE_EUNKNOWN)
        return ramie_errand_end(&errand, result == -ENOTCONN ? 0 : result);
    bool certain =
        result == 0 && !errand.in_doubt && ramie_reply_count(&errand.reply) == lent->count;
    int kept = 0;
    for (size_t i = 0; i < lent->count; i++)
        if (!certain || ramie_reply_leaves(&errand.reply)[i].integer != 0) {
            tuples[kept++] = *tuple_of(lent, i);
            *tuple_of(lent, i) = NULL;
        }
    return ramie_errand_end(&errand, kept);
}

static int64_t first_hold(ramie_space *space)
{
    return ramie_client_of(space)->peer.patience / 2 + 1;
}

/* A hold that ran out was too short for this tuple, network or machine. */
static int64_t longer(int64_t hold)
{
    return hold < RAMIE_FOREVER / 2 ? 2 * hold : hold;
}

static int take_some(ramie_space *space, ramie_fields pattern, ramie_tuple **tuples, size_t room,
                     ramie_time deadline)
{
    int result = 0;
    for (int64_t hold = first_hold(space); result == 0; hold = longer(hold)) {
        loan lent;
        result = borrow(space, pattern, hold, room, &lent, deadline);
        if (result == 0)
            result = keep(space, &lent, tuples);
        ramie_errand_end(&lent.errand, 0);
    }
    return result;
}

int ramie_client_take_many(ramie_space *space, ramie_fields pattern, ramie_tuple **tuples,
                           size_t room, ramie_time deadline)
{
    /* An acknowledgement takes up to this much of a request. */
    enum {
        ID_BYTES = 32
    };
    /* A server whose buffers are full still takes a small request. */
    size_t bytes = ramie_load(&ramie_client_of(space)->main.max_frame, relaxed) / 2;
    size_t most = (bytes < RAMIE_SMALL_BUFFER ? bytes : RAMIE_SMALL_BUFFER) / ID_BYTES;
    most = most ? most : 1;
    size_t taken = 0;
    int result;
    do {
        result =
            take_some(space, pattern, tuples + taken, room - taken < most ? room - taken : most,
                      taken ? RAMIE_NOWAIT : deadline);
        taken += result > 0 ? (size_t)result : 0;
    } while (result == (int)most && taken < room);
    return taken ? (int)taken : result;
}

int ramie_client_renew(ramie_space *space, ramie_id id, int64_t duration)
{
    ramie_errand errand = ramie_errand_begin(space, "RENEW", RAMIE_RETRY_STALE);
    ramie_errand_id(&errand, id);
    ramie_errand_seconds(&errand, duration);
    return ramie_errand_end(&errand, ramie_errand_send(&errand));
}

static int lease_one(ramie_space *space, const ramie_request *request, ramie_time deadline)
{
    int result = -ESTALE;
    for (int64_t hold = first_hold(space); result == -ESTALE; hold = longer(hold)) {
        bool extended = request->duration > hold;
        loan lent;
        result = borrow(space, request->pattern, extended ? hold : request->duration, 1, &lent,
                        deadline);
        if (result == 0 && extended &&
            ramie_client_renew(space, id_of(&lent, 0), request->duration) < 0)
            result = -ESTALE;
        if (result == 0) {
            *request->lease = (ramie_lease){id_of(&lent, 0), (uint32_t)lent.leaves[1].integer};
            ramie_request_fill(request, *tuple_of(&lent, 0));
        }
        ramie_errand_end(&lent.errand, 0);
    }
    return result;
}

int ramie_client_find(ramie_space *space, const ramie_request *request, ramie_time deadline)
{
    if (request->intent == RAMIE_TO_READ)
        return read_one(space, request, deadline);
    if (request->intent == RAMIE_TO_LEASE)
        return lease_one(space, request, deadline);
    ramie_tuple *tuple = NULL;
    int result = take_some(space, request->pattern, &tuple, 1, deadline);
    if (result < 0)
        return result;
    ramie_request_fill(request, tuple);
    ramie_tuple_free(tuple);
    return 0;
}
