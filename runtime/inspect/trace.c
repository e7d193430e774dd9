/* The scheduler's events as slices on each worker's track. An arrow leads from a spawn, wake or
 * yield to the next run of the same job; both ends have the job's address as their `bind_id`. */
#include "inspect/quote.h"
#include "inspect/trace_file.h"
#include "sched/observer.h"
#include "sched/wait.h"
#include "sys/clock.h"

#include <string.h>

/* The job that each worker is in. Its name is a copy, since the job may be gone when it returns. */
static struct run {
    alignas(RAMIE_CACHE_LINE) const ramie_job *job;
    ramie_time began, ended;
    const char *then; /* why it ended */
    char name[RAMIE_MAX_NAME + 1];
} runs[RAMIE_MAX_WORKERS + RAMIE_MAX_SPARES];

void ramie_observe_queueing(const ramie_job *job, const char *how)
{
    ramie_thread *thread = ramie_this_thread();
    const void *by = thread->worker ? runs[thread->worker->index].job : (const void *)thread->fiber;
    ramie_trace_emit(ramie_clock(),
                     "\"ph\":\"X\",\"dur\":0,\"cat\":\"queue\",\"name\":\"%s\",\"bind_id\":\"%p\","
                     "\"flow_out\":true,\"args\":{\"by\":\"%#zx\"}",
                     how, (const void *)job, (size_t)by);
}

void ramie_observe_run(const ramie_worker *worker, ramie_job *job)
{
    struct run *run = &runs[worker->index];
    if (!run->began)
        ramie_trace_emit(ramie_clock(),
                         "\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":\"%s %d\"}",
                         ramie_worker_is_spare(worker) ? "spare" : "worker", worker->index);
    const char *name = job->run ? "task" : ramie_fiber_name(ramie_fiber_of_job(job));
    stpcpy(run->name, *name ? name : "fiber");
    run->job = job;
    run->then = "return";
    run->ended = 0;
    run->began = ramie_clock();
}

void ramie_observe_leaving(void)
{
    ramie_thread *thread = ramie_this_thread();
    struct run *run = &runs[thread->worker->index];
    const ramie_wait *wait = thread->fiber->wait;
    run->ended = ramie_clock();
    if (thread->fiber == &thread->worker->root)
        run->then = "end";
    else if (!wait)
        run->then = "yield";
    else if (wait->count == 1 && wait->cases->kind)
        run->then = wait->cases->kind->name;
    else
        run->then = wait->count ? "select" : "sleep";
}

void ramie_observe_return(const ramie_worker *worker)
{
    struct run *run = &runs[worker->index];
    int64_t duration = (run->ended ? run->ended : ramie_clock()) - run->began;
    ramie_quoted name = ramie_quote(run->name, strlen(run->name));
    ramie_trace_emit(
        run->began,
        "\"ph\":\"X\",\"dur\":" RAMIE_MICROS ",\"cat\":\"run\",\"name\":%s,\"bind_id\":\"%p\","
        "\"flow_in\":true,%s\"args\":{\"id\":\"%p\",\"then\":\"%s\"}",
        RAMIE_MICROS_OF(duration), name.text, (const void *)run->job,
        worker->yielded ? "\"flow_out\":true," : "", (const void *)run->job, run->then);
    run->job = NULL;
}

void ramie_observe_theft(const ramie_worker *victim, uint32_t jobs)
{
    ramie_trace_emit(ramie_clock(),
                     "\"ph\":\"i\",\"s\":\"t\",\"cat\":\"steal\",\"name\":\"steal\","
                     "\"args\":{\"from\":%d,\"jobs\":%u}",
                     victim->index, jobs);
}
