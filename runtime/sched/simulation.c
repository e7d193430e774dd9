/* The deterministic scheduler: a host whose every choice follows from its seed.
 *
 * A uniform draw at each turn keeps all fibers nearly abreast, and so misses faults that need one
 * to get far ahead. Each seed therefore also draws how likely a fiber that yields is to go on. */
#include "sched/deadlock.h"
#include "sched/host.h"
#include "sys/clock.h"
#include "sys/memory.h"
#include "sys/syscall.h"

#include <ramie/simulation.h>

#include <poll.h>

#define EPOCH RAMIE_SECOND
#define DEFAULT_MAX_TURNS UINT64_C(100000000)

enum {
    /* Fibers that keep one another busy must not stop the clock, or hide a ready descriptor. */
    TURNS_A_MILLISECOND = 10000,
    TURNS_A_POLL = 64,
    /* For each fiber that is cancelled after a report. */
    TURNS_TO_CLEAN_UP = 10000,
};

typedef struct simulation {
    ramie_simulation options;
    ramie_simulation_outcome outcome;
    void *(*fn)(void *);
    void *arg;
    int status;
    uint64_t random;
    unsigned stickiness; /* a fiber that yields goes on, except one time in 2 to this power */
    ramie_time now, alarm_at;
    uint64_t idle_at; /* the latest turn before which nothing was ready */

    ramie_inbox unblocked;
    ramie_fiber **ready, *latest;
    size_t ready_count, ready_capacity;

    struct pollfd *polled; /* beside `waits`, each of which has its index as `data` */
    ramie_host_wait **waits;
    size_t wait_count, polled_capacity, wait_capacity, child_count;
} simulation;

/* splitmix64, by Steele, Lea and Flood. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

static uint64_t draw(void *host)
{
    simulation *run = host;
    return mix(run->random += 0x9E3779B97F4A7C15U);
}

/* Returns the array with room for one more. A run that went on without it would not replay. */
static void *with_room(void *array, size_t count, size_t *capacity, size_t item_size)
{
    if (count < *capacity)
        return array;
    *capacity = count ? 2 * count : 64;
    array =
        array ? ramie_realloc(array, *capacity * item_size) : ramie_alloc(*capacity * item_size);
    if (!array)
        ramie_panic("ramie_simulate: out of memory");
    return array;
}

/* ---- The hooks ---- */

static int io_wait(void *host, ramie_host_wait *wait)
{
    simulation *run = host;
    size_t index = run->wait_count++;
    run->polled = with_room(run->polled, index, &run->polled_capacity, sizeof *run->polled);
    run->waits = with_room(run->waits, index, &run->wait_capacity, sizeof *run->waits);
    run->polled[index] = (struct pollfd){.fd = wait->fd, .events = (short)wait->events};
    run->waits[index] = wait;
    run->child_count += wait->pid != 0;
    wait->data = (void *)index;
    return 0;
}

static void withdraw(void *host, ramie_host_wait *wait)
{
    simulation *run = host;
    size_t index = (size_t)wait->data, last = --run->wait_count;
    run->polled[index] = run->polled[last];
    run->waits[index] = run->waits[last];
    run->waits[index]->data = (void *)index;
    run->child_count -= wait->pid != 0;
}

static void set_alarm(void *host, ramie_time deadline)
{
    ((simulation *)host)->alarm_at = deadline;
}

/* The thread itself never waits, and a report reads each fiber's wait from its record. */
static void block(void *, ramie_fiber *)
{
}

static void unblock(void *host, ramie_fiber *fiber)
{
    ramie_inbox_push(&((simulation *)host)->unblocked, &fiber->job);
}

static ramie_time virtual_now(void *host)
{
    return ((simulation *)host)->now;
}

/* ---- The loop ---- */

/* Returns whether any descriptor was ready within `patience` of real time. */
static bool poll_descriptors(simulation *run, int64_t patience)
{
    if (!run->wait_count)
        return false;
    struct timespec left = ramie_timespec_of(patience);
    long count;
    do
        count = ramie_syscall(ppoll, run->polled, run->wait_count, &left, NULL, 0);
    while (count == -EINTR);
    /* From the end, since a withdrawal moves the last entry. */
    for (size_t i = run->wait_count; count > 0 && i--;) {
        int events = i < run->wait_count ? run->polled[i].revents : 0;
        if (events) {
            run->polled[i].revents = 0;
            ramie_scheduler_ready(run->waits[i], events & POLLNVAL ? -EBADF : events);
        }
    }
    return count > 0;
}

static void ring_if_due(simulation *run)
{
    if (run->alarm_at > run->now)
        return;
    run->alarm_at = RAMIE_FOREVER;
    ramie_scheduler_alarm();
}

/* No fiber is ready: waits for a descriptor or moves the clock. False if neither can help. */
static bool await_something(simulation *run)
{
    run->idle_at = run->outcome.turns;
    /* The alarm may be for a timeout that has been stopped since. */
    run->alarm_at = RAMIE_FOREVER;
    ramie_scheduler_alarm();
    if (ramie_inbox_holds(&run->unblocked))
        return true;
    int64_t patience = run->options.patience;
    if (run->alarm_at != RAMIE_FOREVER &&
        (!run->child_count || run->alarm_at - run->now < patience))
        patience = run->child_count ? run->alarm_at - run->now : 0;
    if (poll_descriptors(run, run->status ? 0 : patience))
        return true;
    if (run->alarm_at == RAMIE_FOREVER)
        return false;
    run->now = run->alarm_at;
    return true;
}

