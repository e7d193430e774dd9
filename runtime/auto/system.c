/* system(), which libc builds from calls that cannot be interposed.
 *
 * SIGINT and SIGQUIT are ignored while any command runs, and libc keeps a count of its own for
 * that. Its calls are counted here too, so that the last to end restores what the first one found.
 */
#include "auto/inherit.h"

#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static const int keyboard[] = {SIGINT, SIGQUIT};

static struct {
    pthread_mutex_t lock;
    unsigned running;
    bool ignored; /* by a fiber's call, since `running` was zero */
    struct sigaction found[RAMIE_COUNT_OF(keyboard)];
} commands = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* With `defaults`, it ignores the two signals, and lists those that the child is to take. */
static void begin_command(sigset_t *defaults)
{
    pthread_mutex_lock(&commands.lock);
    for (size_t i = 0; i < RAMIE_COUNT_OF(keyboard); i++) {
        if (!commands.running)
            sigaction(keyboard[i], NULL, &commands.found[i]);
        if (defaults)
            sigaction(keyboard[i], &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
        if (defaults && commands.found[i].sa_handler != SIG_IGN)
            sigaddset(defaults, keyboard[i]);
    }
    commands.running++;
    commands.ignored |= defaults != NULL;
    pthread_mutex_unlock(&commands.lock);
}

static void end_command(const int *)
{
    pthread_mutex_lock(&commands.lock);
    if (!--commands.running && commands.ignored) {
        for (size_t i = 0; i < RAMIE_COUNT_OF(keyboard); i++)
            sigaction(keyboard[i], &commands.found[i], NULL);
        commands.ignored = false;
    }
    pthread_mutex_unlock(&commands.lock);
}

static int run_parked(const char *command, const sigset_t *defaults)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, defaults);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
    pid_t child;
    int error = posix_spawn(&child, "/bin/sh", NULL, &attributes,
                            (char *[]){"sh", "-c", (char *)command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    if (error) {
        errno = error;
        return W_EXITCODE(127, 0);
    }
    int status;
    if (waitpid(child, &status, 0) == child)
        return status;
    /* As libc does when its thread is cancelled. */
    if (errno == ECANCELED) {
        kill(child, SIGKILL);
        ramie_shield_begin();
        waitpid(child, NULL, 0);
        ramie_shield_end();
    }
    return -1;
}

RAMIE_INTERPOSED int system(const char *command)
{
    bool parks = command && ramie_auto_parks();
    sigset_t defaults;
    sigemptyset(&defaults);
    begin_command(parks ? &defaults : NULL);
    __attribute__((cleanup(end_command))) int status = -1;
    status =
        parks ? run_parked(command, &defaults) : ramie_auto_unpinned(RAMIE_NEXT(system)(command));
    return status;
}
