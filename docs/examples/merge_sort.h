/* A stable merge sort in which both the halves and the merges are forked. */
#ifndef EXAMPLES_MERGE_SORT_H
#define EXAMPLES_MERGE_SORT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The includer defines it, so that the benchmarks can sort on other runtimes too. */
static void fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg);

enum {
    INSERTION_LIMIT = 8,
    FORK_LIMIT = 2048
};

typedef struct merging {
    const int64_t *first, *first_end, *second, *second_end;
    int64_t *to;
} merging;

/* The first number in the range that is not below `bound`, or with `or_equal` is above it. */
static const int64_t *skip_below(const int64_t *at, const int64_t *end, int64_t bound,
                                 bool or_equal)
{
    while (at < end) {
        const int64_t *middle = at + (end - at) / 2;
        if (*middle < bound || (or_equal && *middle == bound))
            at = middle + 1;
        else
            end = middle;
    }
    return at;
}

static void merge_alone(merging job)
{
    bool in_order = job.first == job.first_end || job.second == job.second_end ||
                    job.first_end[-1] <= *job.second;
    while (!in_order && job.first < job.first_end && job.second < job.second_end) {
        bool second = *job.second < *job.first;
        *job.to++ = second ? *job.second : *job.first;
        job.second += second;
        job.first += !second;
    }
    size_t rest = (size_t)(job.first_end - job.first);
    memcpy(job.to, job.first, rest * sizeof *job.to);
    memcpy(job.to + rest, job.second, (size_t)(job.second_end - job.second) * sizeof *job.to);
}

/* Cuts the longer run in the middle, and the other at the same value. */
static void merge(void *argument)
{
    merging low = *(merging *)argument, high = low;
    ptrdiff_t first = low.first_end - low.first, second = low.second_end - low.second;
    if (first + second <= FORK_LIMIT) {
        merge_alone(low);
        return;
    }
    if (first >= second) {
        high.first += first / 2;
        high.second = skip_below(low.second, low.second_end, *high.first, false);
    } else {
        high.second += second / 2;
        high.first = skip_below(low.first, low.first_end, *high.second, true);
    }
    low.first_end = high.first;
    low.second_end = high.second;
    high.to += (high.first - low.first) + (high.second - low.second);
    fork_join(merge, &low, merge, &high);
}

typedef struct sorting {
    int64_t *numbers, *spare;
    size_t count;
    bool into_spare;
} sorting;

static void sort(void *argument)
{
    const sorting *job = (const sorting *)argument;
    int64_t *to = job->into_spare ? job->spare : job->numbers;
    if (job->count <= INSERTION_LIMIT) {
        for (size_t i = 0; i < job->count; i++) {
            int64_t number = job->numbers[i];
            size_t at = i;
            for (; at > 0 && to[at - 1] > number; at--)
                to[at] = to[at - 1];
            to[at] = number;
        }
        return;
    }

    size_t half = job->count / 2;
    sorting low = {job->numbers, job->spare, half, !job->into_spare};
    sorting high = {job->numbers + half, job->spare + half, job->count - half, !job->into_spare};
    if (job->count > FORK_LIMIT) {
        fork_join(sort, &low, sort, &high);
    } else {
        sort(&low);
        sort(&high);
    }
    const int64_t *from = job->into_spare ? job->numbers : job->spare;
    merging halves = {from, from + half, from + half, from + job->count, to};
    merge(&halves);
}

/* `spare` has room for `count` numbers. */
static void merge_sort(int64_t *numbers, int64_t *spare, size_t count)
{
    sorting all = {numbers, spare, count, false};
    sort(&all);
}

#endif
