/* Child processes. They are spawned on the offload pool, because a child inherits its thread's CPU
 * mask and starting one blocks until the exec.
 *
 * Invariant: no signal goes to a number that could have been reused. The child is reached through
 * its pidfd, and the leader of a group is left unreaped until the handle is closed. */
#include "io/exec.h"
#include "io/readiness.h"
#include "sys/memory.h"

#include <ramie/offload.h>
#include <ramie/process.h>

#include <fcntl.h>
#include <pthread.h>
#include <sys/queue.h>
#include <sys/wait.h>

enum {
    STREAMS = RAMIE_STANDARD_STREAMS
};

struct ramie_process {
    pid_t id;
    bool own_group;
    int outcome; /* RAMIE_PENDING until a wait has seen the end */
    ramie_io pidfd, pipes[STREAMS];
    int lifeline[2]; /* descriptors, or -1; see exec.h */
    LIST_ENTRY(ramie_process) link;
};

/* The processes that have a lifeline. The child of a fork closes its copies, which would keep them
 * alive after this process. The lock covers opening and closing too, and is held across a fork. */
static LIST_HEAD(, ramie_process) tied;
static ramie_spinlock tied_lock;

/* What is needed only until the exec. */
typedef struct spawning {
    ramie_process *process;
    ramie_exec_plan plan;
} spawning;

static void close_descriptor(int *fd)
{
    if (*fd >= 0)
        (void)ramie_syscall(close, *fd);
    *fd = -1;
}

static void lock_tied(void)
{
    ramie_spin_lock(&tied_lock);
}

static void unlock_tied(void)
{
    ramie_spin_unlock(&tied_lock);
}

/* Under the lock. */
static void close_lifeline(ramie_process *process)
{
    LIST_REMOVE(process, link);
    close_descriptor(&process->lifeline[0]);
    close_descriptor(&process->lifeline[1]);
}

static void close_lifelines_in_child(void)
{
    while (!LIST_EMPTY(&tied))
        close_lifeline(LIST_FIRST(&tied));
    unlock_tied();
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(lock_tied, unlock_tied, close_lifelines_in_child);
}

static int open_lifeline(ramie_process *process)
{
    lock_tied();
    int error = (int)ramie_syscall(pipe2, process->lifeline, O_CLOEXEC);
    if (!error)
        LIST_INSERT_HEAD(&tied, process, link);
    unlock_tied();
    return error;
}

/* The child's end is a copy above 2, so that setting up one stream cannot overwrite another's. */
static int redirect_to_copy(spawning *spawn, int stream, int fd)
{
    int copy = spawn->plan.streams[stream] =
        (int)ramie_syscall(fcntl, fd, F_DUPFD_CLOEXEC, STREAMS);
    return copy < 0 ? copy : 0;
}

static int redirect_to_pipe(spawning *spawn, int stream)
{
    ramie_io *ours = &spawn->process->pipes[stream], theirs;
    int error = stream == STDIN_FILENO ? ramie_pipe(&theirs, ours) : ramie_pipe(ours, &theirs);
    if (error)
        return error;
    error = redirect_to_copy(spawn, stream, ramie_io_fd(theirs));
    ramie_close(theirs);
    return error;
}

static int redirect_to_null(spawning *spawn, int stream)
{
    int null = (int)ramie_syscall(openat, AT_FDCWD, "/dev/null", O_RDWR | O_CLOEXEC);
    int error = null < 0 ? null : redirect_to_copy(spawn, stream, null);
    close_descriptor(&null);
    return error;
}

static int redirect(spawning *spawn, int stream, ramie_redirect how)
{
    switch (how.to) {
    case RAMIE_REDIRECT_INHERIT:
        return 0;
    case RAMIE_REDIRECT_NULL:
        return redirect_to_null(spawn, stream);
    case RAMIE_REDIRECT_PIPE:
        return redirect_to_pipe(spawn, stream);
    case RAMIE_REDIRECT_FD:
        return redirect_to_copy(spawn, stream, how.fd);
    case RAMIE_REDIRECT_OUTPUT:
        if (stream == STDERR_FILENO)
            return 0;
    }
    return -EINVAL;
}

static int prepare(spawning *spawn)
{
    const ramie_process_options *options = spawn->plan.options;
    const ramie_redirect streams[STREAMS] = {options->input, options->output, options->errors};
    int error = 0;
    for (int stream = 0; stream < STREAMS && !error; stream++)
        error = redirect(spawn, stream, streams[stream]);
    if (!error && options->die_with_parent)
        error = open_lifeline(spawn->process);
    return error;
}

static int take_charge(ramie_process *process)
{
    int error = ramie_handle_open(&process->pidfd, ramie_syscall(pidfd_open, process->id, 0),
                                  RAMIE_HANDLE_POLLED, false);
    if (error == -ESRCH) {
        process->outcome = -ECHILD; /* it has ended, and the host has reaped it */
        return 0;
    }
    if (error) {
        (void)ramie_syscall(kill, process->own_group ? -process->id : process->id, SIGKILL);
        ramie_exec_reap(process->id);
    }
    return error;
}

