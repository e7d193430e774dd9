/* Running fibers on a thread whose event loop belongs to the host program.
 *
 * Ramie still switches the fibers and keeps their deadlines. The host watches descriptors, sets one
 * alarm, and decides when each ready fiber runs. docs/hosts.md is the guide. */
#ifndef RAMIE_SCHEDULER_H
#define RAMIE_SCHEDULER_H

#include <ramie/fiber.h>

#include <sys/types.h>

RAMIE_BEGIN_DECLS

/* A descriptor for the host to watch. There is at most one for each descriptor, however many fibers
 * wait on it. Its address is stable until it is withdrawn. */
typedef struct ramie_host_wait {
    int fd;
    int events; /* POLLIN, POLLOUT, POLLPRI, POLLRDHUP */
    pid_t pid;  /* for process_wait: the child, of which `fd` is a pidfd */
    void *data; /* the host's */
} ramie_host_wait;

/* Each hook gets the `host` given at installation. All but `unblock` run on the host's thread,
 * often on a fiber's stack. Unless it says otherwise, a hook returns at once, and calls none of the
 * functions below but ramie_run_queue_push(). */
typedef struct ramie_scheduler {
    /* Watch the descriptor, level-triggered, and call ramie_scheduler_ready() whenever it is ready.
     * Return 0, or a negative errno value that becomes the result of the wait. */
    int (*io_wait)(void *host, ramie_host_wait *wait);

    /* The same for the end of a child, which it must not reap. NULL: io_wait watches the pidfd. */
    int (*process_wait)(void *host, ramie_host_wait *wait);

    /* Stop watching. It follows each of those two that returned 0, perhaps from inside
     * ramie_scheduler_ready(). If another thread closed the descriptor, it comes after that. */
    void (*withdraw)(void *host, ramie_host_wait *wait);

    /* Call ramie_scheduler_alarm() at `deadline`, instead of at any time asked for before. */
    void (*sleep)(void *host, ramie_time deadline);

    /* `fiber` is about to park, whatever it waits for, and one unblock will follow. If it is NULL,
     * the thread itself waits, outside any fiber: run the loop until it has handled something. */
    void (*block)(void *host, ramie_fiber *fiber);

    /* On any thread: `fiber` is new, has yielded or has been woken. Have the loop pass it to
     * ramie_scheduler_resume(), once. If it is NULL, only wake the loop. */
    void (*unblock)(void *host, ramie_fiber *fiber);

    /* Run the loop until ramie_scheduler_pending() is 0, then release what the hooks use. NULL:
     * Ramie calls `block` with NULL until then. */
    void (*close)(void *host);

    /* Optional: what ramie_now() returns on this thread. It is positive and never goes back. Unless
     * the scheduler is isolated, deadlines reach other threads, so it must follow CLOCK_MONOTONIC.
     */
    ramie_time (*now)(void *host);

    /* Optional: the source of select's choice among ready cases. */
    uint64_t (*random)(void *host);

    /* Of the fibers spawned here. Zero means 256 KiB. */
    size_t stack_size;

    /* The thread shares nothing with any other. Tasks and offloaded calls then run on it too, and a
     * fiber yields at every spawn, lock and call that could wait. */
    bool isolated;
} ramie_scheduler;

/* Installs a copy of the hooks for the calling plain thread. From now on the fibers that it and
 * they spawn run here. Starts no thread. Returns -EINVAL if a hook that is needed is NULL or the
 * stack size is out of range, -EBUSY on a fiber or a worker, -EALREADY or -ENOMEM. */
RAMIE_API int ramie_scheduler_install(const ramie_scheduler *hooks, void *host);

/* Calls the `close` hook and removes the scheduler; the thread must do so before it ends. Returns
 * -EINVAL if it has none, -EDEADLK on a fiber or inside a hook, or -EBUSY, with the scheduler still
 * installed, if the hook left something pending. */
RAMIE_API int ramie_scheduler_close(void);

/* The loop calls the next three on its thread, outside any fiber. */

/* Runs a fiber that `unblock` gave, until it parks, yields or ends. */
RAMIE_API void ramie_scheduler_resume(ramie_fiber *fiber);

/* The descriptor is ready for `events`, as poll() would report them, or has failed with a negative
 * errno value. */
RAMIE_API void ramie_scheduler_ready(ramie_host_wait *wait, int events);

/* Ends the waits whose deadline has passed. If it comes early, `sleep` is called again. */
RAMIE_API void ramie_scheduler_alarm(void);

/* How many of this thread's fibers have yet to end. At 0, no thread is inside `unblock`. */
RAMIE_API size_t ramie_scheduler_pending(void);

/* A queue for `unblock` to use, which takes no lock and no memory. A zeroed one is empty. */
typedef struct ramie_run_queue {
    void *newest; /* private */
} ramie_run_queue;

/* Any thread may push. */
RAMIE_API void ramie_run_queue_push(ramie_run_queue *queue, ramie_fiber *fiber);

/* Resumes the fibers that are queued now, oldest first, and returns their number. Those pushed
 * meanwhile stay for the next call, so that the loop gets its turn. */
RAMIE_API size_t ramie_run_queue_run(ramie_run_queue *queue);

RAMIE_END_DECLS

#endif
