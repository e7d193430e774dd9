/* Starting and stopping the workers. Both are optional: first use starts them with defaults. */
#ifndef RAMIE_RUNTIME_H
#define RAMIE_RUNTIME_H

#include <ramie/time.h>

RAMIE_BEGIN_DECLS

#define RAMIE_MAX_WORKERS 1024
#define RAMIE_MAX_SPARES 1024
#define RAMIE_MIN_STACK_SIZE ((size_t)16 << 10)
#define RAMIE_MAX_STACK_SIZE ((size_t)1 << 30)

/* A zero field means its default. */
typedef struct ramie_config {
    /* Default: the environment's RAMIE_WORKERS, else the smaller of the allowed CPUs and the
     * cgroup's CPU quota. */
    unsigned workers;
    /* Most threads that stand in for workers stuck in one fiber. Default: 256. */
    unsigned max_spares;
    /* Of each fiber, rounded up to a power of two. Default: 256 KiB. */
    size_t stack_size;
    /* CPUs to use, such as "0-3,8", out of those the process is allowed. Default: all of them. */
    const char *cpus;
    /* Let the kernel move workers among those CPUs. */
    bool no_pinning;
    /* Start no spare threads: a fiber that never waits then keeps its worker to itself. */
    bool no_spares;
} ramie_config;

/* Starts the workers; `config` may be NULL. Returns -EALREADY if they are running, -EINVAL for a
 * setting out of range, or the error of the thread, descriptor or memory that it could not get. */
RAMIE_API int ramie_start(const ramie_config *config);

/* Waits until every fiber and task has ended, and every plain thread's wait on a descriptor, then
 * ends Ramie's threads and closes its descriptors. It may be started again. Returns 0, also if it
 * was not running; -ETIMEDOUT, with everything still running; or -EDEADLK on a fiber or in an
 * offloaded call. */
RAMIE_API int ramie_stop(ramie_time deadline);

/* Fills in the settings in force, starting the runtime if need be. `cpus` lasts until it stops. */
RAMIE_API int ramie_settings(ramie_config *settings);

/* The index of the worker that runs the caller, or -1 on a plain thread. Spares follow the
 * workers, so it is below workers + max_spares. It may differ after any wait. */
RAMIE_API int ramie_worker_index(void);

RAMIE_END_DECLS

#endif
