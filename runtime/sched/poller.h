/* What the scheduler asks of the reactor, which defines these functions. */
#pragma once

#include "sys/base.h"

#include <ramie/time.h>

/* Open the descriptors; start and end the reactor thread; close the descriptors. */
int ramie_poller_open(void);
int ramie_poller_start(void);
void ramie_poller_stop(void);
void ramie_poller_close(void);

/* Closes the child's copies of the descriptors, and forgets every wait. */
void ramie_poller_after_fork(void);

/* Wakes the waiters of ready descriptors and of due timers, without blocking. */
void ramie_poller_poll(void);

/* The same, but it first blocks until there is an event or an interrupt, then calls `awake`. One
 * thread calls it at a time. */
void ramie_poller_block(void (*awake)(void *), void *arg);

/* Ends the block that is under way, or the next one. Harmless while the runtime is stopped. */
void ramie_poller_interrupt(void);

/* Sees to it that a poll at `deadline` or later fires the timers, and that a block ends by then. */
void ramie_poller_alarm(ramie_time deadline);

/* A worker has woken: the watchdog must tick. */
void ramie_poller_watch(void);
