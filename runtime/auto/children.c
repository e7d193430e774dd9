/* The waitpid() family. Each result is the kernel's, from the same call with WNOHANG. */
#include "auto/park.h"
#include "sched/host.h"
#include "sys/topology.h"

#include <ramie/sync.h>

#include <sys/resource.h>
#include <sys/wait.h>

typedef struct reaping {
    idtype_t type;
    id_t id;
    int options; /* as for waitid() */
    /* Returns 0 if no child has changed. */
    long (*try_now)(struct reaping *);
    pid_t pid;
    int *status;
    struct rusage *usage;
    siginfo_t info;
    ramie_event changed;
} reaping;

/* A cancellation would leave AddressSanitizer's marks around any local variable on this stack. */
static void *look_out(void *argument)
{
    reaping *call = argument;
    RAMIE_NEXT(waitid)(call->type, call->id, &call->info, call->options | WNOWAIT);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    ramie_event_set(&call->changed);
    return NULL;
}

/* No descriptor signals "any child" or a stop, and SIGCHLD is the program's. So a thread waits, but
 * leaves the child for the fiber to reap. Where there can be none, the fiber's own thread does. */
static int await_change(reaping *call)
{
    pthread_t thread;
    call->changed = (ramie_event){};
    if (ramie_host_isolated() || ramie_thread_start(&thread, "ramie-wait", look_out, call)) {
        (void)ramie_syscall(waitid, call->type, call->id, &call->info, call->options | WNOWAIT,
                            NULL);
        return 0;
    }
    int error = ramie_auto_in_place(ramie_event_wait(&call->changed, RAMIE_FOREVER));
    if (error)
        pthread_cancel(thread);
    pthread_join(thread, NULL);
    return error;
}

static long reap(reaping *call)
{
    long result = call->try_now(call);
    if (result)
        return result;
    bool only_the_end = !(call->options & (WSTOPPED | WCONTINUED));
    ramie_auto_call ending = {.fd = call->type == P_PIDFD ? (int)call->id : -1, .events = POLLIN};
    if (call->type == P_PIDFD && !ramie_auto_may_wait(&ending))
        return -EAGAIN;
    if (call->type == P_PID && only_the_end)
        ending.fd = (int)ramie_syscall(pidfd_open, ending.child = (pid_t)call->id, 0);
    /* It may have been reaped, and its id given away, before the pidfd was opened. */
    while (!(result = call->try_now(call)))
        if ((result = ending.fd >= 0 && only_the_end ? ramie_auto_await(&ending)
                                                     : await_change(call)) < 0)
            break;
    if (ending.child && ending.fd >= 0)
        (void)ramie_syscall(close, ending.fd);
    return result;
}

static bool parks_with(int options)
{
    return !(options & (WNOHANG | __WNOTHREAD)) && ramie_auto_parks();
}

static long try_wait4(reaping *call)
{
    return ramie_syscall(wait4, call->pid, call->status, (call->options & ~WEXITED) | WNOHANG,
                         call->usage);
}

RAMIE_INTERPOSED pid_t wait4(pid_t pid, int *stat_loc, int options, struct rusage *usage)
{
    if (!parks_with(options) || options & WEXITED)
        return RAMIE_NEXT(wait4)(pid, stat_loc, options, usage);
    reaping call = {.type = pid > 0     ? P_PID
                            : pid == -1 ? P_ALL
                                        : P_PGID,
                    .id = pid > 0 ? (id_t)pid
                          : pid   ? -(id_t)pid
                                  : (id_t)getpgrp(),
                    .options = options | WEXITED,
                    .try_now = try_wait4,
                    .pid = pid,
                    .status = stat_loc,
                    .usage = usage};
    return (pid_t)ramie_auto_result(reap(&call));
}

RAMIE_INTERPOSED pid_t waitpid(pid_t pid, int *stat_loc, int options)
{
    return parks_with(options) ? wait4(pid, stat_loc, options, NULL)
                               : RAMIE_NEXT(waitpid)(pid, stat_loc, options);
}

RAMIE_INTERPOSED pid_t wait3(int *stat_loc, int options, struct rusage *usage)
{
    return parks_with(options) ? wait4(-1, stat_loc, options, usage)
                               : RAMIE_NEXT(wait3)(stat_loc, options, usage);
}

RAMIE_INTERPOSED pid_t wait(int *stat_loc)
{
    return parks_with(0) ? wait4(-1, stat_loc, 0, NULL) : RAMIE_NEXT(wait)(stat_loc);
}

static long try_waitid(reaping *call)
{
    long error =
        ramie_syscall(waitid, call->type, call->id, &call->info, call->options | WNOHANG, NULL);
    return error ? error : call->info.si_pid;
}

RAMIE_INTERPOSED int waitid(idtype_t idtype, id_t id, siginfo_t *infop, int options)
{
    if (!parks_with(options))
        return RAMIE_NEXT(waitid)(idtype, id, infop, options);
    reaping call = {.type = idtype, .id = id, .options = options, .try_now = try_waitid};
    long pid = ramie_auto_result(reap(&call));
    if (pid > 0 && infop)
        *infop = call.info;
    return pid > 0 ? 0 : -1;
}
