/* A session's own fiber: the input buffer, the loop over requests, and the end. */
#include "remote/session.h"

#include "sys/memory.h"
#include "sys/syscall.h"

#include <poll.h>

enum {
    FIRST_CAPACITY = 16 << 10,
    /* What a client may send before it has given the token. */
    STRANGER_FRAME = 4 << 10,
    STRANGER_REQUESTS = 16,
};

static const int64_t stranger_time = 10 * RAMIE_SECOND;
static const int64_t parting_time = RAMIE_SECOND;

/* Only the session's fiber uses it. Capacity beyond RAMIE_SMALL_BUFFER is reserved. */
typedef struct inbox {
    char *data;
    size_t start, end, capacity;
    ramie_request_reader request;
    ramie_arena arena;
    unsigned stranger_requests;
} inbox;

void ramie_session_flush(ramie_session *session, bool at_once)
{
    (at_once ? ramie_outbox_send : ramie_outbox_post)(&session->outbox, &session->replies);
    /* Many clients send a whole pipeline before they read, so to wait early would deadlock. */
    size_t unsent = ramie_load(&session->outbox.unsent, relaxed);
    if (unsent > RAMIE_SMALL_BUFFER && (unsent > session->service->options.max_buffered / 4 ||
                                        ramie_service_is_overdrawn(session->service)))
        ramie_outbox_settle(&session->outbox, RAMIE_FOREVER);
    /* Takes whose replies can go nowhere would swallow tuples. */
    session->quitting |= ramie_load(&session->outbox.broken, relaxed);
}

bool ramie_session_is_forsaken(const ramie_session *session)
{
    struct pollfd socket = {.fd = ramie_io_fd(session->outbox.io), .events = POLLRDHUP};
    return ramie_syscall(ppoll, &socket, 1, &(struct timespec){}, NULL, 0) > 0;
}

/* The holder may be waiting for a client that does not read, which a drain's deadline must end. */
static void take_turn(ramie_session *session)
{
    if (ramie_mutex_lock_until(&session->turn, RAMIE_FOREVER) < 0) {
        ramie_shutdown(session->outbox.io, SHUT_RDWR);
        ramie_mutex_lock(&session->turn);
    }
}

static size_t reserved_for(size_t capacity)
{
    return capacity > RAMIE_SMALL_BUFFER ? capacity : 0;
}

static void release_buffer(ramie_service *service, inbox *in)
{
    if (reserved_for(in->capacity))
        ramie_service_unreserve(service, in->capacity);
    ramie_free(in->data, in->capacity);
    in->data = NULL;
    in->capacity = 0;
}

static bool grow_buffer(ramie_service *service, inbox *in)
{
    size_t most = service->options.max_frame + RAMIE_SMALL_BUFFER;
    size_t capacity = !in->capacity             ? FIRST_CAPACITY
                      : in->capacity < most / 2 ? 2 * in->capacity
                                                : most;
    size_t more = reserved_for(capacity) - reserved_for(in->capacity);
    if (capacity == in->capacity || (more && !ramie_service_reserve(service, more)))
        return false;
    char *data = in->data ? ramie_realloc(in->data, capacity) : ramie_alloc(capacity);
    if (!data) {
        ramie_service_unreserve(service, more);
        return false;
    }
    in->data = data;
    in->capacity = capacity;
    return true;
}

/* Returns whether there is room to read into. */
static bool make_room(ramie_service *service, inbox *in)
{
    size_t kept = in->end - in->start;
    /* A read that filled the buffer probably left more. */
    if (in->end == in->capacity && in->capacity < RAMIE_SMALL_BUFFER)
        grow_buffer(service, in);
    if (kept == 0 && reserved_for(in->capacity)) {
        release_buffer(service, in);
        ramie_output_free(&in->request.words);
    }
    /* Moving no more than is used up keeps the cost of moves linear. */
    if (in->start > 0 && (kept <= in->start || in->end == in->capacity)) {
        if (kept > 0)
            memmove(in->data, in->data + in->start, kept);
        in->start = 0;
        in->end = kept;
    }
    return in->end < in->capacity || grow_buffer(service, in);
}

