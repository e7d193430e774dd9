/* Takes half of many tuples, each by its id, in random order. The times include the building of
 * the index. `second` takes ("result", id, any), `first` (id, "result", any), `third`
 * ("result", any, id), and `wildcard` (any, id, any) where every first field differs.
 *
 * size: 1,000,000
 * workers: 1
 * pairs: 3
 * metric: second ns/take
 * target: at most 1,000
 * metric: first ns/take
 * target: at most 1,000
 * metric: third ns/take
 * target: at most 1,000
 * metric: wildcard ns/take
 * target: at most 1,000
 */
#include "spaces.h"

typedef struct layout {
    const char *metric;
    int key, payload; /* the places of the id, and of a field that is received */
} layout;

static void measure(layout at, const int64_t *order, int64_t count)
{
    ramie_space *space = bench_space();
    ramie_value fields[3] = {ramie_string("result"), ramie_string("result"), ramie_nil()};
    for (int64_t id = 0; id < count; id++) {
        fields[at.key] = ramie_integer(id);
        fields[at.payload] = ramie_integer(-id);
        BENCH_CHECK(ramie_space_write(space, ramie_list(fields, 3), RAMIE_FOREVER) == 0);
    }
    int64_t payload, takes = bench_share(count, 2), start = bench_now();
    fields[at.payload] = ramie_into_integer(&payload);
    for (int64_t i = 0; i < takes; i++) {
        fields[at.key] = ramie_integer(order[i]);
        BENCH_CHECK(ramie_space_take(space, ramie_list(fields, 3), RAMIE_NOWAIT) == 0);
        BENCH_CHECK(payload == -order[i]);
    }
    bench_report_time(at.metric, start, takes);
    ramie_space_free(space);
}

static void *workload(void *size)
{
    static const layout layouts[] = {
        {"second", 1, 2}, {"first", 0, 2}, {"third", 2, 1}, {"wildcard", 1, 0}};
    int64_t *order = bench_shuffled(bench_integer(size));
    for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
        if (bench_wanted(layouts[i].metric))
            measure(layouts[i], order, bench_integer(size));
    free(order);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
