/* A client for the scripts to drive: `puppet URL [PATIENCE]`. It answers the connection and then
 * each line of input with a line "RESULT DETAIL", where RESULT is a count or an error's name. Times
 * are seconds, and 0 for a deadline is RAMIE_NOWAIT.
 *
 *   write DEADLINE LIFETIME TUPLE     take DEADLINE 0 PATTERN      lease DEADLINE TIME PATTERN
 *   fill 0 COUNT [HEAD]               count 0 0 PATTERN            watch 0 0 PATTERN
 *   notice DEADLINE 0                 acknowledge 0 LEASE [TUPLE]
 *
 * These two go on until the input ends, printing a line for each job:
 *
 *   produce 0 FIRST                   work 0 LEASE_TIME */
#include "remote/json.h"

#include <ramie.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    QUEUES = 6,
    FIBERS = 2 * QUEUES
};

static ramie_space *space;
static ramie_watcher *watcher;
static _Atomic int64_t next_job;
static int64_t lease_time;

static void answer(int64_t result, const char *detail)
{
    if (result < 0)
        printf("%s %s\n", strerrorname_np((int)-result), detail);
    else
        printf("%lld %s\n", (long long)result, detail);
}

static void answer_with_tuple(int64_t result, ramie_tuple *tuple)
{
    ramie_output text = {};
    if (tuple)
        ramie_json_print(&text, ramie_tuple_fields(tuple));
    ramie_output_byte(&text, 0);
    answer(result, text.data);
    ramie_output_free(&text);
    ramie_tuple_free(tuple);
}

/* Jobs are (QUEUE, id) and results (QUEUE + 100, id), so on a cluster most need the outbox. */
static void *produce(void *queue)
{
    while (!ramie_cancelled()) {
        int64_t job = next_job++;
        int error = ramie_space_write(space, RAMIE_TUPLE((intptr_t)queue, job), RAMIE_FOREVER);
        answer(job, error == 0 ? "written" : error == -RAMIE_EUNKNOWN ? "unknown" : "unwritten");
        ramie_sleep(20 * RAMIE_MILLISECOND);
    }
    return NULL;
}

static void *work(void *queue)
{
    while (!ramie_cancelled()) {
        int64_t job;
        ramie_lease lease;
        if (ramie_space_lease(space, RAMIE_TUPLE((intptr_t)queue, &job), lease_time, &lease,
                              RAMIE_FOREVER) == 0) {
            ramie_sleep(10 * RAMIE_MILLISECOND);
            ramie_space_acknowledge_with(space, lease.id, RAMIE_TUPLE((intptr_t)queue + 100, job));
            answer(job, lease.attempt > 1 ? "again" : "first");
        }
    }
    return NULL;
}

static void run_until_input_ends(void *(*fn)(void *))
{
    ramie_fiber *fibers[FIBERS];
    for (intptr_t i = 0; i < FIBERS; i++) {
        if (ramie_spawn(&fibers[i], fn, (void *)(i % QUEUES)))
            abort();
    }
    while (getchar() != EOF)
        continue;
    for (int i = 0; i < FIBERS; i++)
        ramie_cancel_and_join(fibers[i], NULL);
}

static int64_t fill(ramie_value head, size_t count)
{
    ramie_value(*values)[3] = calloc(count, sizeof *values);
    ramie_fields *tuples = calloc(count, sizeof *tuples);
    for (size_t i = 0; i < count; i++) {
        memcpy(values[i], RAMIE_TUPLE(head, i, "payload").as.items, sizeof *values);
        tuples[i] = ramie_list(values[i], 3);
    }
    int64_t result = ramie_space_write_many(space, tuples, count, RAMIE_FOREVER);
    free(values);
    free(tuples);
    return result;
}

static int64_t obey(const char *verb, ramie_time deadline, double number, ramie_fields fields,
                    ramie_tuple **tuple)
{
    int64_t duration = (int64_t)(number < 1e9 ? number * 1e9 : 0);
    if (strcmp(verb, "write") == 0)
        return ramie_space_write_with(space, fields,
                                      &(ramie_write_options){duration, NULL, NULL, 0}, deadline);
    if (strcmp(verb, "take") == 0)
        return ramie_space_take_tuple(space, fields, tuple, deadline);
    if (strcmp(verb, "lease") == 0) {
        ramie_lease lease;
        int error = ramie_space_lease_tuple(space, fields, duration, &lease, tuple, deadline);
        return error ? error : (int64_t)lease.id;
    }
    if (strcmp(verb, "acknowledge") == 0)
        return fields.size ? ramie_space_acknowledge_with(space, (ramie_id)number, fields)
                           : ramie_space_acknowledge(space, (ramie_id)number);
    if (strcmp(verb, "fill") == 0)
        return fields.size ? fill(fields.as.items[0], (size_t)number) : -EINVAL;
    if (strcmp(verb, "count") == 0)
        return ramie_space_count(space, fields);
    if (strcmp(verb, "watch") == 0)
        return ramie_space_watch(space, fields, RAMIE_ALL_CHANGES, 0, &watcher);
    if (strcmp(verb, "notice") == 0) {
        ramie_notice notice = {};
        int error = ramie_watcher_next(watcher, &notice, deadline);
        *tuple = notice.tuple;
        return error ? error : (int)notice.change;
    }
    next_job = (int64_t)number;
    lease_time = duration;
    run_until_input_ends(strcmp(verb, "produce") == 0 ? produce : work);
    return -EPIPE;
}

int main(int argc, char **argv)
{
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    ramie_problem problem = {""};
    ramie_connect_options options = {.patience =
                                         argc > 2 ? (int64_t)(strtod(argv[2], NULL) * 1e9) : 0};
    int error = argc < 2 ? -EINVAL : ramie_space_connect_with(&space, argv[1], &options, &problem);
    answer(error, problem.text);
    char *line = NULL;
    for (size_t capacity = 0; !error && getline(&line, &capacity, stdin) > 0;) {
        char *rest = line;
        const char *verb = strsep(&rest, " ");
        double seconds = strtod(rest, &rest), number = strtod(rest, &rest);
        ramie_arena arena = {};
        ramie_fields fields = ramie_nil();
        ramie_tuple *tuple = NULL;
        if (strlen(rest) > 2 && ramie_json_parse_pattern(rest, strlen(rest), &arena, &fields, NULL))
            abort();
        int64_t result =
            obey(verb, seconds > 0 ? ramie_after((int64_t)(seconds * 1e9)) : RAMIE_NOWAIT, number,
                 fields, &tuple);
        answer_with_tuple(result, tuple);
        ramie_arena_free(&arena);
    }
    free(line);
    ramie_watcher_free(watcher);
    ramie_space_free(space);
    return 0;
}