static void answer_requests(ramie_session *session, inbox *in)
{
    while (in->start < in->end && !session->held_back && !session->quitting) {
        const char *data = in->data + in->start;
        size_t used = 0;
        in->request.limit =
            session->admitted ? session->service->options.max_frame : STRANGER_FRAME;
        ramie_request_progress progress =
            ramie_request_read(&in->request, data, in->end - in->start, &used);
        in->start += used;
        if (progress == RAMIE_REQUEST_COMPLETE) {
            in->start += ramie_session_dispatch(session, &in->request, (ramie_word){data, used},
                                                in->end - in->start, &in->arena);
            ramie_arena_reset(&in->arena);
            if (!session->admitted && ++in->stranger_requests == STRANGER_REQUESTS)
                session->quitting = true;
            if (session->replies.size >= RAMIE_SMALL_BUFFER)
                ramie_session_flush(session, true);
        } else if (progress == RAMIE_REQUEST_MALFORMED) {
            ramie_resp_error(&session->replies, -EINVAL,
                             "protocol error: a request is a RESP array of bulk strings");
            session->quitting = true;
        } else if (used == 0) {
            break;
        }
    }
}

static bool read_more(const ramie_session *session, inbox *in, ramie_time deadline)
{
    ssize_t size =
        ramie_read(session->outbox.io, in->data + in->end, in->capacity - in->end, deadline);
    in->end += size > 0 ? (size_t)size : 0;
    return size > 0 || (size == -ETIMEDOUT && deadline == RAMIE_NOWAIT);
}

/* Reads on meanwhile, which is how a hang-up shows. Returns false after one. */
static bool wait_until_resumed(ramie_session *session, inbox *in)
{
    for (;;) {
        ramie_case cases[] = {ramie_case_event(&session->resumed),
                              ramie_case_io(session->outbox.io, POLLIN)};
        int chosen = ramie_select(cases, make_room(session->service, in) ? 2 : 1, RAMIE_FOREVER);
        if (chosen == 0)
            return true;
        if (chosen < 0 || !read_more(session, in, RAMIE_NOWAIT))
            return false;
    }
}

/* Returns whether the session was ended from this side. */
static bool serve_requests(ramie_session *session, inbox *in)
{
    const ramie_time token_deadline = ramie_after(stranger_time);
    for (;;) {
        take_turn(session);
        answer_requests(session, in);
        ramie_session_flush(session, true);
        bool held_back = session->held_back, quitting = session->quitting;
        ramie_time deadline = session->admitted ? RAMIE_FOREVER : token_deadline;
        ramie_mutex_unlock(&session->turn);

        if (quitting || (deadline != RAMIE_FOREVER && ramie_now() >= deadline))
            return true;
        if (held_back) {
            if (!wait_until_resumed(session, in))
                return false;
        } else if (make_room(session->service, in)) {
            if (!read_more(session, in, deadline))
                return false;
        } else if (in->data) {
            ramie_request_refuse(&in->request, in->data + in->start, -ENOBUFS);
        } else {
            return true;
        }
    }
}

static void converse(ramie_endpoint *endpoint, ramie_io connection)
{
    ramie_service *service = endpoint->service;
    ramie_session session = {.service = service,
                             .outbox = {.io = connection, .account = &service->buffered},
                             .admitted = !*service->token.text};
    inbox in = {};
    bool dismissed = serve_requests(&session, &in);

    take_turn(&session);
    ramie_session_abort_all(&session);
    ramie_mutex_unlock(&session.turn);
    if (ramie_wait_group_wait(&session.deferred_calls, RAMIE_FOREVER) < 0) {
        ramie_shutdown(connection, SHUT_RDWR);
        ramie_shield_begin();
        ramie_wait_group_wait(&session.deferred_calls, RAMIE_FOREVER);
        ramie_shield_end();
    }
    ramie_session_free_watchers(&session);
    release_buffer(service, &in);
    ramie_output_free(&in.request.words);
    ramie_arena_free(&in.arena);
    ramie_arena_free(&session.known.arena);
    ramie_output_free(&session.replies);
    ramie_outbox_settle(&session.outbox, RAMIE_FOREVER);
    if (dismissed)
        ramie_hang_up_gently(connection, ramie_after(parting_time));
}

static void refuse(ramie_io connection, const char *reason, ramie_time deadline)
{
    ramie_output reply = {};
    ramie_resp_error(&reply, -ENOBUFS, reason);
    if (!reply.failed)
        ramie_write(connection, reply.data, reply.size, deadline);
    ramie_output_free(&reply);
}

const ramie_protocol ramie_resp_protocol = {
    .has_token = true, .converse = converse, .refuse = refuse};
