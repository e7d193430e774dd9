/* parallel_for and parallel_reduce.
 *
 * A range is halved, and its later half offered as a fork, until it is no larger than the runner's
 * grain. A fork costs so little that all of the range is always on offer, so a slow or waiting body
 * hides nothing from idle workers. The grain follows the time that the last body took.
 *
 * Invariant: a runner, which is the caller or a helper, covers one unbroken range from left to
 * right, with one total and one scratch area. */
#include "task/loop.h"

#include "sched/runtime.h"
#include "task/fork.h"

#include <string.h>

/* What a body should take: long beside a fork and a look at the clock, and short to wait for. */
constexpr double BODY_NANOSECONDS = 30000;
/* The grain grows no faster than this from body to body, */
constexpr double GRAIN_GROWTH = 8;

enum {
    /* and stays small enough for each worker to get this many, in case the work is skewed. */
    BODIES_PER_WORKER = 8,
    /* Each body that waits gets a helper started. Beyond this many, no more work is offered. */
    MAX_HELPERS = 2 * RAMIE_MAX_WORKERS,
};

typedef struct loop {
    int (*body)(void *arg, size_t begin, size_t end, void *scratch);
    const ramie_reduction *reduction; /* or `body` */
    void *arg;
    ramie_parallel_options options;
    size_t count;
    size_t max_grain;
    void *result;
    ramie_fiber *caller; /* NULL if it is shielded */
    _Atomic int status;  /* the first failure; relaxed, as the joins order all else */
    _Atomic unsigned helpers;
} loop;

typedef struct runner {
    loop *loop;
    ramie_fiber *self;
    void *total;
    void *scratch;
    size_t grain;
    ramie_time since;
} runner;

/* The later half of a range. */
typedef struct share {
    ramie_fork fork;
    loop *loop;
    size_t begin, end;
    void *total;
    bool done; /* a helper that found no memory leaves it to the owner */
} share;

static void fail(loop *whole, int status)
{
    int none = 0;
    ramie_cas(&whole->status, &none, status, relaxed);
}

/* The caller may be held up, and so cannot be left to pass its cancellation on. */
static bool goes_on(runner *self)
{
    ramie_fiber *caller = self->loop->caller;
    /* Acquire: as in ramie_fiber_cancelled(). */
    if (ramie_unlikely(ramie_fiber_cancelled(self->self) ||
                       (caller && ramie_load(&caller->cancelled, acquire))))
        fail(self->loop, -ECANCELED);
    return !ramie_load(&self->loop->status, relaxed);
}

static void adapt_grain(runner *self, size_t done)
{
    ramie_time now = ramie_now();
    double growth = BODY_NANOSECONDS / (double)(now - self->since + 1);
    double grain = (double)done * (growth < GRAIN_GROWTH ? growth : GRAIN_GROWTH) + 1;
    self->grain = grain < (double)self->loop->max_grain ? (size_t)grain : self->loop->max_grain;
    self->since = now;
}

static void run_body(runner *self, size_t begin, size_t end)
{
    loop *whole = self->loop;
    int status = whole->reduction
                     ? whole->reduction->body(whole->arg, begin, end, self->total, self->scratch)
                     : whole->body(whole->arg, begin, end, self->scratch);
    if (ramie_unlikely(status))
        fail(whole, status);
    if (!whole->options.grain)
        adapt_grain(self, end - begin);
}

static void help(void *argument);

/* Offers the later half and runs the earlier. Returns where the caller is to go on. */
static size_t run_halves(runner *self, size_t begin, size_t end);

static void run_range(runner *self, size_t begin, size_t end)
{
    while (begin < end && goes_on(self)) {
        bool splits = end - begin > self->grain;
        if (splits && self->self->fn && ramie_load(&self->loop->helpers, relaxed) < MAX_HELPERS) {
            begin = run_halves(self, begin, end);
        } else {
            size_t stop = splits ? begin + self->grain : end;
            run_body(self, begin, stop);
            begin = stop;
            ramie_worker *worker = ramie_this_thread()->worker;
            if (worker && ramie_unlikely(ramie_worker_nudged(worker)) && self->self->fn)
                ramie_fork_check_in(worker);
        }
    }
}

