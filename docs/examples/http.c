/* http ADDRESS:PORT [TIMEOUT_SECONDS]: an HTTP/1.1 server whose GET / answers "Hello, World!".
 *
 * A connection has a fiber only while requests are in progress; in between it is idle, and holds
 * neither a stack nor a buffer. The timeout (30 s) bounds an idle spell, the arrival of each whole
 * request, and each write. */
#include "serving.h"

#include <http_parser.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#define MAX_HEAD 16384
#define MAX_BODY (1 << 20)
#define MAX_CONNECTIONS 1000000

/* Text that arrives in pieces. Only its beginning is kept. */
typedef struct text {
    size_t size;
    char bytes[512];
} text;

typedef struct exchange {
    http_parser parser;
    ramie_stream replies;
    ramie_time deadline; /* of the request in progress; zero until it has had to be waited for */
    bool in_request, closing, in_value, expects_continue;
    enum http_status refusal;
    unsigned hosts;
    size_t body_size;
    text target, name, value;
} exchange;

static int64_t timeout = 30 * RAMIE_SECOND;

static void append(text *to, const char *bytes, size_t size)
{
    size_t room = sizeof to->bytes - to->size;
    memcpy(to->bytes + to->size, bytes, size < room ? size : room);
    to->size += size < room ? size : room;
}

#define APPEND(to, string) append(to, string, strlen(string))
#define SPELLS(text, word)                                                                         \
    ((text).size == strlen(word) && !strncasecmp((text).bytes, word, (text).size))

/* Not inlined, and it never waits: a thread-local address must not be kept across a switch. */
__attribute__((noinline)) static void append_date(text *to)
{
    static thread_local time_t written;
    static thread_local char line[64];
    static thread_local size_t size;
    time_t now = time(NULL);
    if (now != written) {
        written = now;
        size = strftime(line, sizeof line, "Date: %a, %d %b %Y %T GMT\r\n",
                        gmtime_r(&now, &(struct tm){}));
    }
    append(to, line, size);
}

static void send_text(exchange *x, const text *reply)
{
    ssize_t sent = ramie_stream_write(&x->replies, reply->bytes, reply->size, RAMIE_NOWAIT);
    if (sent == -ETIMEDOUT)
        sent = ramie_stream_write(&x->replies, reply->bytes, reply->size, ramie_after(timeout));
    x->closing |= sent < 0;
}

static void reply(exchange *x, enum http_status status)
{
    text out;
    out.size = 0;
    const char *body = "Hello, World!";
    if (status == HTTP_STATUS_OK) {
        APPEND(&out, "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n");
    } else {
        body = http_status_str(status);
        out.size =
            snprintf(out.bytes, sizeof out.bytes, "HTTP/1.1 %d %s\r\nContent-Length: %zu\r\n",
                     status, body, strlen(body));
    }
    append_date(&out);
    if (status == HTTP_STATUS_METHOD_NOT_ALLOWED)
        APPEND(&out, "Allow: GET, HEAD\r\n");
    if (x->closing)
        APPEND(&out, "Connection: close\r\n");
    else if (x->parser.http_minor == 0)
        APPEND(&out, "Connection: keep-alive\r\n");
    APPEND(&out, "Content-Type: text/plain\r\n\r\n");
    if (x->parser.method != HTTP_HEAD || !x->in_request)
        APPEND(&out, body);
    send_text(x, &out);
}

static enum http_status route(const exchange *x)
{
    struct http_parser_url url = {};
    if (!SPELLS(x->target, "/") &&
        http_parser_parse_url(x->target.bytes, x->target.size, false, &url))
        return HTTP_STATUS_BAD_REQUEST;
    if (url.field_data[UF_PATH].len > 1)
        return HTTP_STATUS_NOT_FOUND;
    return x->parser.method == HTTP_GET || x->parser.method == HTTP_HEAD
               ? HTTP_STATUS_OK
               : HTTP_STATUS_METHOD_NOT_ALLOWED;
}

/* ---- The parser's callbacks. A result other than 0 stops it. ---- */

static int on_begin(http_parser *parser)
{
    exchange *x = parser->data;
    x->in_request = true;
    x->in_value = x->expects_continue = false;
    x->hosts = x->body_size = x->target.size = x->name.size = x->value.size = 0;
    return 0;
}

static int on_target(http_parser *parser, const char *bytes, size_t size)
{
    append(&((exchange *)parser->data)->target, bytes, size);
    return 0;
}

static void end_header(exchange *x)
{
    x->hosts += SPELLS(x->name, "Host");
    x->expects_continue |= SPELLS(x->name, "Expect") && SPELLS(x->value, "100-continue");
    x->name.size = x->value.size = 0;
    x->in_value = false;
}

