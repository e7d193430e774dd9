/* Each run is a forked process, so all start from the same state. Its threads pass a baton, and at
 * each atomic access its holder looks up whom to pass it to. The choices lie in memory shared with
 * the parent, which goes through them depth first. The clock and the kernel's waits are modelled.
 */
#include "proof/explorer.h"

#include "proof/heap.h"
#include "proof/hooks.h"
#include "support/scenario.h"
#include "sys/thread.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_STEPS = 100000,
    LONG_SPIN = 400, /* longer than any spin that gives up by itself */
    NS_A_READING = 2000,
};

static struct schedule {
    uint64_t random; /* if set, it makes the choices */
    unsigned bound, length, fixed;
    struct choice {
        uint8_t taken, options;
    } choices[MAX_STEPS];
} *schedule;

static struct strand {
    sem_t baton;
    bool done;
    const bool *awaited; /* what must be true for it to go on */
    bool timed, woken;
    const void *futex;
    unsigned spins_allowed;
} strands[MODEL_THREADS];

static const model *subject;
static unsigned count, steps, preemptions;
static thread_local struct strand *self;
static bool exploring, interrupted;
static int64_t now = RAMIE_SECOND;

static bool can_run(const struct strand *strand)
{
    return !strand->done && (!strand->awaited || *strand->awaited);
}

/* The first option is free, and each other is a preemption unless `all_free`. */
static unsigned choose(unsigned options, bool all_free)
{
    if (options == 1)
        return 0;
    if (schedule->random)
        return all_free || !scenario_random(&schedule->random, 12)
                   ? (unsigned)scenario_random(&schedule->random, options)
                   : 0;
    if (!all_free && preemptions == schedule->bound)
        return 0;
    struct choice *choice = &schedule->choices[schedule->length];
    if (schedule->length++ >= schedule->fixed)
        *choice = (struct choice){.options = (uint8_t)options};
    CHECK_EQ(options, choice->options); /* or the run has not repeated itself */
    preemptions += !all_free && choice->taken;
    return choice->taken;
}

static void pass_to(struct strand *next)
{
    if (next == self)
        return;
    sem_post(&next->baton);
    if (self)
        while (sem_wait(&self->baton))
            ;
}

[[noreturn]] static void end_run(void)
{
    for (unsigned i = 0; i < count; i++)
        if (!strands[i].done)
            scenario_fail(__FILE__, __LINE__, "thread %u waits for ever", i);
    self = NULL;
    if (subject->check)
        subject->check();
    _exit(0);
}

/* The others in turn, then the caller if `spinning`, else the caller first. A timed wait may end at
 * any moment, but for free only when nobody else can run. */
static void reschedule(bool spinning)
{
    if (++steps == MAX_STEPS)
        scenario_fail(__FILE__, __LINE__, "the run does not end");
    struct strand *options[MODEL_THREADS];
    unsigned found = 0, own = self ? (unsigned)(self - strands) : 0;
    for (unsigned i = spinning; i < count + spinning; i++)
        if (can_run(&strands[(own + i) % count]))
            options[found++] = &strands[(own + i) % count];
    bool nobody_preempted = !self || !can_run(self), all_free = nobody_preempted && found > 1;
    bool alone = spinning && found == 1;
    for (unsigned i = 1; !all_free && i <= count; i++) {
        struct strand *other = &strands[(own + i) % count];
        if (!other->done && other->timed && !can_run(other))
            options[found++] = other;
    }
    if (!found)
        end_run();
    struct strand *next = options[choose(found, all_free)];
    if (spinning && next == self && !alone)
        self->spins_allowed = LONG_SPIN;
    pass_to(next);
}

/* Returns whether the flag was set, and not the time up. */
static bool block_on(const bool *flag, bool timed)
{
    self->awaited = flag;
    self->timed = timed;
    reschedule(false);
    self->awaited = NULL;
    self->timed = false;
    return *flag;
}

void model_await(const bool *flag)
{
    block_on(flag, false);
}

/* ---- The hooks ---- */

/* A spin that the caller was allowed to go on with counts as one step, up to its next write. */
void *ramie_steer_atomic(const volatile void *address, bool writes)
{
    if (self && writes)
        self->spins_allowed = 0;
    if (self && !self->spins_allowed)
        reschedule(false);
    if (heap_was_freed(address))
        scenario_fail(__FILE__, __LINE__, "an access to freed memory");
    return (void *)address;
}

