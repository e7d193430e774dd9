/* Nothing is remembered about a descriptor that could give a wrong result, since stdio and others
 * close descriptors unseen. The table only lets close() find those who are parked:
 *
 *   a fiber     counts itself in `parked`, reads `closes`, files its wait, reads `closes` again
 *   close()     reads `parked`, adds to `closes`, fails the waits that are filed
 *
 * All are sequentially consistent. The fiber reads `closes` once more when it resumes, so one that
 * was already woken does not go on to read from whatever has been given the number since. */
#include "auto/park.h"

#include "reactor/descriptor.h"
#include "reactor/watch.h"
#include "sched/wait.h"

#include <fcntl.h>
#include <sys/socket.h>

enum {
    /* The kernel's default fs.nr_open. Higher numbers share an entry. Untouched pages are free. */
    TABLE_SIZE = 1 << 20,
    /* After this many waits that led nowhere, readiness may not mean what the call needs. */
    SUSPICIOUS = 4,
    FIRST_PAUSE_NS = 25000,
    MOST_DOUBLINGS = 9,
};

typedef struct entry {
    _Atomic uint32_t parked;
    _Atomic uint32_t closes;
    _Atomic bool in_turn;
    _Atomic bool no_socket;
} entry;

static entry table[TABLE_SIZE];

static entry *entry_of(int fd)
{
    return &table[(unsigned)fd % TABLE_SIZE];
}

_Atomic bool *ramie_auto_no_socket(int fd)
{
    return &entry_of(fd)->no_socket;
}

void ramie_auto_give_way(void)
{
    const ramie_thread *thread = ramie_this_thread();
    if (thread->host)
        ramie_host_checkpoint();
    else if (ramie_unlikely(!ramie_thread_may_go_on(thread)))
        ramie_auto_in_place((ramie_yield(), 0));
}

/* ---- Waits, and closing under them ---- */

typedef struct awaited {
    const ramie_case *cases;
    uint32_t count;
    uint32_t closes; /* their sum, before the wait */
} awaited;

static entry *entry_of_case(const ramie_case *c)
{
    return entry_of((int)(intptr_t)c->object);
}

static uint32_t count_closes(const awaited *all)
{
    uint32_t sum = 0;
    for (uint32_t i = 0; i < all->count; i++)
        sum += all->cases[i].kind ? ramie_load(&entry_of_case(&all->cases[i])->closes, seq_cst) : 0;
    return sum;
}

static void count_parked(const awaited *all, uint32_t change)
{
    for (uint32_t i = 0; i < all->count; i++)
        if (all->cases[i].kind)
            ramie_fetch_add(&entry_of_case(&all->cases[i])->parked, change, seq_cst);
}

static int never(ramie_case *)
{
    return RAMIE_PENDING;
}

static int refuse_if_closed(ramie_case *c)
{
    const awaited *all = c->object;
    return count_closes(all) == all->closes ? 0 : -EBADF;
}

static int file_nothing(ramie_case *)
{
    return 0;
}

static void nothing_filed(ramie_case *)
{
}

int ramie_auto_await_any(ramie_case *cases, uint32_t count, ramie_time deadline)
{
    /* Cases are armed in order, so this one looks after the others have been filed. */
    static const ramie_case_kind closing = {
        .name = "close", .attempt = never, .arm = refuse_if_closed, .disarm = nothing_filed};
    awaited all = {.cases = cases, .count = count};
    cases[count] = (ramie_case){.kind = &closing, .object = &all};
    count_parked(&all, 1);
    all.closes = count_closes(&all);
    int index =
        ramie_auto_in_place(ramie_wait_cases(cases, count + 1, deadline, RAMIE_WAIT_CANCELLABLE));
    bool told = index >= 0 && (uint32_t)index < count && cases[index].result == -EBADF;
    if (!told && count_closes(&all) != all.closes)
        index = -EBADF;
    count_parked(&all, -1U);
    cases[count].object = NULL;
    return index;
}

/* The child of a vfork() shares the table, but closes descriptors of its own. */
static pid_t process_id;

static void note_process(void)
{
    process_id = getpid();
}

__attribute__((constructor)) static void follow_forks(void)
{
    note_process();
    pthread_atfork(NULL, NULL, note_process);
}

RAMIE_COLD static void fail_waits(int fd)
{
    if (getpid() != process_id)
        return;
    int saved_errno = errno;
    ramie_fetch_add(&entry_of(fd)->closes, 1, seq_cst);
    ramie_watch *watch = ramie_watch_find(fd);
    if (watch)
        ramie_watch_disown(watch);
    errno = saved_errno;
}

/* A signal handler may have interrupted the holder of a lock that this would take. */
RAMIE_INLINE bool is_awaited(int fd)
{
    return ramie_unlikely(ramie_load(&entry_of(fd)->parked, seq_cst)) && fd >= 0 &&
           !ramie_auto_interrupted;
}

RAMIE_INTERPOSED int close(int fd)
{
    if (is_awaited(fd))
        fail_waits(fd);
    return RAMIE_NEXT(close)(fd);
}