static int on_name(http_parser *parser, const char *bytes, size_t size)
{
    exchange *x = parser->data;
    if (x->in_value)
        end_header(x);
    append(&x->name, bytes, size);
    return 0;
}

static int on_value(http_parser *parser, const char *bytes, size_t size)
{
    exchange *x = parser->data;
    x->in_value = true;
    append(&x->value, bytes, size);
    return 0;
}

static int on_head(http_parser *parser)
{
    exchange *x = parser->data;
    end_header(x);
    parser->upgrade = false; /* declined, so what follows is still HTTP */
    if (parser->http_major != 1)
        x->refusal = HTTP_STATUS_HTTP_VERSION_NOT_SUPPORTED;
    else if (x->hosts > 1 || (!x->hosts && parser->http_minor))
        x->refusal = HTTP_STATUS_BAD_REQUEST;
    else if (parser->flags & F_CONTENTLENGTH && parser->content_length > MAX_BODY)
        x->refusal = HTTP_STATUS_PAYLOAD_TOO_LARGE;
    else if (x->expects_continue && parser->http_minor)
        send_text(x, &(text){25, "HTTP/1.1 100 Continue\r\n\r\n"});
    return x->refusal ? -1 : 0;
}

static int on_body(http_parser *parser, const char *, size_t size)
{
    exchange *x = parser->data;
    if ((x->body_size += size) > MAX_BODY)
        x->refusal = HTTP_STATUS_PAYLOAD_TOO_LARGE;
    return x->refusal;
}

static int on_end(http_parser *parser)
{
    exchange *x = parser->data;
    x->closing |= !http_should_keep_alive(parser) || parser->method == HTTP_CONNECT;
    reply(x, route(x));
    x->in_request = false;
    x->deadline = 0;
    return x->closing;
}

/* ---- The connection ---- */

static void refuse(exchange *x, enum http_status status)
{
    x->closing = true;
    reply(x, status);
}

/* Answers each request that ends in these bytes, and returns whether it took them all. */
static bool feed(exchange *x, const char *bytes, size_t size)
{
    static const http_parser_settings callbacks = {
        .on_message_begin = on_begin,
        .on_url = on_target,
        .on_header_field = on_name,
        .on_header_value = on_value,
        .on_headers_complete = on_head,
        .on_body = on_body,
        .on_message_complete = on_end,
    };
    size_t taken = http_parser_execute(&x->parser, &callbacks, bytes, size);
    if (x->parser.http_errno == HPE_HEADER_OVERFLOW)
        x->refusal = HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
    if (x->parser.http_errno && !x->closing)
        refuse(x, x->refusal ? x->refusal : HTTP_STATUS_BAD_REQUEST);
    return taken == size;
}

static int flush(ramie_stream *replies)
{
    /* Nearly every write fits at once, and then needs no look at the clock. */
    int error = ramie_stream_flush(replies, RAMIE_NOWAIT);
    return error == -ETIMEDOUT ? ramie_stream_flush(replies, ramie_after(timeout)) : error;
}

static ramie_serve_next serve_requests(ramie_connection *connection)
{
    char input[8192];
    exchange x;
    memset(&x, 0, offsetof(exchange, target));
    x.replies.io = connection->io;
    http_parser_init(&x.parser, HTTP_REQUEST);
    x.parser.data = &x;
    do {
        if (x.in_request && !x.deadline)
            x.deadline = ramie_after(timeout);
        ssize_t size = ramie_read(connection->io, input, sizeof input, x.deadline);
        bool unread = false;
        if (x.in_request && (size == -ETIMEDOUT || ramie_now() > x.deadline))
            refuse(&x, HTTP_STATUS_REQUEST_TIMEOUT);
        else if (size > 0)
            unread = !feed(&x, input, size) || size == sizeof input;
        else
            x.closing = size != -ETIMEDOUT;

        if (flush(&x.replies))
            x.closing = true;
        else if (x.closing && (unread || x.in_request))
            linger(connection->io);
    } while (x.in_request && !x.closing);
    ramie_stream_release(&x.replies);
    return x.closing ? RAMIE_SERVE_CLOSE : RAMIE_SERVE_IDLE;
}

int main(int argc, char **argv)
{
    char *rest = "";
    double seconds = argc == 3 ? strtod(argv[2], &rest) : 30;
    if (argc < 2 || argc > 3 || *rest || !(seconds >= 0.001 && seconds <= 86400))
        errx(2, "usage: http ADDRESS:PORT [TIMEOUT_SECONDS]");
    timeout = (int64_t)(seconds * RAMIE_SECOND);
    http_parser_set_max_header_size(MAX_HEAD);
    return serve_until_signal(argv[1], &(ramie_serve_options){.handler = serve_requests,
                                                              .max_connections = MAX_CONNECTIONS,
                                                              .idle_timeout = timeout});
}
