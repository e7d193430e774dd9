#include "cli/job.h"

#include "cli/client.h"
#include "cli/template.h"
#include "sys/memory.h"

#include <ramie/process.h>

#include <poll.h>

enum {
    MOST_OUTPUT = 16 << 20,
    READ_SIZE = 64 << 10,
    /* Attempts past the last retry, which only lost leases can cause, before a job is taken to be
     * what kills its workers. */
    MOST_LOSSES = 5
};

typedef enum verdict {
    SUCCEEDED,
    FAILED,   /* another attempt may succeed */
    HOPELESS, /* none will */
    LOST,     /* the lease is over */
    RETURNED, /* through no fault of the job's */
} verdict;

typedef struct attempt {
    ramie_workshop *workshop;
    ramie_job_order *order;
    ramie_output output;
    ramie_problem reason;
    ramie_value status; /* the command's exit status, or nil */
} attempt;

void ramie_workshop_break(ramie_workshop *workshop, const char *what, const char *why)
{
    if (!ramie_exchange(&workshop->broken, true, relaxed))
        ramie_say("cannot %s: %s", what, why);
    ramie_event_set(&workshop->stopping);
}

static verdict give_up_working(attempt *job, const char *what, int error)
{
    ramie_workshop_break(job->workshop, what, ramie_error_text(error));
    return RETURNED;
}

/* Reads what has arrived. Returns 1 at the end of the output, 0 before it, or an error. */
static int collect(ramie_output *output, ramie_io pipe)
{
    while (output->size <= MOST_OUTPUT) {
        char *end = ramie_output_room(output, READ_SIZE);
        ssize_t size = end ? ramie_read(pipe, end, READ_SIZE, RAMIE_NOWAIT) : -ENOMEM;
        if (size <= 0)
            return size == -ETIMEDOUT ? 0 : size == 0 ? 1 : (int)size;
        output->size += (size_t)size;
    }
    return -EMSGSIZE;
}

static verdict judge_exit(attempt *job, int status)
{
    if (status < 0)
        return give_up_working(job, "wait for the command", status);
    if (status > RAMIE_KILLED_BY(0))
        return ramie_fail(&job->reason, FAILED, "killed by signal %d", status - RAMIE_KILLED_BY(0));
    job->status = ramie_integer(status);
    return status ? ramie_fail(&job->reason, FAILED, "exit status %d", status) : SUCCEEDED;
}

static verdict supervise(attempt *job, ramie_process *process)
{
    enum {
        ENDED,
        LEASE_LOST,
        KILLING,
        OUTPUT,
        CASES
    };
    ramie_io pipe = ramie_process_pipe(process, 1);
    ramie_case cases[CASES] = {[ENDED] = ramie_case_process(process),
                               [LEASE_LOST] = ramie_case_event(&job->order->tenure.lost),
                               [KILLING] = ramie_case_event(&job->workshop->killing)};
    if (job->workshop->results)
        cases[OUTPUT] = ramie_case_io(pipe, POLLIN);
    ramie_time limit = ramie_after(job->workshop->time_limit);
    for (;;) {
        ramie_time end = ramie_tenure_end(&job->order->tenure);
        int chosen = ramie_select(cases, CASES, end < limit ? end : limit);
        int collected = job->workshop->results ? collect(&job->output, pipe) : 0;
        if (collected == -EMSGSIZE)
            return ramie_fail(&job->reason, FAILED, "more than %d MiB of output",
                              MOST_OUTPUT >> 20);
        if (collected < 0)
            return give_up_working(job, "read the command's output", collected);
        if (collected > 0)
            cases[OUTPUT] = (ramie_case){};
        if (chosen == ENDED)
            return judge_exit(job, cases[ENDED].result);
        if (chosen == KILLING)
            return RETURNED;
        if (chosen == LEASE_LOST || ramie_now() >= ramie_tenure_end(&job->order->tenure))
            return LOST;
        if (ramie_now() >= limit)
            return ramie_fail(&job->reason, FAILED, "killed at the time limit");
        if (chosen < 0 && chosen != -ETIMEDOUT)
            return give_up_working(job, "wait for the command", chosen);
    }
}

