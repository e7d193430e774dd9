/* Invariant: until its exec the child shares this process's memory, and this thread is suspended.
 * So it takes no lock, allocates nothing, and runs none of the host's signal handlers. */
#include "io/exec.h"

#include "sys/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

/* vfork(), under the name that ThreadSanitizer does not turn into a fork(). */
pid_t ramie_libc_vfork(void) __asm__("__vfork") __attribute__((returns_twice));

/* The kernel's struct sigaction. Zeroed, it is the default action. */
typedef struct kernel_action {
    uintptr_t handler, flags, restorer;
    uint64_t mask;
} kernel_action;

static long mask_signals(uint64_t mask, uint64_t *before)
{
    return ramie_syscall(rt_sigprocmask, SIG_SETMASK, &mask, before, sizeof mask);
}

static void drop_handlers(void)
{
    for (int number = 1; number < NSIG; number++) {
        kernel_action action = {};
        (void)ramie_syscall(rt_sigaction, number, NULL, &action, sizeof action.mask);
        if (action.handler > (uintptr_t)SIG_IGN || number == SIGPIPE)
            (void)ramie_syscall(rt_sigaction, number, &(kernel_action){}, NULL, sizeof action.mask);
    }
}

/* PR_SET_PDEATHSIG would follow the spawning thread, which retires, and reach no descendant.
 * Instead the parent holds both ends of a pipe, each set to SIGKILL the child when the other is
 * closed. The kernel closes one of them first, however the parent ends. If it has ended already,
 * the child's exec does. */
static long tie_lifeline(const ramie_exec_plan *plan)
{
    long id = ramie_syscall(getpid, 0), error = id < 0 ? id : 0;
    for (int i = 0; i < 2 && !error; i++) {
        int end = plan->lifeline[i];
        error = ramie_syscall(fcntl, end, F_SETOWN, plan->options->own_group ? -id : id);
        if (!error)
            error = ramie_syscall(fcntl, end, F_SETSIG, SIGKILL);
        if (!error)
            error = ramie_syscall(fcntl, end, F_SETFL, O_ASYNC);
    }
    return error;
}

static long prepare_child(const ramie_exec_plan *plan)
{
    const ramie_process_options *options = plan->options;
    drop_handlers();
    long result = options->own_group ? ramie_syscall(setpgid, 0, 0) : 0;
    if (!result && options->die_with_parent)
        result = tie_lifeline(plan);
    for (int stream = 0; stream < RAMIE_STANDARD_STREAMS && result >= 0; stream++)
        if (plan->streams[stream] >= 0)
            result = ramie_syscall(dup3, plan->streams[stream], stream, 0);
    if (result >= 0 && options->errors.to == RAMIE_REDIRECT_OUTPUT)
        result = ramie_syscall(dup3, STDOUT_FILENO, STDERR_FILENO, 0);
    if (result >= 0 && options->folder)
        result = ramie_syscall(chdir, options->folder);
    return result < 0 ? result : mask_signals(0, NULL);
}

/* Puts the program's path under the first of `*folders` in `path`, and moves on to the next folder
 * or to NULL. An empty folder is the working one. False if it does not fit. */
static bool next_path(char path[PATH_MAX], const char **folders, const char *program)
{
    const char *folder = *folders;
    size_t size = strcspn(folder, ":"), name_size = strlen(program) + 1;
    *folders = folder[size] ? folder + size + 1 : NULL;
    if (size + 1 + name_size > PATH_MAX)
        return false;
    memcpy(path, folder, size);
    path[size] = '/';
    memcpy(path + size + (size > 0), program, name_size);
    return true;
}

/* Returns only an error. Inline, because sanitizers keep notes on a frame that never returns. */
RAMIE_INLINE long search_and_exec(const ramie_exec_plan *plan, char path[PATH_MAX])
{
    const char *program = plan->arguments[0];
    const void *environment = plan->options->environment;
    const char *folders = !*program || strchr(program, '/') ? "" : getenv("PATH");
    bool denied = false;
    long error = -ENOENT;
    for (folders = folders ? folders : "/bin:/usr/bin"; folders;) {
        error =
            next_path(path, &folders, program)
                ? ramie_syscall(execve, path, plan->arguments, environment ? environment : environ)
                : -ENAMETOOLONG;
        denied |= error == -EACCES;
        if (error != -EACCES && error != -ENOENT && error != -ENOTDIR && error != -ENAMETOOLONG &&
            error != -ESTALE && error != -ENODEV && error != -ETIMEDOUT)
            return error;
    }
    return denied ? -EACCES : error;
}

/* Returns the child's id. The child stores `*failure` if it cannot go on. */
__attribute__((noinline)) static long split(const ramie_exec_plan *plan, char path[PATH_MAX],
                                            volatile long *failure)
{
    pid_t id = ramie_libc_vfork();
    if (id)
        return id < 0 ? -errno : id;
    long error = prepare_child(plan);
    *failure = error ? error : search_and_exec(plan, path);
    for (;;)
        (void)ramie_syscall(exit_group, 127);
}

int ramie_exec(const ramie_exec_plan *plan, pid_t *child)
{
    char path[PATH_MAX];
    volatile long failure = 0;
    uint64_t blocked = 0;
    long error = mask_signals(UINT64_MAX, &blocked);
    if (error)
        return (int)error;
    long id = split(plan, path, &failure);
    (void)mask_signals(blocked, NULL);
    if (id < 0)
        return (int)id;
    *child = (pid_t)id;
    if (failure)
        ramie_exec_reap(*child);
    return (int)failure;
}

void ramie_exec_reap(pid_t child)
{
    while (ramie_syscall(wait4, child, NULL, 0, NULL) == -EINTR)
        ;
}
