/* The inputs of parallel-sort, for the example's merge sort. The includer defines fork_join(). */
#ifndef BENCH_SORTS_H
#define BENCH_SORTS_H

#include "../../docs/examples/merge_sort.h"
#include "work.h"

/* The first `in_order` numbers are sorted already, and so cost little. */
static void time_sort(const char *metric, size_t count, size_t in_order)
{
    int64_t *numbers = (int64_t *)malloc(2 * count * sizeof(int64_t));
    BENCH_CHECK(numbers != NULL);
    uint64_t balance = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t number = (int64_t)(i < in_order ? i : bench_churn(i, 3) >> 1);
        numbers[i] = numbers[count + i] = number;
        balance += bench_churn((uint64_t)number, 2);
    }

    int64_t start = bench_now();
    merge_sort(numbers, numbers + count, count);
    bench_report_time(metric, start, (int64_t)count);

    for (size_t i = 0; i < count; i++) {
        BENCH_CHECK(i == 0 || numbers[i - 1] <= numbers[i]);
        balance -= bench_churn((uint64_t)numbers[i], 2);
    }
    BENCH_CHECK(balance == 0);
    free(numbers);
}

static void time_all_sorts(int64_t size)
{
    time_sort("even", (size_t)size, 0);
    time_sort("skewed", (size_t)size, (size_t)size / 4 * 3);
}

#endif
