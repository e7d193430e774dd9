/* The latency of cheap requests, while one request in twenty computes for 50 ms and never yields.
 *
 * size: 1,000
 * pairs: 3
 * driver: mixed
 * metric: p50 us
 * metric: p99 us
 * target: 2x go
 */
#include "reply.h"

static int64_t slow_steps;

static void compute(int64_t steps)
{
    uint64_t state = (uint64_t)steps;
    for (; steps > 0; steps--)
        state = (state ^ state >> 7) * 0x9E3779B97F4A7C15U;
    BENCH_CHECK(state != 0);
}

static void compute_if_slow(const char *request)
{
    if (!strncmp(request, "GET /slow", 9))
        compute(slow_steps);
}

static ramie_serve_next answer_after_work(ramie_connection *connection)
{
    return answer_requests(connection, compute_if_slow);
}

int main(int argc, char **argv)
{
    int64_t trial = 30000000, start = bench_now();
    compute(trial);
    slow_steps = trial * 50 * RAMIE_MILLISECOND / (bench_now() - start);
    return serve_replies(argc, argv, answer_after_work);
}
