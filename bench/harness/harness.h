/* The runner's protocol for programs in C and C++, Ramie's and the peers' alike.
 * docs/benchmarking.md describes it. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

/* Ends the run, with no figure counted, unless `condition` holds. It is always evaluated. */
#define BENCH_CHECK(condition) ((condition) ? (void)0 : bench_fail(__FILE__, __LINE__, #condition))

__attribute__((cold, noreturn)) static inline void bench_fail(const char *file, int line,
                                                              const char *condition)
{
    (void)fprintf(stderr, "%s:%d: check failed: %s\n", file, line, condition);
    _Exit(EXIT_FAILURE);
}

static inline int64_t bench_parse_count(const char *text)
{
    char *end = NULL;
    int64_t count = text ? strtoll(text, &end, 10) : 0;
    if (count <= 0 || *end != '\0') {
        (void)fputs("usage: RAMIE_WORKERS=COUNT PROGRAM SIZE\n", stderr);
        _Exit(EXIT_FAILURE);
    }
    return count;
}

static inline int64_t bench_size(int argc, char **argv)
{
    return bench_parse_count(argc == 2 ? argv[1] : NULL);
}

static inline int bench_workers(void)
{
    return (int)bench_parse_count(getenv("RAMIE_WORKERS"));
}

/* Each one's share of `total` among `parts`, rounded up. */
static inline int64_t bench_share(int64_t total, int64_t parts)
{
    return (total + parts - 1) / parts;
}

/* Nanoseconds on the monotonic clock. */
static inline int64_t bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Bytes that the process has resident, with its page tables. */
static inline int64_t bench_memory(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    BENCH_CHECK(status != NULL);
    int64_t kibibytes = 0;
    char line[256];
    while (fgets(line, sizeof line, status)) {
        if (strncmp(line, "VmRSS:", 6) == 0 || strncmp(line, "VmPTE:", 6) == 0)
            kibibytes += strtoll(line + 6, NULL, 10);
    }
    (void)fclose(status);
    return kibibytes * 1024;
}

/* False if BENCH_ONLY names another metric, as it may for a profile. */
static inline bool bench_wanted(const char *metric)
{
    const char *only = getenv("BENCH_ONLY");
    return !only || strcmp(only, metric) == 0;
}

static inline void bench_report(const char *metric, double value)
{
    printf("%s %.3f\n", metric, value);
}

/* Reports `metric` as the nanoseconds an operation since `start`, a bench_now(). */
static inline void bench_report_time(const char *metric, int64_t start, int64_t operations)
{
    bench_report(metric, (double)(bench_now() - start) / (double)operations);
}

/* Reports "memory" as the bytes an item gained since `before`, a bench_memory(). */
static inline void bench_report_memory(int64_t before, int64_t items)
{
    bench_report("memory", (double)(bench_memory() - before) / (double)items);
}

static inline int bench_compare_samples(const void *left, const void *right)
{
    int64_t first = *(const int64_t *)left;
    int64_t second = *(const int64_t *)right;
    return first < second ? -1 : (int)(first > second);
}

/* Sorts samples of nanoseconds, and reports their "p50" and "p99" in microseconds. */
static inline void bench_report_latency(int64_t *samples, int64_t count)
{
    qsort(samples, (size_t)count, sizeof *samples, bench_compare_samples);
    int64_t median = samples[count / 2];
    int64_t tail = samples[count * 99 / 100];
    bench_report("p50", (double)median / 1e3);
    bench_report("p99", (double)tail / 1e3);
}

/* The nth Fibonacci number. The naive recursion branches bench_fibonacci(n + 1) - 1 times. */
static inline int64_t bench_fibonacci(int64_t n)
{
    int64_t current = 0;
    int64_t next = 1;
    for (; n > 0; n--) {
        next += current;
        current = next - current;
    }
    return current;
}

/* 0 + 1 + ... + (count - 1). */
static inline int64_t bench_sum_below(int64_t count)
{
    return count * (count - 1) / 2;
}

#endif
