/* Runs a request: at once if it can, else deferred. Either way it gets exactly one reply. */
#include "remote/call.h"

#include "sys/memory.h"

#include <search.h>

typedef struct deferred_call {
    int64_t tag; /* the key; -1 for the one that holds others back */
    ramie_session *session;
    ramie_fiber *fiber; /* retained */
    size_t progress, size;
    char request[];
} deferred_call;

/* Field by field, since compilers zero the whole with a slow string instruction. Parsing sets the
 * rest. */
static void begin(ramie_call *call, ramie_session *session, int64_t tag, ramie_arena *arena,
                  ramie_problem *problem)
{
    call->session = session;
    call->space = session->service->space;
    call->arena = arena;
    call->tag = tag;
    call->deferred = false;
    call->has_turn = true;
    call->progress = call->reserved = call->following = call->repeats_answered = 0;
    call->deadline = RAMIE_NOWAIT;
    call->problem = problem;
    *problem->text = 0;
}

static void unreserve_parsed(const ramie_call *call)
{
    if (call->reserved)
        ramie_service_unreserve(call->session->service, call->reserved);
}

static const char *explain(const ramie_call *call, int error)
{
    if (*call->problem->text)
        return call->problem->text;
    switch (error) {
    case -ETIMEDOUT:
        return "the space is full; nothing was written";
    case -ECANCELED:
        return "the call was ended; it did nothing";
    case -ENOBUFS:
        return "the server's buffers are full; try again later";
    default:
        return ramie_error_text(error);
    }
}

static void reply_error(ramie_call *call, const ramie_verb *verb, int error)
{
    if (error == -ECANCELED && ramie_load(&call->session->service->draining, relaxed))
        error = ramie_fail(call->problem, -ENOTCONN, "the server is stopping; nothing was done");
    ramie_output *output = ramie_call_reply(call);
    if (error != -ETIMEDOUT || !verb || !(verb->traits & RAMIE_VERB_NIL))
        ramie_resp_error(output, error, explain(call, error));
    else
        ramie_output_text(output, call->session->resp3 ? "_\r\n" : "$-1\r\n");
}

static int parse(ramie_call *call, const ramie_request_reader *request, const ramie_verb **verb)
{
    if (request->refusal == -E2BIG && call->session->admitted)
        return ramie_fail(call->problem, -E2BIG, "a request may have %zu bytes and %d words",
                          request->limit, RAMIE_RESP_MAX_WORDS);
    if (request->refusal)
        return request->refusal;
    return ramie_call_parse(call, (const ramie_word *)(void *)request->words.data,
                            request->words.size / sizeof(ramie_word), verb);
}

static size_t reserved_for(size_t size)
{
    return size > RAMIE_SMALL_REQUEST ? size : 0;
}

static void discard(deferred_call *deferred)
{
    ramie_service *service = deferred->session->service;
    if (reserved_for(deferred->size))
        ramie_service_unreserve(service, deferred->size);
    ramie_service_end_wait(service);
    ramie_free(deferred, sizeof *deferred + deferred->size);
}

static void *run_deferred(void *argument)
{
    deferred_call *deferred = argument;
    ramie_session *session = deferred->session;
    ramie_request_reader request = {.limit = deferred->size};
    ramie_arena arena = {};
    ramie_problem problem;
    ramie_call call;
    begin(&call, session, deferred->tag, &arena, &problem);
    call.deferred = true;
    call.has_turn = false;
    call.progress = deferred->progress;
    call.request = (ramie_word){deferred->request, deferred->size};
    const ramie_verb *verb = NULL;
    size_t used;
    ramie_request_read(&request, deferred->request, deferred->size, &used);
    int result = parse(&call, &request, &verb);
    if (result == 0) {
        call.deadline = call.timeout ? ramie_after(call.timeout) : RAMIE_NOWAIT;
        result = verb->handler(&call);
    }
    if (result < 0)
        reply_error(&call, verb, result);
    ramie_output_free(&request.words);
    ramie_arena_free(&arena);
    unreserve_parsed(&call);

    tdelete(deferred, &session->deferred, ramie_compare_keys);
    ramie_fiber_release(deferred->fiber);
    discard(deferred);
    ramie_session_flush(session, call.tag < 0);
    if (call.tag < 0) {
        /* Takes that were held back would swallow tuples for a client that has gone. */
        session->quitting |= result == -ECANCELED;
        session->held_back = false;
        ramie_event_set(&session->resumed);
    }
    ramie_call_give_turn(&call);
    ramie_wait_group_done(&session->deferred_calls);
    return NULL;
}