static void *spawn_on_pool(void *arg)
{
    spawning *spawn = arg;
    int error = prepare(spawn);
    if (!error)
        error = ramie_exec(&spawn->plan, &spawn->process->id);
    for (int stream = 0; stream < STREAMS; stream++)
        close_descriptor(&spawn->plan.streams[stream]);
    return (void *)(intptr_t)(error ? error : take_charge(spawn->process));
}

static void destroy(ramie_process *process)
{
    for (int stream = 0; stream < STREAMS; stream++)
        ramie_close(process->pipes[stream]);
    ramie_close(process->pidfd);
    if (process->lifeline[0] >= 0) {
        lock_tied();
        close_lifeline(process);
        unlock_tied();
    }
    ramie_free(process, sizeof *process);
}

int ramie_process_start(ramie_process **started, const char *const *arguments,
                        const ramie_process_options *options)
{
    static const ramie_process_options defaults;
    if (!arguments || !arguments[0])
        return -EINVAL;
    ramie_process *process = ramie_alloc(sizeof *process);
    if (!process)
        return -ENOMEM;
    spawning spawn = {.process = process,
                      .plan = {.arguments = arguments,
                               .options = options ? options : &defaults,
                               .streams = {-1, -1, -1},
                               .lifeline = process->lifeline}};
    *process = (ramie_process){
        .own_group = spawn.plan.options->own_group, .outcome = RAMIE_PENDING, .lifeline = {-1, -1}};
    void *result = NULL;
    int error = ramie_offload(spawn_on_pool, &spawn, &result, RAMIE_FOREVER);
    if (error || result) {
        destroy(process);
        return error ? error : (int)(intptr_t)result;
    }
    *started = process;
    return 0;
}

ramie_io ramie_process_pipe(const ramie_process *process, int child_fd)
{
    return child_fd >= 0 && child_fd < STREAMS ? process->pipes[child_fd] : (ramie_io){};
}

pid_t ramie_process_id(const ramie_process *process)
{
    return process->id;
}

/* Returns the outcome, RAMIE_PENDING, or -ECHILD once it has been reaped. */
static int examine(const ramie_process *process, bool reap)
{
    siginfo_t info = {};
    if (ramie_syscall(waitid, P_PIDFD, ramie_io_fd(process->pidfd), &info,
                      WEXITED | WNOHANG | (reap ? 0 : WNOWAIT), NULL))
        return -ECHILD;
    if (!info.si_pid)
        return RAMIE_PENDING;
    return info.si_code == CLD_EXITED ? info.si_status : RAMIE_KILLED_BY(info.si_status);
}

static int attempt(ramie_case *c)
{
    ramie_process *process = c->data;
    if (process->outcome == RAMIE_PENDING)
        process->outcome = examine(process, !process->own_group);
    return process->outcome;
}

static pid_t child_of(const ramie_case *c)
{
    return ramie_process_id(c->data);
}

ramie_case ramie_case_process(ramie_process *process)
{
    static const ramie_case_kind kind = {RAMIE_HANDLE_CASE_KIND("process", attempt),
                                         .child = child_of};
    return ramie_handle_case(&kind, process->pidfd, POLLIN, process);
}

int ramie_process_wait(ramie_process *process, ramie_time deadline)
{
    ramie_case end = ramie_case_process(process);
    return ramie_wait_case(&end, deadline, RAMIE_WAIT_CANCELLABLE);
}

int ramie_process_kill(ramie_process *process, int signal)
{
    if (examine(process, false) == -ECHILD)
        return 0;
    long error = process->own_group ? ramie_syscall(kill, -process->id, signal) : -ESRCH;
    /* A child may also have moved to another group. */
    if (error == -ESRCH || ramie_syscall(getpgid, process->id) != process->id)
        error = ramie_handle_syscall(process->pidfd, pidfd_send_signal, signal, NULL, 0);
    return error == -ESRCH ? 0 : (int)error;
}

void ramie_process_close(ramie_process *process)
{
    if (!process)
        return;
    ramie_process_kill(process, SIGKILL);
    ramie_case end = ramie_case_process(process);
    ramie_wait_case(&end, RAMIE_FOREVER, 0);
    /* A leader is still to be reaped, and so is a child whose wait found no room in the reactor. */
    siginfo_t info;
    while (ramie_syscall(waitid, P_PIDFD, ramie_io_fd(process->pidfd), &info, WEXITED, NULL) ==
           -EINTR)
        ;
    destroy(process);
}

int ramie_process_run(const char *const *arguments, const ramie_process_options *options,
                      ramie_time deadline)
{
    if (options &&
        (options->input.to == RAMIE_REDIRECT_PIPE || options->output.to == RAMIE_REDIRECT_PIPE ||
         options->errors.to == RAMIE_REDIRECT_PIPE))
        return -EINVAL;
    if (ramie_now() >= deadline)
        return -ETIMEDOUT;
    ramie_process *process;
    int result = ramie_process_start(&process, arguments, options);
    if (result)
        return result;
    result = ramie_process_wait(process, deadline);
    ramie_process_close(process);
    return result;
}
