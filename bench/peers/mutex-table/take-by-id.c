/* The id is part of the key, as the program knows in advance. */
#include "table.h"

int main(int argc, char **argv)
{
    int64_t count = bench_size(argc, argv), takes = bench_share(count, 2);
    int64_t *order = bench_shuffled(count);
    for (int64_t id = 0; id < count; id++)
        table_write("result", id, -id);
    int64_t start = bench_now();
    for (int64_t i = 0; i < takes; i++)
        BENCH_CHECK(table_take("result", order[i]) == -order[i]);
    bench_report_time("second", start, takes);
    free(order);
    return EXIT_SUCCESS;
}
