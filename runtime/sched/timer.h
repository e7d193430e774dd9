/* Deadlines. A timer does one thing: it claims a waiter as EXPIRED and wakes it. */
#pragma once

#include "sched/waiter.h"
#include "sched/wheel.h"
#include "sys/spinlock.h"

/* Each worker has one, and plain threads share another. Anyone may fire or stop its timers. */
typedef struct ramie_timers {
    ramie_spinlock lock;
    _Atomic ramie_time earliest; /* no timer is due before it; written under the lock */
    ramie_wheel wheel;
} ramie_timers;

typedef struct ramie_timer {
    ramie_wheel_entry entry;
    ramie_waiter *waiter;
    ramie_timers *timers;
} ramie_timer;

/* Times the open wait of `waiter`. On a plain thread with no host this starts the runtime, and
 * returns the error if it cannot. A timer does not keep ramie_stop() waiting; one left over fires
 * after the next start. */
int ramie_timer_start(ramie_timer *timer, ramie_waiter *waiter, ramie_time deadline);

/* Follows each successful start, fired or not, before the waiter opens another wait. The target's
 * `wake` may call it. */
void ramie_timer_stop(ramie_timer *timer);

/* Fires those that are due. */
void ramie_timers_fire(ramie_timers *timers, ramie_time now);

/* The same for every worker's and the plain threads'. Returns when the next is due, of those
 * that no running worker sees to. */
ramie_time ramie_timers_fire_all(ramie_time now);

/* Timers for a host's scheduler to fire, or NULL when memory runs out. They are never freed, since
 * a timer may outlast the host; the workers then fire it if `adopt` is set, and else nobody. */
ramie_timers *ramie_timers_lend(void);
void ramie_timers_take_back(ramie_timers *timers, bool adopt);

/* Make the plain threads' timers unless they exist, and forget them in the child of a fork. */
int ramie_timers_prepare(void);
void ramie_timers_after_fork(void);
