/* Child processes. */
#ifndef RAMIE_PROCESS_H
#define RAMIE_PROCESS_H

#include <ramie/io.h>

#include <signal.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_process ramie_process;

/* Where one of a child's standard streams leads. */
typedef struct ramie_redirect {
    enum {
        RAMIE_REDIRECT_INHERIT, /* where this process's does */
        RAMIE_REDIRECT_NULL,    /* /dev/null */
        RAMIE_REDIRECT_PIPE,    /* a new pipe; see ramie_process_pipe() */
        RAMIE_REDIRECT_FD,      /* a copy of `fd`, which stays yours */
        RAMIE_REDIRECT_OUTPUT,  /* for `errors` only: where `output` does */
    } to;
    int fd;
} ramie_redirect;

/* A zero field means its default. */
typedef struct ramie_process_options {
    ramie_redirect input, output, errors;
    /* "NAME=value" strings and then NULL. Default: this process's environment. */
    const char *const *environment;
    /* The working folder, against which a relative program path is read too. */
    const char *folder;
    /* Lead a new process group. Whatever kills the child then kills its descendants too, but it
     * gets no Ctrl-C from the terminal and cannot read from it. */
    bool own_group;
    /* Have the kernel kill it when this process ends, by SIGKILL or otherwise. */
    bool die_with_parent;
} ramie_process_options;

/* Starts the program `arguments[0]`, looked up in this process's PATH if it has no slash.
 * `arguments` ends in NULL and passes through no shell. `options` may be NULL. The child gets the
 * process's original CPU mask, no blocked signals and the default action for SIGPIPE. Returns the
 * error of the exec, such as -ENOENT, with no child left. */
RAMIE_API int ramie_process_start(ramie_process **process, const char *const *arguments,
                                  const ramie_process_options *options);

/* This side of the pipe to the child's descriptor 0, 1 or 2; a zeroed handle if there is none.
 * Close the first to end the child's input. ramie_process_close() closes the rest. */
RAMIE_API ramie_io ramie_process_pipe(const ramie_process *process, int child_fd);

RAMIE_API pid_t ramie_process_id(const ramie_process *process);

/* Waits for the child's end, and returns its exit status, or RAMIE_KILLED_BY(signal). It may be
 * called again, by one caller at a time. Returns -ECHILD if the host has reaped the child or
 * ignores SIGCHLD. */
RAMIE_API int ramie_process_wait(ramie_process *process, ramie_time deadline);
#define RAMIE_KILLED_BY(signal) (256 + (signal))

/* ramie_process_wait() as a case of select. */
RAMIE_API ramie_case ramie_case_process(ramie_process *process);

/* Sends a signal to the child, or to its own group. It never reaches a stranger that has been
 * given the same id, and does nothing if all have ended. */
RAMIE_API int ramie_process_kill(ramie_process *process, int signal);

/* Kills whatever still runs, reaps the child and frees the handle, even if the caller is cancelled.
 * Accepts NULL. */
RAMIE_API void ramie_process_close(ramie_process *process);

/* Start, wait and close: at the deadline or on cancellation the child is killed and reaped. A
 * redirection to a pipe is -EINVAL. */
RAMIE_API int ramie_process_run(const char *const *arguments, const ramie_process_options *options,
                                ramie_time deadline);

RAMIE_END_DECLS

#endif
