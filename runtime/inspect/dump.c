/* The dump's text: cycles first, then the fibers in groups with one backtrace each, largest first.
 */
#include "inspect/census.h"
#include "sys/clock.h"
#include "sys/syscall.h"
#include "sys/topology.h"

#include <ramie/inspect.h>

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>

static const char *title_of(const ramie_sighting *sighting)
{
    return sighting->title ? sighting->title : "?";
}

static void print_sighting(FILE *out, const ramie_sighting *sighting, ramie_time now)
{
    static const char *const states[] = {[RAMIE_STATE_RUNNING] = "is running",
                                         [RAMIE_STATE_READY] = "is ready to run",
                                         [RAMIE_STATE_UNSTARTED] = "has not started"};
    if (sighting->state == RAMIE_STATE_WAITING)
        fprintf(out, "%s has waited %.3f s: %s\n", title_of(sighting),
                (double)(now - sighting->since) / RAMIE_SECOND,
                sighting->awaited ? sighting->awaited : "?");
    else
        fprintf(out, "%s %s\n", title_of(sighting), states[sighting->state]);
}

static const ramie_sighting *blocker_of(const ramie_census *census, const ramie_sighting *sighting)
{
    return sighting->blocker ? ramie_census_find(census, sighting->blocker) : NULL;
}

/* The sightings were made one after another, so they are a cycle only if all of them still hold. */
static void print_cycle(FILE *out, const ramie_census *census, const ramie_sighting *first,
                        ramie_time now)
{
    const ramie_sighting *each = first;
    do {
        if (!ramie_sighting_holds(each))
            return;
    } while ((each = blocker_of(census, each)) != first);
    fputs("\nA cycle, in which each waits for the next:\n", out);
    do {
        fputs("  ", out);
        print_sighting(out, each, now);
    } while ((each = blocker_of(census, each)) != first);
}

/* Each has at most one blocker, so a walk that meets its own mark has found a cycle. */
static int print_cycles(FILE *out, const ramie_census *census, ramie_time now)
{
    size_t *marks = calloc(census->count + 1, sizeof *marks);
    if (!marks)
        return -ENOMEM;
    for (size_t walk = 1; walk <= census->count; walk++) {
        const ramie_sighting *each = &census->all[walk - 1];
        for (; each && !marks[each - census->all]; each = blocker_of(census, each))
            marks[each - census->all] = walk;
        if (each && marks[each - census->all] == walk)
            print_cycle(out, census, each, now);
    }
    free(marks);
    return 0;
}

static int compare(uint64_t first, uint64_t second)
{
    return (first > second) - (first < second);
}

static int by_stack(const ramie_sighting *a, const ramie_sighting *b)
{
    if (a->state != b->state || a->depth != b->depth)
        return a->state != b->state ? compare(a->state, b->state) : compare(a->depth, b->depth);
    return a->depth ? memcmp(a->frames, b->frames, a->depth * sizeof *a->frames) : 0;
}

static int by_stack_then_age(const void *first, const void *second)
{
    const ramie_sighting *a = first, *b = second;
    int order = by_stack(a, b);
    return order ? order : compare((uint64_t)a->since, (uint64_t)b->since);
}

typedef struct group {
    const ramie_sighting *first;
    size_t count;
} group;

static int by_state_then_size(const void *first, const void *second)
{
    const group *a = first, *b = second;
    int order = compare(a->first->state, b->first->state);
    return order ? order : compare(b->count, a->count);
}

static void print_group(FILE *out, group same, ramie_unwinder *unwinder, ramie_time now)
{
    fputc('\n', out);
    if (same.count > 1)
        fprintf(out, "%zu alike:\n", same.count);
    for (size_t i = 0; i < same.count; i++)
        print_sighting(out, &same.first[i], now);
    for (size_t i = 0; i < same.first->depth; i++) {
        fprintf(out, "    #%-2zu ", i);
        ramie_unwinder_print(unwinder, out, same.first->frames[i]);
        fputc('\n', out);
    }
}

