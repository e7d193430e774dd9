/* Sends a call as often as is safe.
 *
 * Invariant: a call that changes the space returns -RAMIE_EUNKNOWN if it may have arrived and no
 * reply says what came of it. Every other error means that nothing was done. */
#include "remote/client.h"
#include "remote/packed.h"

/* Before asking again a server that is stopping, or that cannot reach its own store. */
static const int64_t away_pause = 50 * RAMIE_MILLISECOND;

static ramie_output *next_word(ramie_errand *errand)
{
    errand->message.count++;
    return &errand->message.words;
}

ramie_errand ramie_errand_begin(ramie_space *space, const char *verb, ramie_retry retry)
{
    ramie_errand errand = {.client = ramie_client_of(space), .retry = retry};
    ramie_errand_text(&errand, verb);
    return errand;
}

void ramie_errand_text(ramie_errand *errand, const char *text)
{
    ramie_resp_text(next_word(errand), text);
}

void ramie_errand_number(ramie_errand *errand, int64_t number)
{
    ramie_resp_number(next_word(errand), number);
}

void ramie_errand_id(ramie_errand *errand, ramie_id id)
{
    ramie_errand_number(errand, (int64_t)id);
    if (id >> RAMIE_ID_BITS)
        errand->error = -ESTALE;
}

void ramie_errand_seconds(ramie_errand *errand, int64_t nanoseconds)
{
    ramie_resp_seconds(next_word(errand), nanoseconds);
}

void ramie_errand_fields(ramie_errand *errand, ramie_fields fields, const void *attachment,
                         size_t attachment_size)
{
    ramie_output *words = next_word(errand);
    size_t start = ramie_resp_begin_bulk(words);
    int result = ramie_pack(words, fields, attachment, attachment_size);
    ramie_resp_end_bulk(words, start);
    if (result < 0)
        errand->error = result;
}

static ramie_link *choose_link(const ramie_errand *errand)
{
    ramie_client *client = errand->client;
    if (!errand->is_bulky)
        return &client->main;
    ramie_link_start(&client->bulk);
    return ramie_load(&client->bulk.up, relaxed) ? &client->bulk : &client->main;
}

static int pause_until(ramie_time reach)
{
    ramie_time resume = ramie_after(away_pause);
    int result = ramie_sleep_until(resume < reach ? resume : reach);
    return result < 0 ? result : resume < reach ? 0 : -ENOTCONN;
}

static int persist(ramie_errand *errand, ramie_time reach, ramie_time deadline)
{
    int result;
    do {
        ramie_reply_free(&errand->reply);
        result =
            ramie_link_call(choose_link(errand), &errand->message, &errand->reply, reach, deadline);
        bool unanswered = result == -ECONNRESET || result == -RAMIE_EUNKNOWN;
        errand->in_doubt |= unanswered && errand->retry != RAMIE_RETRY_FREELY;
        if (result == -RAMIE_EUNKNOWN)
            result = ramie_cancelled() ? -ECANCELED : -ETIMEDOUT;
        else if (result == -ECONNRESET && errand->retry != RAMIE_RETRY_NEVER)
            result = ramie_now() < reach ? -EAGAIN : -ENOTCONN;
        else if (result == 0 && errand->reply.error != -ENOTCONN)
            result = errand->reply.error;
        else if (result == 0 && (result = pause_until(reach)) == 0)
            result = -EAGAIN;
    } while (result == -EAGAIN);
    return result < 0 && errand->in_doubt ? -RAMIE_EUNKNOWN : result;
}

/* A call that does not wait for the space ignores cancellation, and the patience bounds it. */
static int send_at_once(ramie_errand *errand)
{
    ramie_shield_begin();
    int result = persist(errand, ramie_after(errand->client->peer.patience), RAMIE_NOWAIT);
    ramie_shield_end();
    return result;
}

int ramie_errand_send(ramie_errand *errand)
{
    return errand->error ? errand->error : send_at_once(errand);
}

int ramie_errand_send_until(ramie_errand *errand, ramie_time deadline)
{
    if (errand->error)
        return errand->error;
    errand->message.waits = true;
    int result =
        deadline <= RAMIE_NOWAIT ? send_at_once(errand) : persist(errand, deadline, deadline);
    if (result == 0 && ramie_reply_count(&errand->reply) == 0)
        result = -ETIMEDOUT;
    bool ended_early = result == -ETIMEDOUT || result == -ECANCELED;
    return ended_early && ramie_load(&errand->client->peer.closed, relaxed) ? -EPIPE : result;
}

int ramie_errand_end(ramie_errand *errand, int result)
{
    ramie_output_free(&errand->message.words);
    ramie_reply_free(&errand->reply);
    return result;
}
