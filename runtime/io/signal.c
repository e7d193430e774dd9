/* Signals. A signalfd would need them blocked on every thread of the host, so a handler writes each
 * number to the pipe of every set that names it.
 *
 * Invariant: a number is in a pipe at most once, marked in `pending`, so the pipe never fills and a
 * flood of one signal cannot push out another. */
#include "io/readiness.h"
#include "sched/runtime.h"

#include <ramie/signal.h>

enum {
    LAST_SIGNAL = 64
};

struct ramie_signals {
    _Atomic uint64_t wanted; /* zero in a free slot; written under `lock` */
    _Atomic uint64_t pending;
    ramie_io reader;
    int writer; /* a descriptor */
};

static ramie_signals sets[RAMIE_MAX_SIGNAL_SETS];
static _Atomic uint32_t handlers_running;

static ramie_spinlock lock; /* for opening and closing, and for these */
static struct sigaction former[LAST_SIGNAL + 1];
static bool hooked;

static uint64_t bit_of(int number)
{
    return UINT64_C(1) << (number - 1);
}

static void catch_signal(int number)
{
    int saved = errno;
    /* Sequentially consistent, as is `wanted`: a close sees this count, or this sees the close. */
    ramie_fetch_add(&handlers_running, 1, seq_cst);
    for (ramie_signals *set = sets; set < sets + RAMIE_MAX_SIGNAL_SETS; set++)
        if (ramie_load(&set->wanted, seq_cst) & bit_of(number) &&
            !(ramie_fetch_or(&set->pending, bit_of(number), relaxed) & bit_of(number)))
            (void)ramie_syscall(write, set->writer, &(uint8_t){(uint8_t)number}, 1);
    ramie_fetch_sub(&handlers_running, 1, release);
    errno = saved;
}

static uint64_t wanted_by_any(void)
{
    uint64_t wanted = 0;
    for (size_t i = 0; i < RAMIE_MAX_SIGNAL_SETS; i++)
        wanted |= ramie_load(&sets[i].wanted, relaxed);
    return wanted;
}

/* Under the lock. */
static void set_wanted(ramie_signals *set, uint64_t wanted)
{
    /* ThreadSanitizer puts a handler off until its thread next runs instrumented code, which one
     * whose wait the kernel restarts never does. */
    struct sigaction catching = {.sa_handler = catch_signal,
                                 .sa_flags = SA_ONSTACK | (RAMIE_TSAN ? 0 : SA_RESTART)};
    uint64_t before = wanted_by_any();
    ramie_store(&set->wanted, wanted, seq_cst);
    uint64_t after = wanted_by_any();
    for (int number = 1; number <= LAST_SIGNAL; number++) {
        if (after & ~before & bit_of(number))
            sigaction(number, &catching, &former[number]);
        else if (before & ~after & bit_of(number))
            sigaction(number, &former[number], NULL);
    }
}

/* Under the lock. */
static void close_set(ramie_signals *set)
{
    if (!ramie_load(&set->wanted, relaxed))
        return;
    set_wanted(set, 0);
    for (unsigned turns = 0; ramie_load(&handlers_running, seq_cst);)
        ramie_backoff(&turns);
    (void)ramie_syscall(close, set->writer);
    ramie_close(set->reader);
}

/* Else the child's signals would reach the parent's pipes. */
static void close_all_in_child(void)
{
    lock = (ramie_spinlock){};
    ramie_store(&handlers_running, 0, relaxed);
    for (size_t i = 0; i < RAMIE_MAX_SIGNAL_SETS; i++)
        close_set(&sets[i]);
}

/* A handler that returns from a fault runs into it again. libc keeps the numbers below SIGRTMIN. */
static bool can_wait_for(int number)
{
    return number >= 1 && number <= LAST_SIGNAL && (number <= SIGSYS || number >= SIGRTMIN) &&
           number != SIGKILL && number != SIGSTOP && number != SIGSEGV && number != SIGBUS &&
           number != SIGILL && number != SIGFPE;
}

int ramie_signals_open(ramie_signals **signals, const int *numbers, size_t count)
{
    static ramie_lifetime_hooks hooks = {.forked = close_all_in_child};
    uint64_t wanted = 0;
    for (size_t i = 0; i < count; i++) {
        if (!can_wait_for(numbers[i]))
            return -EINVAL;
        wanted |= bit_of(numbers[i]);
    }
    ramie_io reader, writer;
    int error = wanted ? ramie_pipe(&reader, &writer) : -EINVAL;
    if (error)
        return error;

    ramie_spin_lock(&lock);
    if (!hooked)
        ramie_runtime_add_hooks(&hooks);
    hooked = true;
    ramie_signals *set = sets;
    while (set < sets + RAMIE_MAX_SIGNAL_SETS && ramie_load(&set->wanted, relaxed))
        set++;
    if (set < sets + RAMIE_MAX_SIGNAL_SETS) {
        set->reader = reader;
        set->writer = ramie_disown(writer);
        ramie_store(&set->pending, 0, relaxed);
        set_wanted(set, wanted);
        *signals = set;
    } else {
        ramie_close(reader);
        ramie_close(writer);
        error = -EMFILE;
    }
    ramie_spin_unlock(&lock);
    return error;
}

void ramie_signals_close(ramie_signals *signals)
{
    if (!signals)
        return;
    ramie_spin_lock(&lock);
    close_set(signals);
    ramie_spin_unlock(&lock);
}

/* Where a pipe has to be polled before it is read, the lock keeps a rival from getting between. */
static int attempt(ramie_case *c)
{
    ramie_signals *set = c->data;
    uint8_t number = 0;
    ramie_spin_lock(&lock);
    ssize_t count = ramie_read(set->reader, &number, 1, RAMIE_NOWAIT);
    ramie_spin_unlock(&lock);
    if (!number)
        return count == -ETIMEDOUT ? RAMIE_PENDING : -EBADF;
    ramie_fetch_and(&set->pending, ~bit_of(number), relaxed);
    return number;
}

ramie_case ramie_case_signals(ramie_signals *signals)
{
    static const ramie_case_kind kind = {RAMIE_HANDLE_CASE_KIND("signal", attempt)};
    return ramie_handle_case(&kind, signals->reader, POLLIN, signals);
}

int ramie_signals_wait(ramie_signals *signals, ramie_time deadline)
{
    ramie_case arrival = ramie_case_signals(signals);
    return ramie_wait_case(&arrival, deadline, RAMIE_WAIT_CANCELLABLE);
}
