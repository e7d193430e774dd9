/* Fails the Nth allocation, or the Nth system call, for every N that a whole scenario reaches. Each
 * must end in an error or succeed, and leave no memory, descriptor, stack or child behind. */
#include "proof/heap.h"
#include "proof/hooks.h"
#include "proof/traffic.h"
#include "support/scenario.h"

#include "sched/worker.h"
#include "space/epoch.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

typedef enum fault {
    NONE,
    ALLOCATION,
    SYSTEM_CALL
} fault;

static _Atomic fault kind;
static atomic_long countdown;

static bool strikes(fault here)
{
    return kind == here && !--countdown;
}

void *ramie_steer_atomic(const volatile void *address, bool)
{
    CHECK(!heap_was_freed(address));
    return (void *)address;
}

bool ramie_steer_allocation(void)
{
    return strikes(ALLOCATION);
}

/* An error that the call's manual page allows for valid arguments, or 0 if there is none. */
static int error_for(long number, const long *word)
{
    switch (number) {
    case SYS_accept4:
    case SYS_epoll_create1:
    case SYS_eventfd2:
    case SYS_openat:
    case SYS_openat2:
    case SYS_pidfd_open:
    case SYS_pipe2:
    case SYS_socket:
    case SYS_socketpair:
    case SYS_timerfd_create:
        return EMFILE;
    case SYS_connect:
    case SYS_fstat:
    case SYS_fstatfs:
    case SYS_madvise:
    case SYS_mprotect:
    case SYS_ppoll:
    case SYS_preadv:
    case SYS_preadv2:
    case SYS_pwritev2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendfile:
    case SYS_sendmsg:
    case SYS_sendto:
        return ENOMEM;
    case SYS_epoll_ctl:
        return word[1] == EPOLL_CTL_ADD ? ENOMEM : 0;
    case SYS_membarrier:
        return word[0] == MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED ? EPERM : ENOMEM;
    case SYS_futex:
        return word[1] == FUTEX_WAIT_BITSET_PRIVATE ? EINTR : 0;
    case SYS_epoll_pwait:
        return EINTR;
    default:
        return 0;
    }
}

long hooks_syscall(long number, const long word[6])
{
    int error = error_for(number, word);
    if (!error || !strikes(SYSTEM_CALL))
        return hooks_make_syscall(number, word);
    errno = error;
    return -1;
}

/* What the runtime keeps for good is left out: its workers, and a record for each thread that has
 * used a space. */
static size_t heap_beyond_what_is_kept(void)
{
    size_t kept = ramie_crew_count() * sizeof(ramie_worker);
    ramie_epoch_flush(true);
    for (ramie_participant *each = ramie_epochs.participants; each; each = each->next) {
        kept += sizeof *each;
    }
    return heap_in_use() - kept;
}

static int (*subject)(void);

static void *run_subject(void *result)
{
    *(int *)result = subject();
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    return NULL;
}

/* On a thread of its own, whose record ends with it. */
static int run_to_the_end(void)
{
    pthread_t thread;
    int result;
    CHECK_OK(pthread_create(&thread, NULL, run_subject, &result));
    pthread_join(thread, NULL);
    return result;
}

typedef struct outcome {
    bool struck;
    int result;
    size_t heap;
} outcome;

/* A run with no fault follows, which shows that the runtime has recovered, and makes whatever is
 * kept for good that the first did not get to. */
[[noreturn]] static void be_run(fault injected, long nth, outcome *out)
{
    alarm(60);
    int descriptors = scenario_count_entries("/proc/self/fd");
    countdown = nth;
    kind = injected;
    out->result = run_to_the_end();
    kind = NONE;
    out->struck = countdown <= 0;
    CHECK(!out->result || (out->struck && out->result < 0));
    CHECK_OK(run_to_the_end());
    CHECK_EQ(scenario_count_entries("/proc/self/fd"), descriptors);
    CHECK_EQ(ramie_counters_read().stacks, 0);
    CHECK(waitpid(-1, NULL, WNOHANG) == -1 && errno == ECHILD);
    out->heap = heap_beyond_what_is_kept();
    _exit(0);
}

static outcome run_in_child(const char *name, fault injected, long nth)
{
    static outcome *shared;
    if (!shared)
        shared =
            mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    pid_t child = fork();
    if (!child)
        be_run(injected, nth, shared);
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    if (status)
        scenario_fail(__FILE__, __LINE__, "%s: %s %ld %s", name,
                      injected == ALLOCATION ? "allocation" : "system call", nth,
                      WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM ? "hangs" : "fails");
    return *shared;
}