static verdict run_command(attempt *job)
{
    ramie_workshop *workshop = job->workshop;
    const ramie_process_options options = {.input.to = RAMIE_REDIRECT_NULL,
                                           .output.to = workshop->results ? RAMIE_REDIRECT_PIPE
                                                                          : RAMIE_REDIRECT_INHERIT,
                                           .own_group = true,
                                           .die_with_parent = true};
    ramie_arena arena = {};
    const char **arguments;
    ramie_process *process = NULL;
    int filled = ramie_template_fill(workshop->words, ramie_tuple_fields(job->order->tuple), &arena,
                                     &arguments, &job->reason);
    int result = filled < 0 ? filled : ramie_process_start(&process, arguments, &options);
    ramie_arena_free(&arena);
    if (filled == -EINVAL)
        return HOPELESS;
    if (result == -E2BIG)
        return ramie_fail(&job->reason, HOPELESS, "the arguments are too long");
    if (result < 0) {
        ramie_problem_set(&job->reason, "run %s", workshop->words[0]);
        return give_up_working(job, job->reason.text, result);
    }
    ramie_fetch_add(&workshop->running, 1, relaxed);
    verdict outcome = supervise(job, process);
    ramie_process_close(process);
    ramie_fetch_sub(&workshop->running, 1, relaxed);
    return outcome;
}

static void tell(const attempt *job, const char *reason, const char *sequel)
{
    ramie_say("%s: %s; %s", ramie_excerpt_of(ramie_tuple_fields(job->order->tuple)).text, reason,
              sequel);
}

static int acknowledge_success(attempt *job)
{
    if (!job->workshop->results)
        return ramie_tenure_acknowledge(&job->order->tenure, 1, NULL);
    ramie_fields result =
        RAMIE_TUPLE(job->workshop->results, ramie_tuple_fields(job->order->tuple),
                    ramie_text(RAMIE_KIND_STRING, job->output.data, job->output.size));
    return ramie_tenure_acknowledge(&job->order->tenure, 1, &result);
}

static int acknowledge_failure(attempt *job)
{
    ramie_fields failure =
        RAMIE_TUPLE(job->workshop->failures, ramie_tuple_fields(job->order->tuple),
                    RAMIE_MAP("error", job->reason.text, "status", job->status, "attempts",
                              job->order->lease.attempt));
    return ramie_tenure_acknowledge(&job->order->tenure, 1, &failure);
}

static void note_acknowledgement(attempt *job, int result, _Atomic uint64_t *tally)
{
    ramie_fetch_add(result == 0 ? tally : &job->workshop->lost, 1, relaxed);
    if (result == -ESTALE || result == -ENOTCONN || result == -RAMIE_EUNKNOWN) {
        tell(job, result == -ESTALE ? "the lease was lost" : ramie_error_text(result),
             "it may run again");
    } else if (result < 0) {
        ramie_space_release(job->workshop->space, job->order->lease.id);
        give_up_working(job, "record the outcome of a job", result);
    }
}

/* The job stays leased during the delay, so that no other worker tries it early. */
static void retry(attempt *job)
{
    tell(job, job->reason.text, "it will be tried again");
    ramie_fetch_add(&job->workshop->retried, 1, relaxed);
    if (job->workshop->retry_delay)
        ramie_event_wait(&job->workshop->stopping, ramie_after(job->workshop->retry_delay));
    ramie_space_release(job->workshop->space, job->order->lease.id);
}

static void settle(attempt *job, verdict outcome)
{
    ramie_workshop *workshop = job->workshop;
    if (outcome == SUCCEEDED) {
        int result = acknowledge_success(job);
        if (result != -E2BIG) {
            note_acknowledgement(job, result, &workshop->done);
            return;
        }
        outcome = ramie_fail(&job->reason, HOPELESS, "the result is too large for the space");
    }
    if (outcome == RETURNED) {
        ramie_space_unlease(workshop->space, job->order->lease.id);
    } else if (outcome == LOST) {
        ramie_fetch_add(&workshop->lost, 1, relaxed);
        tell(job, "the lease was lost", "its command was killed");
        ramie_space_release(workshop->space, job->order->lease.id);
    } else if (outcome == FAILED && job->order->lease.attempt <= workshop->retries) {
        retry(job);
    } else {
        tell(job, job->reason.text, "giving up");
        note_acknowledgement(job, acknowledge_failure(job), &workshop->failed);
    }
}

void *ramie_job_carry_out(void *argument)
{
    ramie_job_order *order = argument;
    ramie_workshop *workshop = order->workshop;
    attempt job = {.workshop = workshop, .order = order, .status = ramie_nil()};
    verdict outcome = RETURNED;
    if (order->lease.attempt > workshop->retries + 1 + MOST_LOSSES)
        outcome = ramie_fail(&job.reason, HOPELESS, "its workers keep losing it");
    else if (!ramie_event_is_set(&workshop->stopping))
        outcome = run_command(&job);
    /* The next job is fetched while this one is settled. */
    ramie_semaphore_release(&workshop->slots, 1);
    settle(&job, outcome);
    ramie_output_free(&job.output);
    ramie_tenure_free(&order->tenure);
    ramie_free(order, sizeof *order);
    ramie_wait_group_done(&workshop->unfinished);
    return NULL;
}
