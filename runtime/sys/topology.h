/* The machine's CPUs and caches, through hwloc, and where each worker belongs among them. */
#pragma once

#include "sys/base.h"

#include <pthread.h>
#include <sched.h>

/* Loads the CPUs that the process is allowed, or those of them in the list `cpus`. Returns how many
 * there are, -EINVAL for a list that is malformed or leaves none, or another error. */
int ramie_topology_load(const char *cpus);
void ramie_topology_unload(void);

/* These four need it loaded. */

/* The chosen CPUs, as a list such as "0-3,8". */
const char *ramie_topology_cpus(void);

/* Binds the calling thread as worker `index` of `workers`: to one CPU if there are just as many,
 * else to all that share a cache with it, so that small processes do not crowd onto CPU 0. A
 * refusal leaves the thread where it is. */
void ramie_topology_pin(unsigned index, unsigned workers);

/* Binds the calling thread to all of the chosen CPUs. */
void ramie_topology_unpin(void);

/* Larger for two workers that share more: a core, a cache, a node, a package. */
int ramie_topology_nearness(unsigned first, unsigned second);

/* The process's CPU mask before any pinning, and its size; NULL if Ramie has pinned nothing. Give
 * it to every thread and child that is started from a worker. */
RAMIE_SHARED const cpu_set_t *ramie_original_cpus(size_t *size);

/* pthread_create() with that mask, a name of up to 15 bytes or NULL, and every signal blocked.
 * Returns 0 or a negative errno value. */
RAMIE_SHARED int ramie_thread_start(pthread_t *thread, const char *name, void *(*fn)(void *),
                                    void *arg);