static size_t run_halves(runner *self, size_t begin, size_t end)
{
    loop *whole = self->loop;
    share later;
    later.fork.fn = help;
    later.fork.arg = &later;
    later.loop = whole;
    later.begin = begin + (end - begin) / 2;
    later.end = end;
    later.total = NULL;
    later.done = false;
    ramie_fork_offer(ramie_this_thread(), &later.fork);
    run_range(self, begin, later.begin);
    if (ramie_likely(!ramie_fork_join_helper(&later.fork)))
        return later.begin;

    if (later.total) {
        if (later.done)
            whole->reduction->combine(whole->arg, self->total, later.total);
        ramie_free_lines(later.total, whole->reduction->size);
    }
    self->since = ramie_now();
    return later.done ? end : later.begin;
}

/* Makes the caller a runner. False if there is no memory for its scratch area. */
static bool run(loop *whole, size_t begin, size_t end, void *total)
{
    runner self = {.loop = whole, .self = ramie_self(), .total = total};
    if (!ramie_scratch_new(&whole->options, &self.scratch))
        return false;
    self.grain = whole->options.grain ? whole->options.grain : 1;
    self.since = ramie_now();
    run_range(&self, begin, end);
    ramie_free(self.scratch, whole->options.scratch_size);
    return true;
}

static void help(void *argument)
{
    share *part = argument;
    loop *whole = part->loop;
    if (whole->reduction) {
        part->total = ramie_alloc_lines(whole->reduction->size);
        if (!part->total)
            return;
        memcpy(part->total, whole->reduction->identity, whole->reduction->size);
    }
    ramie_fetch_add(&whole->helpers, 1, relaxed);
    part->done = run(whole, part->begin, part->end, part->total);
    ramie_fetch_sub(&whole->helpers, 1, relaxed);
}

static void *run_whole(void *argument)
{
    loop *whole = argument;
    size_t workers = ramie_this_thread()->worker ? ramie_load(&ramie_crew.workers, relaxed) : 1;
    if (workers > 1 && workers > ramie_runtime_cpus())
        workers = ramie_runtime_cpus();
    whole->caller = ramie_self()->shields ? NULL : ramie_self();
    whole->max_grain = whole->count / (BODIES_PER_WORKER * workers) + 1;
    if (!run(whole, 0, whole->count, whole->result))
        fail(whole, -ENOMEM);
    return NULL;
}

static int start(loop *whole, const ramie_parallel_options *options)
{
    int status = ramie_parallel_choose(options, &whole->options);
    if (status < 0 || !whole->count)
        return status;
    ramie_fiber *self = ramie_self();
    if (ramie_fiber_is_stackless(self)) {
        if (whole->options.stack_size)
            return -EDEADLK;
        run_whole(whole);
    } else if (!self->fn || whole->options.stack_size > ramie_stack_size_of(self)) {
        status = ramie_run_aside(run_whole, whole, whole->options.stack_size);
    } else {
        run_whole(whole);
    }
    return status < 0 ? status : ramie_load(&whole->status, relaxed);
}

int ramie_parallel_choose(const ramie_parallel_options *options, ramie_parallel_options *chosen)
{
    *chosen = options ? *options : (ramie_parallel_options){};
    size_t callers = ramie_stack_size_of(ramie_self());
    if (chosen->stack_size < callers)
        chosen->stack_size = callers;
    return chosen->scratch_size > RAMIE_MAX_BLOCK || chosen->stack_size > RAMIE_MAX_STACK_SIZE
               ? -EINVAL
               : 0;
}

int ramie_parallel_for(size_t count, int (*body)(void *, size_t, size_t, void *), void *arg,
                       const ramie_parallel_options *options)
{
    return body ? start(&(loop){.body = body, .arg = arg, .count = count}, options) : -EINVAL;
}

int ramie_parallel_reduce(size_t count, const ramie_reduction *reduction, void *arg, void *result,
                          const ramie_parallel_options *options)
{
    if (!reduction || !reduction->body || !reduction->combine || !reduction->identity ||
        !reduction->size || reduction->size > RAMIE_MAX_BLOCK || !result ||
        result == reduction->identity)
        return -EINVAL;
    memcpy(result, reduction->identity, reduction->size);
    return start(&(loop){.reduction = reduction, .arg = arg, .count = count, .result = result},
                 options);
}
