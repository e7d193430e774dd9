/* The fixed reply on 5,000 connections that give up their stacks between requests.
 *
 * size: 5,000
 * workers: 1
 * driver: wrk
 * peers: reply
 * pairs: 3
 * metric: cpu us/request
 * metric: p50 us
 * metric: p99.9 us
 */
#include "reply.h"

static ramie_serve_next answer_and_go_idle(ramie_connection *connection)
{
    char request[1024];
    ssize_t size = ramie_read(connection->io, request, sizeof request, RAMIE_NOWAIT);
    if (size > 0)
        size = ramie_write(connection->io, reply.text, reply.size, RAMIE_FOREVER);
    return size > 0 || size == -ETIMEDOUT ? RAMIE_SERVE_IDLE : RAMIE_SERVE_CLOSE;
}

int main(int argc, char **argv)
{
    return serve_replies(argc, argv, answer_and_go_idle);
}
