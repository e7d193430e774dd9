/* The operations of a space, as commands to a server. */
#include "remote/client.h"

#include "sys/memory.h"

#include <stdlib.h>

/* A batch of writes ends once its request has this many bytes or tuples. */
enum {
    BATCH_BYTES = 256 << 10,
    BATCH_TUPLES = 4096
};

static int64_t integer_of(const ramie_errand *errand)
{
    const ramie_reply *reply = &errand->reply;
    return ramie_reply_count(reply) == 1 && ramie_reply_leaves(reply)->integer >= 0
               ? ramie_reply_leaves(reply)->integer
               : -EPROTO;
}

static int send_write(ramie_errand *errand, ramie_time deadline)
{
    errand->is_bulky = errand->message.words.size > 2 * BATCH_BYTES;
    return ramie_errand_send_until(errand, deadline);
}

static int write_one(ramie_space *space, ramie_fields tuple, const ramie_write_options *options,
                     ramie_time deadline)
{
    const ramie_write_options given = options ? *options : (ramie_write_options){};
    ramie_errand errand = ramie_errand_begin(space, "WRITE", RAMIE_RETRY_NEVER);
    ramie_errand_fields(&errand, tuple, given.attachment, given.attachment_size);
    if (given.lifetime) {
        ramie_errand_text(&errand, "LIFETIME");
        ramie_errand_seconds(&errand, given.lifetime);
    }
    if (given.id)
        ramie_errand_text(&errand, "ID");
    int result = send_write(&errand, deadline);
    if (result == 0 && given.id)
        *given.id = (ramie_id)ramie_reply_leaves(&errand.reply)->integer;
    return ramie_errand_end(&errand, result);
}

/* Sends as many as make a batch, and sets `*count` to that. Returns how many were written. */
static int write_batch(ramie_space *space, const ramie_fields *tuples, size_t *count,
                       ramie_time deadline)
{
    ramie_errand errand = ramie_errand_begin(space, "WRITE", RAMIE_RETRY_NEVER);
    ramie_output *words = &errand.message.words;
    size_t half_frame = ramie_load(&errand.client->main.max_frame, relaxed) / 2;
    size_t most = half_frame < BATCH_BYTES ? half_frame : BATCH_BYTES, batched = 0;
    for (; batched < *count && batched < BATCH_TUPLES; batched++) {
        size_t before = words->size;
        ramie_errand_fields(&errand, tuples[batched], NULL, 0);
        if (words->size > most && batched > 0 && !errand.error) {
            words->size = before;
            errand.message.count--;
            break;
        }
    }
    *count = batched;
    int64_t result = send_write(&errand, deadline);
    if (result == 0)
        result = integer_of(&errand);
    return ramie_errand_end(&errand, result > (int64_t)batched ? -EPROTO : (int)result);
}

/* A count would say that the rest were not written, so an unknown outcome is the whole result. */
static int write_many(ramie_space *space, const ramie_fields *tuples, size_t count,
                      ramie_time deadline)
{
    size_t written = 0, batched;
    int result;
    do {
        batched = count - written;
        result = write_batch(space, tuples + written, &batched, deadline);
        written += result > 0 ? (size_t)result : 0;
    } while (result == (int)batched && written < count);
    return written && result != -RAMIE_EUNKNOWN ? (int)written : result;
}

static int64_t move_tuples(const ramie_reply *reply, ramie_tuple ***tuples)
{
    size_t count = ramie_reply_count(reply);
    ramie_leaf *leaves = ramie_reply_leaves(reply);
    for (size_t i = 0; i < count; i++)
        if (!leaves[i].tuple)
            return -EPROTO;
    ramie_tuple **moved = count ? malloc(count * sizeof *moved) : NULL;
    if (count && !moved)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        moved[i] = leaves[i].tuple;
        leaves[i].tuple = NULL;
    }
    *tuples = moved;
    return (int64_t)count;
}

static int64_t gather(ramie_space *space, ramie_fields pattern, bool leased_too,
                      ramie_tuple ***tuples)
{
    const char *verb = leased_too ? "DUMP" : tuples ? "READALL" : "COUNT";
    ramie_errand errand = ramie_errand_begin(space, verb, RAMIE_RETRY_FREELY);
    errand.is_bulky = tuples;
    if (!leased_too)
        ramie_errand_fields(&errand, pattern, NULL, 0);
    int64_t result = ramie_errand_send(&errand);
    if (result == 0)
        result = tuples ? move_tuples(&errand.reply, tuples) : integer_of(&errand);
    ramie_errand_end(&errand, 0);
    return result;
}