static void fail_each(const char *name, int (*fn)(void))
{
    subject = fn;
    /* Loading the real topology would be most of each run's time. */
    setenv("HWLOC_SYNTHETIC", "core:2 pu:1", 1);
    size_t usual = run_in_child(name, NONE, 1).heap;
    for (fault injected = ALLOCATION; injected <= SYSTEM_CALL; injected++) {
        long nth = 1, errors = 0;
        for (outcome seen; (seen = run_in_child(name, injected, nth)).struck; nth++) {
            errors += seen.result != 0;
            if (seen.heap != usual)
                scenario_fail(__FILE__, __LINE__, "%s: %s %ld leaves %zu bytes, not %zu", name,
                              injected == ALLOCATION ? "allocation" : "system call", nth, seen.heap,
                              usual);
        }
        CHECK(nth > 1);
        printf("  %s: %ld %s failed, of which %ld ended it\n", name, nth - 1,
               injected == ALLOCATION ? "allocations" : "system calls", errors);
        fflush(stdout);
    }
}

/* ---- Traffic, which tries again after each error, so that nothing may be lost ---- */

static const route_kind *route_under_test;

static int carry_items(void)
{
    traffic_run((traffic){.kind = route_under_test,
                          .seed = scenario_seed(1),
                          .items = 6,
                          .actors = 2,
                          .faulty = true});
    return 0;
}

SCENARIO(every_route)
{
    for (route_under_test = route_kinds; route_under_test < route_kinds + route_kind_count;
         route_under_test++)
        fail_each(route_under_test->name, carry_items);
}

/* ---- Programs that give up at the first error ---- */

static int on_a_fiber(void *(*fn)(void *))
{
    ramie_fiber *fiber;
    void *result;
    int error = ramie_spawn(&fiber, fn, NULL);
    if (!error)
        error = ramie_join(fiber, &result, RAMIE_FOREVER);
    return error ? error : (int)(intptr_t)result;
}

static ramie_serve_next echo_line(ramie_connection *connection)
{
    ramie_stream stream = {.io = connection->io};
    char *line;
    ssize_t size = ramie_stream_read_line(&stream, &line, RAMIE_FOREVER);
    bool done = size >= 0 &&
                ramie_stream_write(&stream, line, (size_t)size, RAMIE_FOREVER) == size &&
                !ramie_stream_flush(&stream, RAMIE_FOREVER);
    ramie_stream_release(&stream);
    return done ? RAMIE_SERVE_IDLE : RAMIE_SERVE_CLOSE;
}

static int expect_hello(ramie_io from)
{
    char reply[8];
    ssize_t size = ramie_read(from, reply, sizeof reply, RAMIE_FOREVER);
    CHECK(size <= 0 || (size == 5 && !memcmp(reply, "hello", 5)));
    return size > 0 ? 0 : size ? (int)size : -EPIPE;
}

static int talk_to(const ramie_address *address)
{
    ramie_io io;
    int error = ramie_connect_any(&io, address, 1, RAMIE_FOREVER);
    if (error)
        return error;
    for (int i = 0; i < 2 && !error; i++) {
        ssize_t sent = ramie_write(io, "hello\n", 6, RAMIE_FOREVER);
        error = sent < 0 ? (int)sent : expect_hello(io);
    }
    ramie_close(io);
    return error;
}

static void *serve_and_talk(void *)
{
    ramie_io listener = {};
    ramie_address address;
    ramie_server *server;
    int error = ramie_listen(&listener, "127.0.0.1:0", NULL);
    if (error || (error = ramie_local_address(listener, &address)) ||
        (error = ramie_serve(&server, listener, &(ramie_serve_options){.handler = echo_line}))) {
        ramie_close(listener);
        return (void *)(intptr_t)error;
    }
    error = talk_to(&address);
    int drained = ramie_server_drain(server, RAMIE_FOREVER);
    return (void *)(intptr_t)(error ? error : drained);
}

static int run_server(void)
{
    return on_a_fiber(serve_and_talk);
}

SCENARIO(a_server_and_its_client)
{
    fail_each("server", run_server);
}

static void *run_child_and_read_file(void *)
{
    ramie_process *process;
    ramie_io file;
    int error = ramie_process_start(&process, (const char *[]){"printf", "hello", NULL},
                                    &(ramie_process_options){.output.to = RAMIE_REDIRECT_PIPE});
    if (error)
        return (void *)(intptr_t)error;
    if (!(error = expect_hello(ramie_process_pipe(process, STDOUT_FILENO))))
        error = ramie_process_wait(process, RAMIE_FOREVER);
    ramie_process_close(process);
    if (error || (error = ramie_file_open(&file, "/proc/self/exe", O_RDONLY, 0, RAMIE_FOREVER)))
        return (void *)(intptr_t)error;
    char start[4];
    ssize_t size = ramie_file_read_at(file, start, sizeof start, 0, RAMIE_FOREVER);
    CHECK(size < 0 || !memcmp(start, "\177ELF", sizeof start));
    ramie_close(file);
    return (void *)(size < 0 ? size : 0);
}

static int run_child(void)
{
    return on_a_fiber(run_child_and_read_file);
}

SCENARIO(a_child_process_and_a_file)
{
    fail_each("process", run_child);
}
