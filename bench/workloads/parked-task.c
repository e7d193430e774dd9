/* The memory of a stackless task that waits on a promise of its own, with the promise. Then the
 * same for a task that waits on a case of select.
 *
 * size: 1,000,000
 * workers: 1
 * pairs: 1
 * metric: memory B/task
 * target: at most 88
 * metric: on-a-case B/task
 */
#include "../harness/fibers.h"

/* Keeps the run queue short, so that its memory is not counted. */
static void let_tasks_park(int64_t spawned, int64_t count)
{
    if (spawned % 100 == 0 || spawned == count)
        BENCH_CHECK(ramie_sleep(20 * RAMIE_MICROSECOND) == 0);
}

static void *workload(void *size)
{
    int64_t count = bench_integer(size);
    struct handles {
        ramie_promise *promise;
        ramie_task *on_promise, *on_case;
    } *all = malloc((size_t)count * sizeof *all);
    BENCH_CHECK(all != NULL);
    /* Only the check needs the handles, so they are resident before the count begins. */
    explicit_bzero(all, (size_t)count * sizeof *all);

    int64_t before = bench_memory();
    for (int64_t i = 0; i < count; i++) {
        BENCH_CHECK(ramie_promise_new(&all[i].promise) == 0);
        BENCH_CHECK(ramie_task_spawn(&all[i].on_promise, ramie_promise_future(all[i].promise)) ==
                    0);
        let_tasks_park(i + 1, count);
    }
    bench_report_memory(before, count);

    ramie_event event = {};
    before = bench_memory();
    for (int64_t i = 0; i < count; i++) {
        ramie_future_slot slot;
        ramie_future *set = ramie_future_case(&slot, ramie_case_event(&event));
        BENCH_CHECK(ramie_task_spawn_copy(&all[i].on_case, set, sizeof slot) == 0);
        let_tasks_park(i + 1, count);
    }
    bench_report("on-a-case", (double)(bench_memory() - before) / (double)count);

    ramie_event_set(&event);
    for (int64_t i = 0; i < count; i++) {
        int result;
        BENCH_CHECK(ramie_promise_complete(all[i].promise, 1, NULL) == 0);
        BENCH_CHECK(ramie_task_join(all[i].on_promise, &result, RAMIE_FOREVER) == 0 && result == 1);
        BENCH_CHECK(ramie_task_join(all[i].on_case, &result, RAMIE_FOREVER) == 0 && result == 0);
        ramie_promise_free(all[i].promise);
    }
    free(all);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