static int send_on_id(ramie_space *space, const char *verb, ramie_id id, const ramie_fields *tuple)
{
    ramie_errand errand = ramie_errand_begin(space, verb, RAMIE_RETRY_STALE);
    ramie_errand_id(&errand, id);
    if (tuple)
        ramie_errand_fields(&errand, *tuple, NULL, 0);
    return ramie_errand_end(&errand, ramie_errand_send(&errand));
}

static int settle(ramie_space *space, ramie_id lease, ramie_settlement how,
                  const ramie_fields *result)
{
    static const char *const verbs[] = {
        [RAMIE_ACKNOWLEDGE] = "ACK", [RAMIE_RELEASE] = "RELEASE", [RAMIE_UNLEASE] = "UNLEASE"};
    return send_on_id(space, verbs[how], lease, result);
}

static int renew(ramie_space *space, ramie_id id, int64_t duration)
{
    ramie_errand errand = ramie_errand_begin(space, "RENEW", RAMIE_RETRY_STALE);
    ramie_errand_id(&errand, id);
    ramie_errand_seconds(&errand, duration);
    return ramie_errand_end(&errand, ramie_errand_send(&errand));
}

static int cancel(ramie_space *space, ramie_id id)
{
    return send_on_id(space, "CANCEL", id, NULL);
}

/* A row is a map, in the order that the server writes it. */
static int visit_row(const ramie_tuple *tuple, ramie_stats_visitor *visit, void *context)
{
    enum {
        LENGTH,
        IS_MAP,
        TUPLES,
        LEASES,
        WAITERS,
        WRITES,
        TAKES,
        HEAD
    };
    ramie_fields map = tuple ? ramie_tuple_fields(tuple) : ramie_nil();
    if (map.kind != RAMIE_KIND_MAP || map.size < HEAD)
        return -EPROTO;
    uint64_t numbers[HEAD];
    for (size_t i = 0; i < HEAD; i++)
        numbers[i] = (uint64_t)map.as.items[2 * i + 1].as.integer;
    const ramie_head_stats row = {map.size > HEAD ? map.as.items[2 * HEAD + 1] : RAMIE_ANY,
                                  numbers[LENGTH],
                                  numbers[IS_MAP],
                                  numbers[TUPLES],
                                  numbers[LEASES],
                                  numbers[WAITERS],
                                  numbers[WRITES],
                                  numbers[TAKES]};
    return visit(&row, context);
}

static int stats(ramie_space *space, ramie_stats_visitor *visit, void *context)
{
    ramie_errand errand = ramie_errand_begin(space, "STATS", RAMIE_RETRY_FREELY);
    int result = ramie_errand_send(&errand);
    for (size_t i = 0; result == 0 && i < ramie_reply_count(&errand.reply); i++)
        result = visit_row(ramie_reply_leaves(&errand.reply)[i].tuple, visit, context);
    return ramie_errand_end(&errand, result);
}

static void close_client(ramie_space *space)
{
    ramie_client *client = ramie_client_of(space);
    /* Relaxed: each link's lock orders it before or after every call. */
    ramie_store(&client->peer.closed, true, relaxed);
    ramie_link_interrupt(&client->main);
    ramie_link_interrupt(&client->bulk);
}

static void destroy(ramie_space *space)
{
    ramie_client *client = ramie_client_of(space);
    ramie_link_end(&client->main);
    ramie_link_end(&client->bulk);
    ramie_free(client, sizeof *client);
}

static const ramie_space_operations operations = {
    .write = write_one,
    .find = ramie_client_find,
    .gather = gather,
    .settle = settle,
    .renew = renew,
    .cancel = cancel,
    .stats = stats,
    .watch = ramie_client_watch,
    .unwatch = ramie_client_unwatch,
    .close = close_client,
    .destroy = destroy,
    .write_many = write_many,
    .find_many = ramie_client_find_many,
    .confirm_many = ramie_client_confirm_many,
};

int ramie_client_connect(ramie_space **space, const ramie_url *url,
                         const ramie_connect_options *options, ramie_problem *problem)
{
    if (!ramie_url_is_bare(url))
        return ramie_fail(problem, -EINVAL,
                          "a %s:// URL has no password, path or query; a token goes in RAMIE_TOKEN "
                          "or RAMIE_TOKEN_FILE",
                          url->scheme);
    ramie_client *client = ramie_alloc_zeroed(sizeof *client);
    if (!client)
        return ramie_fail(problem, -ENOMEM, "out of memory");
    ramie_space_init(&client->space, &operations);
    client->peer.url = *url;
    client->peer.patience = options->patience;
    client->main.peer = client->bulk.peer = &client->peer;
    int result = ramie_token_find(&client->peer.token, options->token, problem);
    if (result == 0)
        result = ramie_link_open(&client->main, problem);
    if (result < 0)
        destroy(&client->space);
    else
        *space = &client->space;
    return result;
}