static int start(ramie_call *call, deferred_call *deferred)
{
    ramie_session *session = call->session;
    deferred_call **node = tsearch(deferred, &session->deferred, ramie_compare_keys);
    if (!node)
        return -ENOMEM;
    if (*node != deferred)
        return ramie_fail(call->problem, -EINVAL, "another call has this tag");
    int result = ramie_spawn(&deferred->fiber, run_deferred, deferred);
    if (result < 0) {
        tdelete(deferred, &session->deferred, ramie_compare_keys);
        return result;
    }
    /* The fiber cannot end meanwhile, since it needs the turn. */
    ramie_detach(ramie_fiber_retain(deferred->fiber));
    ramie_wait_group_add(&session->deferred_calls, 1);
    if (call->tag < 0) {
        session->held_back = true;
        ramie_event_reset(&session->resumed);
    }
    return 0;
}

static int defer(ramie_call *call, ramie_word bytes)
{
    ramie_service *service = call->session->service;
    if (!ramie_service_begin_wait(service))
        return ramie_fail(call->problem, -ENOBUFS, "the server has its limit of %zu waiting calls",
                          service->options.max_waits);
    bool reserved = !reserved_for(bytes.size) || ramie_service_reserve(service, bytes.size);
    deferred_call *deferred = reserved ? ramie_alloc(sizeof *deferred + bytes.size) : NULL;
    if (!deferred) {
        ramie_service_unreserve(service, reserved ? reserved_for(bytes.size) : 0);
        ramie_service_end_wait(service);
        return reserved ? -ENOMEM : -ENOBUFS;
    }
    *deferred = (deferred_call){call->tag, call->session, NULL, call->progress, bytes.size};
    memcpy(deferred->request, bytes.text, bytes.size);
    int result = start(call, deferred);
    if (result < 0)
        discard(deferred);
    return result;
}

static int run(ramie_call *call, const ramie_verb *verb)
{
    /* On a connected space every call takes a round trip, and those with tags can overlap. */
    if (call->tag >= 0 && call->session->service->is_relay && !(verb->traits & RAMIE_VERB_INLINE))
        return defer(call, call->request);
    int result = verb->handler(call);
    unreserve_parsed(call);
    if (result != -ETIMEDOUT || call->timeout == 0)
        return result;
    result = defer(call, call->request);
    /* An error would hide the tuples that a write has stored so far. */
    return result < 0 && call->progress ? ramie_call_reply_integer(call, (int64_t)call->progress)
                                        : result;
}

size_t ramie_session_dispatch(ramie_session *session, const ramie_request_reader *request,
                              ramie_word bytes, size_t following, ramie_arena *arena)
{
    ramie_problem problem;
    ramie_call call;
    begin(&call, session, request->tag, arena, &problem);
    call.request = bytes;
    call.following = following;
    const ramie_verb *verb = NULL;
    int result = parse(&call, request, &verb);
    if (!session->admitted && !(verb && verb->traits & RAMIE_VERB_OPEN))
        result = ramie_fail(&problem, -EACCES, "this server needs its token: AUTH token");
    if (result == 0)
        result = run(&call, verb);
    if (result < 0)
        reply_error(&call, verb, result);
    return call.repeats_answered * bytes.size;
}

size_t ramie_call_repeats(const ramie_call *call, size_t most)
{
    const ramie_word request = call->request;
    size_t count = 0;
    while (count < most && (count + 1) * request.size <= call->following &&
           memcmp(request.text, request.text + (count + 1) * request.size, request.size) == 0)
        count++;
    return count;
}

bool ramie_session_abort(ramie_session *session, int64_t tag)
{
    deferred_call **node = tfind(&tag, &session->deferred, ramie_compare_keys);
    if (node)
        ramie_cancel((*node)->fiber);
    return node;
}

static void abort_node(const void *node, VISIT visit, int)
{
    if (visit == postorder || visit == leaf)
        ramie_cancel((*(deferred_call *const *)node)->fiber);
}

void ramie_session_abort_all(ramie_session *session)
{
    twalk(session->deferred, abort_node);
}
