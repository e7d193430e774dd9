/* The druby:// protocol: reads each request, finds its method, and sends the reply.
 *
 * Invariant: a client's bytes choose among the rows of `methods`, and name nothing else that runs.
 */
#include "remote/drb/session.h"

#include "remote/drb/request.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    MAX_ARGUMENTS = 256, /* as in DRb */
    ENTRIES = RAMIE_DRB_TUPLE | RAMIE_DRB_WAIT | RAMIE_DRB_WATCHER,
    ANYTHING = RAMIE_DRB_SPACE | ENTRIES | RAMIE_DRB_COLLECTOR
};

/* For a refused client to finish sending, so that it gets to read why. */
static const int64_t parting_time = 10 * RAMIE_SECOND;

static ramie_drb_method responds_to, describe;

static const struct method {
    const char *name;
    unsigned receivers; /* ramie_drb_kind bits */
    unsigned fewest, most;
    ramie_drb_method *run;
} methods[] = {
    {"write", RAMIE_DRB_SPACE, 1, 2, ramie_drb_write},
    {"move", RAMIE_DRB_SPACE, 2, 3, ramie_drb_move},
    {"take", RAMIE_DRB_SPACE, 1, 2, ramie_drb_take},
    {"read", RAMIE_DRB_SPACE, 1, 2, ramie_drb_read},
    {"read_all", RAMIE_DRB_SPACE, 1, 1, ramie_drb_read_all},
    {"notify", RAMIE_DRB_SPACE, 2, 3, ramie_drb_notify},
    {"pop", RAMIE_DRB_WATCHER, 0, 0, ramie_drb_pop},
    {"each", RAMIE_DRB_WATCHER, 0, 0, ramie_drb_each},
    {"cancel", ENTRIES, 0, 0, ramie_drb_cancel},
    {"canceled?", ENTRIES, 0, 0, ramie_drb_is_canceled},
    {"expired?", ENTRIES, 0, 0, ramie_drb_is_expired},
    {"alive?", ENTRIES, 0, 0, ramie_drb_is_alive},
    {"renew", ENTRIES, 1, 1, ramie_drb_renew},
    {"expires", ENTRIES, 0, 0, ramie_drb_expires},
    {"value", RAMIE_DRB_TUPLE, 0, 0, ramie_drb_value},
    {"[]", RAMIE_DRB_TUPLE, 1, 1, ramie_drb_element},
    {"fetch", RAMIE_DRB_TUPLE, 1, 1, ramie_drb_fetch},
    {"size", RAMIE_DRB_TUPLE, 0, 0, ramie_drb_size},
    {"call", RAMIE_DRB_COLLECTOR, 1, 2, ramie_drb_collect},
    {"respond_to?", ANYTHING, 1, 2, responds_to},
    {"to_s", ANYTHING, 0, 0, describe},
};

static const struct method *find_method(const ramie_drb_request *request, const ramie_ruby *name)
{
    ramie_drb_kind kind = request->entry ? request->entry->kind : RAMIE_DRB_SPACE;
    ramie_ruby_type type = name->type == RAMIE_RUBY_SYMBOL ? RAMIE_RUBY_SYMBOL : RAMIE_RUBY_STRING;
    for (size_t i = 0; i < RAMIE_COUNT_OF(methods); i++)
        if (methods[i].receivers & kind && ramie_ruby_spells(name, type, methods[i].name))
            return &methods[i];
    return NULL;
}

static int responds_to(ramie_drb_request *request)
{
    return ramie_drb_answer(request,
                            ramie_boolean(find_method(request, request->arguments[0].object)));
}

/* A DRbObject forwards to_s, so a program that logs one asks the server. */
static int describe(ramie_drb_request *request)
{
    ramie_drb_kind kind = request->entry ? request->entry->kind : RAMIE_DRB_SPACE;
    const char *class = kind == RAMIE_DRB_SPACE     ? "Rinda::TupleSpace"
                        : kind == RAMIE_DRB_TUPLE   ? "Rinda::TupleEntry"
                        : kind == RAMIE_DRB_WAIT    ? "Rinda::WaitTemplateEntry"
                        : kind == RAMIE_DRB_WATCHER ? "Rinda::NotifyTemplateEntry"
                                                    : "Proc";
    char text[64];
    snprintf(text, sizeof text, "#<%s:0x%016" PRIx64 ">", class, request->ticket.key);
    return ramie_drb_answer(request, ramie_string(text));
}

static int read_request(ramie_drb_request *request)
{
    ramie_stream *input = &request->session->input;
    ramie_drb_arena *arena = &request->arena;
    size_t room = arena->service->options.max_frame;
    ramie_drb_frame count, surplus;
    ramie_drb_frame *head[] = {&request->receiver, &request->method, &count};
    for (size_t i = 0; i < RAMIE_COUNT_OF(head); i++) {
        int error = ramie_drb_read_frame(input, arena, &room, head[i], RAMIE_FOREVER);
        if (error)
            return error;
    }
    if (request->method.object->type != RAMIE_RUBY_STRING ||
        count.object->type != RAMIE_RUBY_FIXNUM || count.object->as.integer < 0)
        return -EBADMSG;
    if (count.object->as.integer > MAX_ARGUMENTS)
        return RAMIE_DRB_TOO_MANY_ARGUMENTS;
    request->count = count.object->as.integer;
    for (size_t i = 0; i < request->count; i++) {
        ramie_drb_frame *frame = i < RAMIE_DRB_ARGUMENTS ? &request->arguments[i] : &surplus;
        int error = ramie_drb_read_frame(input, arena, &room, frame, RAMIE_FOREVER);
        if (error)
            return error;
    }
    return ramie_drb_read_frame(input, arena, &room, &request->block, RAMIE_FOREVER);
}