void ramie_steer_spin(void)
{
    if (self && self->spins_allowed)
        self->spins_allowed--;
    else if (self)
        reschedule(true);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (!exploring)
        return (int)syscall(SYS_clock_gettime, clock_id, tp);
    now += NS_A_READING;
    *tp = (struct timespec){now / RAMIE_SECOND, now % RAMIE_SECOND};
    return 0;
}

static long futex(const uint32_t *word, long operation, uint32_t value,
                  const struct timespec *deadline)
{
    self->spins_allowed = 0;
    reschedule(false);
    if (operation == FUTEX_WAKE_PRIVATE) {
        for (unsigned i = 0; i < count; i++)
            strands[i].woken |= strands[i].futex == word;
        return 0;
    }
    self->futex = word;
    self->woken = *word != value;
    bool woken = block_on(&self->woken, deadline);
    self->futex = NULL;
    if (woken)
        return 0;
    int64_t until = deadline->tv_sec * RAMIE_SECOND + deadline->tv_nsec;
    now = until > now ? until : now;
    errno = ETIMEDOUT;
    return -1;
}

/* The set holds only the reactor's eventfd. */
static long poll_set(struct epoll_event *events, int timeout)
{
    if (timeout)
        block_on(&interrupted, false);
    events->data.u64 = UINT64_MAX - 1;
    return interrupted;
}

long hooks_syscall(long number, const long word[6])
{
    switch (self || number == SYS_getrandom || number == SYS_membarrier ? number : -1) {
    case SYS_futex:
        return futex((uint32_t *)word[0], word[1], (uint32_t)word[2], (struct timespec *)word[3]);
    case SYS_sched_yield:
    case SYS_nanosleep:
        self->spins_allowed = 0;
        ramie_steer_spin();
        return 0;
    case SYS_epoll_pwait:
        return poll_set((struct epoll_event *)word[1], (int)word[3]);
    case SYS_read:
    case SYS_write:
        if (word[0] == STDERR_FILENO)
            break;
        reschedule(false);
        interrupted = number == SYS_write;
        return word[2];
    case SYS_getrandom:
        memset((void *)word[0], 7, (size_t)word[1]);
        return word[1];
    case SYS_membarrier:
        return 0;
    default:
        break;
    }
    return hooks_make_syscall(number, word);
}

/* ---- Runs ---- */

static void *run_strand(void *strand)
{
    while (sem_wait(&((struct strand *)strand)->baton))
        ;
    ramie_thread_prepare(ramie_this_thread());
    self = strand;
    subject->threads[self - strands]();
    self->done = true;
    self->spins_allowed = 0;
    reschedule(false);
    return NULL;
}

[[noreturn]] static void be_run(void)
{
    exploring = true;
    subject->set_up();
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (count = 0; count < MODEL_THREADS && subject->threads[count]; count++) {
        pthread_t thread;
        sem_init(&strands[count].baton, 0, 0);
        CHECK_OK(pthread_create(&thread, &small, run_strand, &strands[count]));
    }
    reschedule(false);
    for (;;)
        pause();
}

static void run_once(long number)
{
    uint64_t seed = schedule->random;
    schedule->length = 0;
    pid_t child = fork();
    if (!child)
        be_run();
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (status)
        scenario_fail(__FILE__, __LINE__, "%s fails in %s run %ld", subject->name,
                      seed ? "random" : "ordered", number);
}

/* Changes the last choice that has an option left. */
static bool advance(void)
{
    for (unsigned at = schedule->length; at--;) {
        if (++schedule->choices[at].taken < schedule->choices[at].options) {
            schedule->fixed = at + 1;
            return true;
        }
    }
    return false;
}

void explore(const model *to_explore)
{
    /* The baton passes fastest on one CPU. */
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    subject = to_explore;
    schedule =
        mmap(NULL, sizeof *schedule, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(schedule != MAP_FAILED);
    /* With three threads, one more can take hours. */
    const char *more = subject->threads[2] ? NULL : getenv("RAMIE_PREEMPTIONS");
    schedule->bound = subject->preemptions + (more ? (unsigned)strtoul(more, NULL, 10) : 0);
    long ordered = 0, random = scenario_size(100);
    do
        run_once(ordered++);
    while (advance());
    for (long i = 0; i < random; i++) {
        schedule->random = scenario_seed((uint64_t)i);
        run_once(i);
    }
    printf("  %s: all %ld runs of up to %u preemptions, and %ld random ones\n", subject->name,
           ordered, schedule->bound, random);
    munmap(schedule, sizeof *schedule);
}
