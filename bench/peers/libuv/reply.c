/* A fixed reply from one loop, with a shared buffer and no write request.
 *
 * libraries: libuv
 */
#include "../../harness/reply.h"

#include <uv.h>

static bench_reply reply;

static void lend_buffer(uv_handle_t *, size_t, uv_buf_t *buffer)
{
    static char request[1024];
    *buffer = uv_buf_init(request, sizeof request);
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

static void answer(uv_stream_t *connection, ssize_t size, const uv_buf_t *)
{
    uv_buf_t text = uv_buf_init(reply.text, (unsigned)reply.size);
    if (size < 0 || (size > 0 && (uv_try_write(connection, &text, 1) < 0 || reply.closes)))
        uv_close((uv_handle_t *)connection, free_handle);
}

static void admit(uv_stream_t *listener, int status)
{
    uv_tcp_t *connection = malloc(sizeof *connection);
    BENCH_CHECK(!status && connection && !uv_tcp_init(listener->loop, connection));
    BENCH_CHECK(!uv_accept(listener, (uv_stream_t *)connection));
    BENCH_CHECK(!uv_read_start((uv_stream_t *)connection, lend_buffer, answer));
}

int main(int argc, char **argv)
{
    reply = bench_make_reply(argc, argv);
    signal(SIGPIPE, SIG_IGN);
    struct sockaddr_in address = bench_loopback();
    uv_tcp_t listener;
    int fd;
    BENCH_CHECK(!uv_tcp_init(uv_default_loop(), &listener));
    BENCH_CHECK(!uv_tcp_bind(&listener, (struct sockaddr *)&address, 0));
    BENCH_CHECK(!uv_tcp_nodelay(&listener, 1)); /* connections inherit it */
    BENCH_CHECK(!uv_listen((uv_stream_t *)&listener, INT32_MAX, admit));
    BENCH_CHECK(!uv_fileno((uv_handle_t *)&listener, &fd));
    bench_announce(fd);
    return uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}