static ramie_fiber *pick(simulation *run)
{
    for (ramie_job_list jobs = ramie_inbox_take(&run->unblocked); jobs.first;) {
        run->ready =
            with_room(run->ready, run->ready_count, &run->ready_capacity, sizeof *run->ready);
        run->ready[run->ready_count++] =
            ramie_container_of(ramie_job_list_take(&jobs), ramie_fiber, job);
    }
    if (!run->ready_count)
        return NULL;
    size_t index = run->ready_count - 1;
    if (run->ready[index] != run->latest || !(draw(run) & ((1U << run->stickiness) - 1)))
        index = draw(run) % run->ready_count;
    ramie_fiber *fiber = run->ready[index];
    run->ready[index] = run->ready[--run->ready_count];
    return fiber;
}

static void take_turn(simulation *run, ramie_fiber *fiber)
{
    uint64_t number = fiber->extra ? fiber->extra->hosting.number : 0;
    run->outcome.order = mix(run->outcome.order + number + (uint64_t)run->now);
    /* The address of one that ends may be used again, which must not affect the order. */
    ramie_fiber *retained = ramie_fiber_retain(fiber);
    ramie_scheduler_resume(fiber);
    ramie_fiber_release(run->latest);
    run->latest = retained;

    uint64_t busy = ++run->outcome.turns - run->idle_at;
    if (busy % TURNS_A_POLL == 0)
        poll_descriptors(run, 0);
    if (busy % TURNS_A_MILLISECOND == 0 && run->now < RAMIE_FOREVER - RAMIE_MILLISECOND)
        run->now += RAMIE_MILLISECOND;
    ring_if_due(run);
}

static int run_until(simulation *run, uint64_t last_turn)
{
    while (ramie_scheduler_pending()) {
        if (run->outcome.turns >= last_turn)
            return -ELOOP;
        ramie_fiber *fiber = pick(run);
        if (fiber)
            take_turn(run, fiber);
        else if (!await_something(run))
            return -EDEADLK;
    }
    return 0;
}

static void run_what_is_left(void *context)
{
    simulation *run = context;
    ramie_host *host = ramie_this_thread()->host;
    int status = run_until(run, run->options.max_turns);
    run->outcome.elapsed = run->now - EPOCH;
    if (!status)
        return;
    run->status = status;
    ramie_simulation_outcome stuck = run->outcome;
    ramie_deadlock_report(host, &run->options, &stuck, status);
    for (ramie_fiber_extra *extra = TAILQ_FIRST(&host->fibers); extra;
         extra = TAILQ_NEXT(extra, hosting.link))
        ramie_cancel(extra->hosting.fiber);
    if (run_until(run, stuck.turns + TURNS_TO_CLEAN_UP * ramie_scheduler_pending()))
        ramie_host_abandon(host);
    run->outcome = stuck;
}

static void *run_function(void *context)
{
    simulation *run = context;
    return run->outcome.result = run->fn(run->arg);
}

int ramie_simulate(void *(*fn)(void *), void *arg, const ramie_simulation *options,
                   ramie_simulation_outcome *outcome)
{
    simulation run = {.fn = fn, .arg = arg, .now = EPOCH, .alarm_at = RAMIE_FOREVER};
    if (options)
        run.options = *options;
    if (!fn || run.options.patience < 0)
        return -EINVAL;
    run.options.max_turns = run.options.max_turns ? run.options.max_turns : DEFAULT_MAX_TURNS;
    run.options.patience = run.options.patience ? run.options.patience : RAMIE_SECOND;
    run.options.report = run.options.report ? run.options.report : stderr;
    run.random = mix(run.options.seed);
    run.stickiness = (unsigned)(draw(&run) % 4) * 2;

    ramie_scheduler hooks = {.io_wait = io_wait,
                             .withdraw = withdraw,
                             .sleep = set_alarm,
                             .block = block,
                             .unblock = unblock,
                             .close = run_what_is_left,
                             .now = virtual_now,
                             .random = draw,
                             .stack_size = run.options.stack_size,
                             .isolated = true};
    int error = ramie_scheduler_install(&hooks, &run);
    if (error)
        return error;
    error = ramie_spawn_with(NULL, run_function, &run, &(ramie_spawn_options){.name = "main"});
    ramie_scheduler_close();
    ramie_fiber_release(run.latest);
    ramie_free(run.ready, run.ready_capacity * sizeof *run.ready);
    ramie_free(run.polled, run.polled_capacity * sizeof *run.polled);
    ramie_free(run.waits, run.wait_capacity * sizeof *run.waits);
    if (outcome)
        *outcome = run.outcome;
    return error ? error : run.status;
}

uint32_t ramie_simulation_random(uint32_t bound)
{
    ramie_self();
    return ramie_random_below(ramie_this_thread(), bound);
}