static void before_replacing(int fd, int replaced)
{
    if (is_awaited(replaced) && fd != replaced && fcntl(fd, F_GETFD) >= 0)
        fail_waits(replaced);
}

RAMIE_INTERPOSED int dup2(int fd, int fd2)
{
    before_replacing(fd, fd2);
    return RAMIE_NEXT(dup2)(fd, fd2);
}

RAMIE_INTERPOSED int dup3(int fd, int fd2, int flags)
{
    before_replacing(fd, fd2);
    return RAMIE_NEXT(dup3)(fd, fd2, flags);
}

/* ---- One call on one descriptor ---- */

int ramie_auto_socket_option(int fd, int option)
{
    int value = 0;
    long error =
        ramie_syscall(getsockopt, fd, SOL_SOCKET, option, &value, &(socklen_t){sizeof value});
    return error ? (int)error : value;
}

static ramie_time socket_deadline(const ramie_auto_call *call)
{
    struct timeval timeout = {};
    (void)ramie_syscall(getsockopt, call->fd, SOL_SOCKET,
                        call->events == POLLIN ? SO_RCVTIMEO : SO_SNDTIMEO, &timeout,
                        &(socklen_t){sizeof timeout});
    if ((!timeout.tv_sec && !timeout.tv_usec) || timeout.tv_sec >= RAMIE_FOREVER / RAMIE_SECOND)
        return RAMIE_FOREVER;
    return ramie_after(timeout.tv_sec * RAMIE_SECOND + timeout.tv_usec * RAMIE_MICROSECOND);
}

bool ramie_auto_may_wait(ramie_auto_call *call)
{
    if (!call->deadline) {
        long flags = ramie_syscall(fcntl, call->fd, F_GETFL);
        call->flags = flags < 0 ? O_NONBLOCK : (int)flags;
        call->deadline = call->flags & O_NONBLOCK ? RAMIE_FOREVER : socket_deadline(call);
    }
    return !(call->flags & O_NONBLOCK);
}

static int poll_until(const ramie_auto_call *call, ramie_time deadline)
{
    struct pollfd asked = {.fd = call->fd, .events = call->events};
    struct timespec timeout = deadline ? ramie_auto_time_left(deadline) : (struct timespec){};
    while (ramie_syscall(ppoll, &asked, 1, &timeout, NULL, 0) == -EINTR)
        ;
    return call->fd < 0 ? POLLNVAL : asked.revents;
}

int ramie_auto_ready(const ramie_auto_call *call)
{
    return poll_until(call, RAMIE_NOWAIT);
}

int ramie_auto_pause(ramie_auto_call *call)
{
    unsigned doublings = call->fruitless++;
    if (ramie_now() >= call->deadline)
        return -EAGAIN;
    ramie_time until =
        ramie_after(FIRST_PAUSE_NS << (doublings < MOST_DOUBLINGS ? doublings : MOST_DOUBLINGS));
    /* It waits for no event, but must still learn of a close. */
    static const ramie_case_kind pausing = {
        .name = "descriptor", .attempt = never, .arm = file_nothing, .disarm = nothing_filed};
    ramie_case cases[2] = {{.kind = &pausing, .object = (void *)(intptr_t)call->fd}};
    int error = ramie_auto_await_any(cases, 1, until < call->deadline ? until : call->deadline);
    return error == -ETIMEDOUT ? 0 : error;
}

int ramie_auto_await(ramie_auto_call *call)
{
    if (!ramie_auto_may_wait(call))
        return -EAGAIN;
    /* For example, an unconnected datagram socket is writable though its target is full. */
    if (call->fruitless >= SUSPICIOUS && ramie_auto_ready(call))
        return ramie_auto_pause(call);
    call->fruitless += call->fruitless < SUSPICIOUS;
    ramie_case cases[2] = {ramie_case_unready_fd(call->fd, call->events, call->child)};
    int error = ramie_auto_await_any(cases, 1, call->deadline);
    if (error)
        return error == -ETIMEDOUT ? -EAGAIN : error;
    if (cases[0].result >= 0 || cases[0].result == -EBADF)
        return cases[0].result;
    /* It cannot be watched, as when fs.epoll.max_user_watches is used up. */
    int events = poll_until(call, call->deadline);
    return events ? events : -EAGAIN;
}

/* Acquire and release: one fiber's call comes before the next one's poll. */
int ramie_auto_await_turn(ramie_auto_call *call)
{
    for (;;) {
        if (call->events != POLLIN ||
            !ramie_exchange(&entry_of(call->fd)->in_turn, true, acquire)) {
            if (ramie_auto_ready(call))
                return 0;
            ramie_auto_end_turn(call);
        }
        int events = ramie_auto_await(call);
        if (events < 0)
            return events;
    }
}

void ramie_auto_end_turn(const ramie_auto_call *call)
{
    if (call->events == POLLIN)
        ramie_store(&entry_of(call->fd)->in_turn, false, release);
}
