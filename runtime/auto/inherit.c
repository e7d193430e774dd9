/* The starter wears the original mask for the length of the call. That covers calls which take no
 * attributes, and lets a mask in the caller's own attributes win. libramie itself sees to fork().
 */
#include "auto/inherit.h"

#include "sys/topology.h"

#include <spawn.h>
#include <stdio.h>
#include <threads.h>
#include <unistd.h>

void ramie_auto_unpin(ramie_auto_pinning *pinning)
{
    int saved_errno = errno;
    size_t size;
    const cpu_set_t *original = ramie_this_thread()->worker ? ramie_original_cpus(&size) : NULL;
    pinning->lifted = original && !sched_getaffinity(0, sizeof pinning->cpus, pinning->cpus) &&
                      !sched_setaffinity(0, size, original);
    errno = saved_errno;
}

void ramie_auto_repin(const ramie_auto_pinning *pinning)
{
    int saved_errno = errno;
    if (pinning->lifted)
        sched_setaffinity(0, sizeof pinning->cpus, pinning->cpus);
    errno = saved_errno;
}

RAMIE_INTERPOSED int pthread_create(pthread_t *newthread, const pthread_attr_t *attr,
                                    void *(*start_routine)(void *), void *arg)
{
    return ramie_auto_unpinned(RAMIE_NEXT(pthread_create)(newthread, attr, start_routine, arg));
}

RAMIE_INTERPOSED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    return ramie_auto_unpinned(RAMIE_NEXT(thrd_create)(thr, func, arg));
}

#define SPAWN(name)                                                                                \
    RAMIE_INTERPOSED int name(                                                                     \
        pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,              \
        const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])                    \
    {                                                                                              \
        return ramie_auto_unpinned(RAMIE_NEXT(name)(pid, path, file_actions, attrp, argv, envp));  \
    }

SPAWN(posix_spawn)
SPAWN(posix_spawnp)

RAMIE_INTERPOSED FILE *popen(const char *command, const char *modes)
{
    return ramie_auto_unpinned(RAMIE_NEXT(popen)(command, modes));
}

/* The child of a real vfork() would take itself for the fiber, and park. POSIX lets it be a fork().
 * Off a fiber this has to be a tail call: the child would overwrite a frame left here. */
static __attribute__((noinline)) pid_t (*forker(void))(void)
{
    const ramie_thread *thread = ramie_this_thread();
    /* NOLINTNEXTLINE(bugprone-unsafe-functions): it is the caller's choice */
    return thread->worker || ramie_in_fiber() ? fork : RAMIE_NEXT(vfork);
}

RAMIE_INTERPOSED pid_t vfork(void)
{
    [[clang::musttail]] return forker()();
}
