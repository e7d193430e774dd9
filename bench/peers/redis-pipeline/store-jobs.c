/* The same three commands, pipelined 100 at a time on one connection. No worker could wait for a
 * job in this way, so it has no flow: it shows what the server's lists alone cost.
 *
 * libraries: hiredis
 */
#include "../../harness/harness.h"

#include <hiredis/hiredis.h>

enum {
    DEPTH = 100
};

static redisContext *store;

static redisReply *next_reply(void)
{
    void *reply;
    BENCH_CHECK(redisGetReply(store, &reply) == REDIS_OK);
    return reply;
}

static void expect_counts(void)
{
    for (int i = 0; i < DEPTH; i++) {
        redisReply *reply = next_reply();
        BENCH_CHECK(reply->integer > 0);
        freeReplyObject(reply);
    }
}

static void put_jobs(long long first)
{
    for (int i = 0; i < DEPTH; i++)
        redisAppendCommand(store, "LPUSH jobs %lld/var/spool/video/incoming/000000.mp4", first + i);
    expect_counts();
}

static void do_jobs(long long first)
{
    for (int i = 0; i < DEPTH; i++)
        redisAppendCommand(store, "BLMOVE jobs working:%d RIGHT LEFT 0", i);
    for (int i = 0; i < DEPTH; i++) {
        redisReply *held = next_reply();
        BENCH_CHECK(held->type == REDIS_REPLY_STRING && strtoll(held->str, NULL, 10) == first + i);
        redisAppendCommand(store, "LREM working:%d 1 %s", i, held->str);
        freeReplyObject(held);
    }
    expect_counts();
}

int main(int argc, char **argv)
{
    int64_t jobs = bench_share(bench_size(argc, argv), DEPTH) * DEPTH;
    store = redisConnect("127.0.0.1", (int)bench_parse_count(getenv("STORE_PORT")));
    BENCH_CHECK(store && !store->err);
    int64_t start = bench_now();
    for (int64_t job = 0; job < jobs; job += DEPTH) {
        put_jobs(job);
        do_jobs(job);
    }
    bench_report_time("cycle", start, jobs);
    start = bench_now();
    for (int64_t job = 0; job < jobs; job += DEPTH)
        put_jobs(job);
    for (int64_t job = 0; job < jobs; job += DEPTH)
        do_jobs(job);
    bench_report_time("backlog", start, jobs);
    redisFree(store);
    return EXIT_SUCCESS;
}