/* Leaves the census in another order. */
static int print_groups(FILE *out, ramie_census *census, ramie_unwinder *unwinder, ramie_time now)
{
    if (!census->count)
        return 0;
    group *groups = calloc(census->count, sizeof *groups);
    if (!groups)
        return -ENOMEM;
    qsort(census->all, census->count, sizeof *census->all, by_stack_then_age);
    size_t count = 0;
    for (const ramie_sighting *each = census->all; each < census->all + census->count; each++) {
        if (!count || by_stack(groups[count - 1].first, each))
            groups[count++].first = each;
        groups[count - 1].count++;
    }
    qsort(groups, count, sizeof *groups, by_state_then_size);
    for (size_t i = 0; i < count; i++)
        print_group(out, groups[i], unwinder, now);
    free(groups);
    return 0;
}

static int print_dump(FILE *out)
{
    const char *problem;
    ramie_unwinder *unwinder = ramie_unwinder_new(&problem);
    ramie_census census;
    int error = ramie_census_take(&census, unwinder);
    ramie_time now = ramie_clock();
    if (!error) {
        fprintf(out, "ramie: %zu fibers and waiting threads in process %d\n", census.count,
                getpid());
        if (!unwinder)
            fprintf(out, "There are no backtraces: %s.\n", problem);
        error = print_cycles(out, &census, now);
    }
    if (!error)
        error = print_groups(out, &census, unwinder, now);
    ramie_census_free(&census);
    ramie_unwinder_free(unwinder);
    return error;
}

/* A stream of its own, since a stuck fiber may hold the lock of stderr. */
static int dump_to(int fd)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    int copy = (int)ramie_syscall(fcntl, fd, F_DUPFD_CLOEXEC, 0);
    if (copy < 0)
        return copy;
    FILE *out = fdopen(copy, "w");
    if (!out) {
        int error = -errno;
        (void)ramie_syscall(close, copy);
        return error;
    }
    pthread_mutex_lock(&one_at_a_time);
    int error = print_dump(out);
    if ((fflush(out) || ferror(out)) && !error)
        error = -EIO;
    pthread_mutex_unlock(&one_at_a_time);
    fclose(out);
    return error;
}

static void *dump_once(void *fd)
{
    return (void *)(intptr_t)dump_to((int)(intptr_t)fd);
}

/* On a thread of its own: libdw needs more stack than a fiber has, and the caller is dumped too. */
int ramie_dump(int fd)
{
    pthread_t thread;
    void *result;
    int error = ramie_thread_start(&thread, "ramie-dump", dump_once, (void *)(intptr_t)fd);
    if (error)
        return error;
    pthread_join(thread, &result);
    return (int)(intptr_t)result;
}

static sem_t signalled;

static void on_signal(int)
{
    int saved_errno = errno;
    sem_post(&signalled);
    errno = saved_errno;
}

[[noreturn]] static void *dump_on_each_signal(void *)
{
    for (;;) {
        int error = sem_wait(&signalled) ? 0 : dump_to(STDERR_FILENO);
        if (error)
            ramie_warn("the dump failed: %s", strerror(-error));
    }
}

int ramie_dump_on_signal(int signal)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pid_t served; /* the process that has the thread, which a fork does not copy */
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    if (signal == SIGURG || signal == SIGSEGV || signal == SIGKILL || signal == SIGSTOP ||
        sigaction(signal, NULL, NULL))
        return -EINVAL;
    int error = 0;
    pthread_mutex_lock(&lock);
    if (served != getpid()) {
        pthread_t thread;
        sem_init(&signalled, 0, 0);
        if (!(error = ramie_thread_start(&thread, "ramie-dump", dump_on_each_signal, NULL))) {
            pthread_detach(thread);
            served = getpid();
        }
    }
    pthread_mutex_unlock(&lock);
    return error ? error : sigaction(signal, &action, NULL) ? -errno : 0;
}
