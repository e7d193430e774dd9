/* The threads that run workers. Whoever starts or stops the runtime manages those of the pinned
 * workers, and the watchdog those of the spares. */
#pragma once

#include "sched/worker.h"

typedef struct ramie_carrier {
    pthread_t thread;
    _Atomic pid_t id;           /* the kernel's; zero until the thread has started */
    _Atomic(ramie_pace *) pace; /* the thread's, from then on */

    /* The watchdog's notes. */
    ramie_time sampled_at, cpu_time;
    bool blocked;
    ramie_time needed_at;
    uint32_t calls, collisions, idlings;
} ramie_carrier;

/* Notes the caller's signal mask, which every carrier gets. */
void ramie_carriers_prepare(void);

/* Gives that mask to the calling thread, which is Ramie's and is about to run the host's code. */
void ramie_thread_take_hosts_signals(void);

/* Gives the worker a role, and a thread if it has none. */
int ramie_carrier_assign(ramie_worker *worker, ramie_role role);

/* Ends the worker's thread, if it has one, once it has finished its job. */
void ramie_carrier_retire(ramie_worker *worker);