static int find_receiver(ramie_drb_request *request)
{
    const ramie_ruby *id = request->receiver.object;
    if (id->type == RAMIE_RUBY_NIL)
        return 0;
    if (id->type != RAMIE_RUBY_STRING || id->size < sizeof request->ticket)
        return RAMIE_DRB_NO_OBJECT;
    memcpy(&request->ticket, id->as.bytes, sizeof request->ticket);
    request->ticket_rest =
        ramie_blob(id->as.bytes + sizeof request->ticket, id->size - sizeof request->ticket);
    return ramie_drb_find_entry(request->session->registry, &request->ticket, &request->entry);
}

static int perform(ramie_drb_request *request)
{
    int error = find_receiver(request);
    if (error)
        return error;
    const struct method *method = find_method(request, request->method.object);
    if (!method)
        error = RAMIE_DRB_NO_METHOD;
    else if (request->count < method->fewest || request->count > method->most)
        error = RAMIE_DRB_ARITY;
    else
        error = method->run(request);
    if (request->entry)
        ramie_drb_entry_release(request->entry);
    bool has_reply = !error || error == RAMIE_DRB_RAISED;
    return has_reply && request->reply.out.error ? request->reply.out.error : error;
}

/* Returns whether the connection goes on. */
static bool serve_request(ramie_drb_session *session)
{
    ramie_drb_request request = {.session = session,
                                 .arena = ramie_drb_arena_for(session->registry->service),
                                 .reply.out.arena = &request.arena};
    ramie_drb_message *reply = &request.reply;
    int error = read_request(&request);
    bool is_unread = error;
    if (session->input.limit && !ramie_stream_buffered(&session->input)) {
        ramie_stream_release(&session->input);
        session->input.limit = 0;
    }
    if (!error)
        error = perform(&request);

    /* The request's own arena may be what failed. */
    ramie_drb_arena spare = ramie_drb_arena_for(session->registry->service);
    if (error && error != RAMIE_DRB_RAISED) {
        reply->out.arena = &spare;
        ramie_drb_begin_reply(reply, false);
        ramie_drb_write_exception(ramie_drb_add_frame(reply), error, request.method.object);
    }
    int64_t patience = ramie_drb_patience_for(reply);
    bool is_sent =
        error != -ENODATA && ramie_drb_send(reply, session->input.io, ramie_after(patience)) == 0;
    if (request.lease)
        (void)ramie_drb_settle(session->space, request.lease, is_sent && !error);
    ramie_drb_message_free(reply);
    ramie_drb_arena_free(&request.arena);
    if (is_sent && is_unread) {
        ramie_stream_release(&session->input);
        ramie_hang_up_gently(session->input.io, ramie_after(parting_time));
    }
    return is_sent && !error;
}

/* A URL for every interface names none, so each client is told the address that it reached. Ruby
 * takes an IPv6 address without brackets. */
static int find_uri(const ramie_url *url, ramie_io connection, char uri[RAMIE_URL_TEXT])
{
    char numeric[INET6_ADDRSTRLEN];
    const char *host = url->host;
    if (!*host || strcmp(host, "*") == 0 || strcmp(host, "0.0.0.0") == 0 ||
        strcmp(host, "::") == 0) {
        ramie_address local;
        int error = ramie_local_address(connection, &local);
        if (error)
            return error;
        const struct in6_addr *six = &local.as.ipv6.sin6_addr;
        if (local.as.any.sa_family == AF_INET)
            host = inet_ntop(AF_INET, &local.as.ipv4.sin_addr, numeric, sizeof numeric);
        else if (IN6_IS_ADDR_V4MAPPED(six))
            host = inet_ntop(AF_INET, &six->s6_addr32[3], numeric, sizeof numeric);
        else
            host = inet_ntop(AF_INET6, six, numeric, sizeof numeric);
    }
    snprintf(uri, RAMIE_URL_TEXT, "druby://%s:%d", host, url->port);
    return 0;
}

static void converse(ramie_endpoint *endpoint, ramie_io connection)
{
    char uri[RAMIE_URL_TEXT];
    ramie_drb_session session = {.registry = endpoint->state,
                                 .space = endpoint->service->space,
                                 .input.io = connection,
                                 .line.service = endpoint->service,
                                 .uri = uri};
    if (ramie_peer_address(connection, &session.line.requester) < 0 ||
        find_uri(&endpoint->url, connection, uri) < 0)
        return;
    while (serve_request(&session))
        continue;
    ramie_drb_hang_up(&session.line);
    ramie_stream_release(&session.input);
}

static void refuse(ramie_io connection, const char *reason, ramie_time deadline)
{
    ramie_drb_arena arena = {.allowance = SIZE_MAX};
    ramie_drb_message reply = {.out.arena = &arena};
    ramie_drb_begin_reply(&reply, false);
    ramie_drb_write_error(ramie_drb_add_frame(&reply), "DRb::DRbConnError", reason);
    (void)ramie_drb_send(&reply, connection, deadline);
    ramie_drb_message_free(&reply);
}

static int open_endpoint(ramie_endpoint *endpoint, ramie_problem *problem)
{
    ramie_drb_registry *registry;
    int error = ramie_drb_registry_new(&registry, endpoint->service);
    if (error)
        return ramie_fail(problem, error, "cannot serve DRb: %s", ramie_error_text(error));
    endpoint->state = registry;
    return 0;
}

static void close_endpoint(ramie_endpoint *endpoint)
{
    ramie_drb_registry_free(endpoint->state);
}

const ramie_protocol ramie_drb_protocol = {
    .open = open_endpoint,
    .close = close_endpoint,
    .converse = converse,
    .refuse = refuse,
};
