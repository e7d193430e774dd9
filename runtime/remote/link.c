/* A link's fiber: it connects, hands out replies, watches for silence, and connects again. */
#include "remote/link.h"

#include <stdlib.h>

/* A ping goes out on each beat, and so many without a sign of life exhaust the patience. */
enum {
    BEATS = 4
};

static const int64_t shortest_pause = 10 * RAMIE_MILLISECOND, longest_pause = RAMIE_SECOND;

static int read_untagged(ramie_link *link, int64_t *integer)
{
    ramie_reply reply = {};
    int64_t tag;
    int result = ramie_reply_read(&link->reader, &tag, &reply);
    if (result == 0)
        result = reply.error;
    if (result == 0 && integer)
        *integer = ramie_reply_count(&reply) == 1 ? ramie_reply_leaves(&reply)->integer : 0;
    ramie_reply_free(&reply);
    return result == -EKEYREJECTED ? -EACCES : result == -EINVAL ? -EPROTO : result;
}

static int greet(ramie_link *link)
{
    const char *token = link->peer->token.text;
    ramie_output greeting = {};
    if (*token) {
        ramie_resp_line(&greeting, '*', 2);
        ramie_resp_text(&greeting, "AUTH");
        ramie_resp_text(&greeting, token);
    }
    ramie_resp_line(&greeting, '*', 1);
    ramie_resp_text(&greeting, "PACKED");
    /* If this fails, the server may have said why. */
    if (!greeting.failed)
        ramie_write(link->reader.stream.io, greeting.data, greeting.size, link->reader.deadline);
    int result = greeting.failed ? -ENOMEM : *token ? read_untagged(link, NULL) : 0;
    ramie_output_free(&greeting);
    int64_t max_frame = 0;
    if (result == 0)
        result = read_untagged(link, &max_frame);
    if (result == 0 && max_frame <= 0)
        return -EPROTO;
    if (result == 0)
        ramie_store(&link->max_frame, (size_t)max_frame, relaxed);
    return result;
}

static void hang_up(ramie_link *link)
{
    ramie_close(link->reader.stream.io);
    ramie_stream_release(&link->reader.stream);
}

static int dial(ramie_link *link)
{
    link->reader = (ramie_reply_reader){.deadline = ramie_after(link->peer->patience)};
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    int result = ramie_url_resolve(&link->peer->url, addresses, link->reader.deadline);
    if (result > 0)
        result =
            ramie_connect_any(&link->reader.stream.io, addresses, result, link->reader.deadline);
    if (result == 0 && (result = greet(link)) < 0)
        hang_up(link);
    ramie_mutex_lock(&link->lock);
    link->failure = result;
    if (result == 0) {
        link->outbox = (ramie_outbox){.io = link->reader.stream.io};
        ramie_store(&link->up, true, relaxed);
    }
    ramie_cond_broadcast(&link->changed);
    ramie_mutex_unlock(&link->lock);
    return result;
}

/* A long request holds up the ping behind it, so its progress counts as a sign of life. */
static bool beat(ramie_reply_reader *reader)
{
    ramie_link *link = ramie_container_of(reader, ramie_link, reader);
    size_t signs = reader->heard + ramie_stream_buffered(&reader->stream) +
                   ramie_load(&link->outbox.full_pieces, relaxed);
    link->silent_beats = signs == link->signs_of_life ? link->silent_beats + 1 : 0;
    link->signs_of_life = signs;
    reader->deadline = ramie_after(link->peer->patience / BEATS);
    ramie_mutex_lock(&link->lock);
    ramie_link_ping(link);
    ramie_mutex_unlock(&link->lock);
    return link->silent_beats < BEATS;
}

static void listen_for_replies(ramie_link *link)
{
    link->silent_beats = 0;
    link->reader.at_deadline = beat;
    link->reader.deadline = ramie_after(link->peer->patience / BEATS);
    for (bool sound = true; sound;) {
        ramie_reply reply = {};
        int64_t tag;
        sound = ramie_reply_read(&link->reader, &tag, &reply) == 0 && (tag >= 0 || !reply.error);
        if (sound && tag >= 0) {
            ramie_mutex_lock(&link->lock);
            sound = ramie_link_deliver(link, tag, &reply);
            ramie_mutex_unlock(&link->lock);
        }
        ramie_reply_free(&reply);
    }
    ramie_mutex_lock(&link->lock);
    ramie_store(&link->up, false, relaxed);
    ramie_link_fail_calls(link);
    ramie_mutex_unlock(&link->lock);
    ramie_outbox_settle(&link->outbox, RAMIE_NOWAIT);
    hang_up(link);
}

/* Between a half and the whole, so that the clients of a restarted server do not come at once. */
static int64_t jittered(int64_t pause)
{
    return pause - arc4random_uniform((uint32_t)(pause / 2));
}

static void *keep_connected(void *argument)
{
    ramie_link *link = argument;
    int64_t pause = shortest_pause;
    do {
        if (ramie_load(&link->up, relaxed) || dial(link) == 0) {
            listen_for_replies(link);
            pause = shortest_pause;
        } else {
            pause = pause < longest_pause / 2 ? 2 * pause : longest_pause;
        }
    } while (ramie_sleep(jittered(pause)) == 0);
    return NULL;
}

static int spawn_fiber(ramie_link *link)
{
    return ramie_spawn_with(&link->fiber, keep_connected, link,
                            &(ramie_spawn_options){.name = "ramie link"});
}

static const char *explain(const ramie_peer *peer, int error)
{
    switch (-error) {
    case EACCES:
        if (*peer->token.text)
            return "access was refused; is the token right?";
        return "access was refused; give the token in RAMIE_TOKEN or RAMIE_TOKEN_FILE";
    case EPROTO:
    case ENODATA:
        return "what answers there is not a Ramie server";
    case ENOBUFS:
        return "the server has reached its limit of connections";
    case ENXIO:
        return "the name has no address";
    default:
        return strerrordesc_np(-error);
    }
}

int ramie_link_open(ramie_link *link, ramie_problem *problem)
{
    int result = dial(link);
    if (result == 0 && (result = spawn_fiber(link)) < 0)
        hang_up(link);
    if (result == 0)
        return 0;
    char text[RAMIE_URL_TEXT];
    return ramie_fail(problem, result == -ENODATA ? -EPROTO : result,
                      "cannot connect to %.150s: %s", ramie_url_text(&link->peer->url, text),
                      explain(link->peer, result));
}

void ramie_link_start(ramie_link *link)
{
    ramie_mutex_lock(&link->lock);
    if (!link->fiber)
        spawn_fiber(link);
    ramie_mutex_unlock(&link->lock);
}

void ramie_link_end(ramie_link *link)
{
    if (link->fiber)
        ramie_cancel_and_join(link->fiber, NULL);
    ramie_output_free(&link->slots);
    ramie_output_free(&link->scratch);
}
