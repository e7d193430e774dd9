/* The usual reliable queue: LPUSH, BLMOVE to the worker's own list, LREM. BLMOVE blocks its
 * connection, so each fiber has one. The fibers and sockets are Ramie's, as on the other side.
 *
 * libraries: hiredis
 * flags: -Iinclude -Lbuild -Wl,-rpath,build -lramie
 */
#include "../../workloads/job_queue.h"

#include <hiredis/hiredis.h>

static struct {
    ramie_io io;
    redisReader *reader;
} connections[FIBERS];

static redisReply *command(int fiber, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *request, arrived[1024];
    int size = redisvFormatCommand(&request, format, arguments);
    va_end(arguments);
    BENCH_CHECK(size > 0 &&
                ramie_write(connections[fiber].io, request, size, RAMIE_FOREVER) == size);
    redisFreeCommand(request);
    void *reply = NULL;
    while (!reply) {
        ssize_t count = ramie_read(connections[fiber].io, arrived, sizeof arrived, RAMIE_FOREVER);
        BENCH_CHECK(count > 0 &&
                    redisReaderFeed(connections[fiber].reader, arrived, count) == REDIS_OK);
        BENCH_CHECK(redisReaderGetReply(connections[fiber].reader, &reply) == REDIS_OK);
    }
    return reply;
}

static void expect_count(redisReply *reply)
{
    BENCH_CHECK(reply->integer > 0);
    freeReplyObject(reply);
}

static void put_job(int fiber, int64_t job)
{
    expect_count(command(fiber, "LPUSH jobs %lld" PAYLOAD, (long long)job));
}

static int64_t do_job(int fiber)
{
    redisReply *held = command(fiber, "BLMOVE jobs working:%d RIGHT LEFT 0", fiber);
    BENCH_CHECK(held->type == REDIS_REPLY_STRING);
    int64_t job = strtoll(held->str, NULL, 10);
    expect_count(command(fiber, "LREM working:%d 1 %s", fiber, held->str));
    freeReplyObject(held);
    return job;
}

static void *workload(void *size)
{
    char address[32];
    (void)snprintf(address, sizeof address, "127.0.0.1:%d",
                   (int)bench_parse_count(getenv("STORE_PORT")));
    for (int i = 0; i < FIBERS; i++) {
        BENCH_CHECK(ramie_connect(&connections[i].io, address, RAMIE_FOREVER) == 0);
        BENCH_CHECK((connections[i].reader = redisReaderCreate()) != NULL);
    }
    run_phases(bench_integer(size));
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
