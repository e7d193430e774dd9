/* Invariant: the only address ever dialled is the requester's, so no client can aim the server at
 * another machine. The host in a reference is not even compared with it: a default DRb service
 * listens everywhere, and advertises an address that its connections need not come from. */
#include "remote/drb/callback.h"

#include "remote/drb/fault.h"
#include "remote/drb/values.h"
#include "remote/number.h"
#include "remote/service.h"

static uint16_t port_in(const ramie_ruby *uri)
{
    static const char scheme[] = "druby://";
    if (uri->type != RAMIE_RUBY_STRING || uri->size < strlen(scheme) ||
        memcmp(uri->as.bytes, scheme, strlen(scheme)) != 0)
        return 0;
    const char *end = memchr(uri->as.bytes, '?', uri->size);
    end = end ? end : uri->as.bytes + uri->size;
    const char *digits = (const char *)memrchr(uri->as.bytes, ':', end - uri->as.bytes) + 1;
    int64_t port;
    return ramie_parse_integer(digits, end - digits, &port) && port > 0 && port <= UINT16_MAX
               ? (uint16_t)port
               : 0;
}

int ramie_drb_remote_of(ramie_drb_arena *arena, const ramie_ruby *object, ramie_drb_remote *remote)
{
    if (!ramie_drb_is_reference(object))
        return RAMIE_DRB_BAD_URI;
    ramie_ruby *pair;
    int error = ramie_marshal_read(arena, object->as.bytes, object->size, &pair);
    if (error)
        return error;
    if (pair->type != RAMIE_RUBY_ARRAY || pair->size != 2 ||
        !(remote->port = port_in(pair->as.items[0])))
        return RAMIE_DRB_BAD_URI;
    ramie_marshal out = {.arena = arena};
    ramie_marshal_begin(&out);
    ramie_marshal_object(&out, pair->as.items[1]);
    return ramie_marshal_finish(&out, &remote->id);
}

ramie_drb_message ramie_drb_begin_call(ramie_drb_arena *arena, const ramie_drb_remote *remote,
                                       const char *method, int arguments)
{
    ramie_drb_message message = {.out.arena = arena};
    ramie_drb_add_stream(&message, remote->id);
    ramie_marshal_value(ramie_drb_add_frame(&message), ramie_string(method));
    ramie_marshal_integer(ramie_drb_add_frame(&message), arguments);
    return message;
}

void ramie_drb_add_no_block(ramie_drb_message *message)
{
    ramie_marshal_tag(ramie_drb_add_frame(message), RAMIE_RUBY_NIL);
}

void ramie_drb_hang_up(ramie_drb_line *line)
{
    if (!line->port)
        return;
    ramie_stream_release(&line->stream);
    ramie_close(line->stream.io);
    line->port = 0;
}

/* A client's "localhost" may be either family's, whichever it came from. */
static size_t addresses_of(const ramie_address *requester, uint16_t port, ramie_address found[2])
{
    const struct in6_addr *six = &requester->as.ipv6.sin6_addr;
    ramie_address ipv4 = {sizeof(struct sockaddr_in),
                          .as.ipv4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}}};
    ramie_address ipv6 = {sizeof(struct sockaddr_in6),
                          .as.ipv6 = {AF_INET6, htons(port), 0, IN6ADDR_LOOPBACK_INIT, 0}};
    if (requester->as.any.sa_family == AF_INET6 && !IN6_IS_ADDR_V4MAPPED(six)) {
        found[0] = *requester;
        found[0].as.ipv6.sin6_port = htons(port);
        found[1] = ipv4;
        return IN6_IS_ADDR_LOOPBACK(six) ? 2 : 1;
    }
    ipv4.as.ipv4.sin_addr.s_addr = requester->as.any.sa_family == AF_INET
                                       ? requester->as.ipv4.sin_addr.s_addr
                                       : six->s6_addr32[3];
    found[0] = ipv4;
    found[1] = ipv6;
    return ipv4.as.ipv4.sin_addr.s_addr == htonl(INADDR_LOOPBACK) ? 2 : 1;
}

static int dial(ramie_drb_line *line, uint16_t port)
{
    ramie_drb_hang_up(line);
    ramie_address addresses[2];
    size_t count = addresses_of(&line->requester, port, addresses);
    line->stream = (ramie_stream){};
    int error =
        ramie_connect_any(&line->stream.io, addresses, count, ramie_after(RAMIE_DRB_PATIENCE));
    line->port = error ? 0 : port;
    return error;
}

/* Returns 0 once the reply has begun. */
static int deliver(ramie_drb_line *line, ramie_drb_message *message, ramie_time deadline)
{
    int error = ramie_drb_send(message, line->stream.io, deadline);
    ssize_t result = error ? error : ramie_stream_peek(&line->stream, &(char *){}, 1, deadline);
    return result < 0 ? (int)result : 0;
}

static int read_reply(ramie_drb_line *line, ramie_drb_arena *arena, ramie_drb_frame *result,
                      ramie_time deadline)
{
    size_t room = line->service->options.max_frame;
    ramie_drb_frame success;
    int error = ramie_drb_read_frame(&line->stream, arena, &room, &success, deadline);
    if (!error)
        error = ramie_drb_read_frame(&line->stream, arena, &room, result, deadline);
    if (error == -ENODATA || error == -ETIMEDOUT || error == -ECONNRESET)
        return RAMIE_DRB_UNREACHABLE;
    return error ? error : ramie_ruby_is_true(success.object) ? 0 : RAMIE_DRB_RAISED;
}

int ramie_drb_call(ramie_drb_line *line, const ramie_drb_remote *remote, ramie_drb_message *message,
                   ramie_drb_frame *result, ramie_time deadline)
{
    int error = message->out.error;
    if (!error) {
        error = line->port == remote->port ? deliver(line, message, deadline) : -ENODATA;
        /* Also if the kept connection had been closed, by a service that has since restarted. */
        if (error == -ENODATA || error == -EPIPE || error == -ECONNRESET)
            if (!(error = dial(line, remote->port)))
                error = deliver(line, message, deadline);
        if (!error)
            error = read_reply(line, message->out.arena, result, deadline);
        else if (error != -ECANCELED)
            error = RAMIE_DRB_UNREACHABLE;
    }
    ramie_drb_message_free(message);
    /* The last two: it sent more than a reply, or its buffer has grown large. */
    if (error || ramie_stream_buffered(&line->stream) || line->stream.limit)
        ramie_drb_hang_up(line);
    return error;
}

int ramie_drb_ask(ramie_drb_line *line, ramie_drb_arena *arena, const ramie_drb_remote *remote,
                  const char *method, ramie_value arguments, ramie_drb_frame *result)
{
    ramie_drb_message message = ramie_drb_begin_call(arena, remote, method, (int)arguments.size);
    for (size_t i = 0; i < arguments.size; i++)
        ramie_marshal_value(ramie_drb_add_frame(&message), arguments.as.items[i]);
    ramie_drb_add_no_block(&message);
    return ramie_drb_call(line, remote, &message, result, ramie_after(RAMIE_DRB_PATIENCE));
}
