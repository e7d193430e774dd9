/* The keeper ends a space's terms on time, and frees those that are finished.
 *
 * It is a job that has a wheel to itself. Others leave it news on a lock-free stack, and start it
 * only for a deadline before its alarm, or now and then to free terms. Between runs it does not
 * hold the runtime, so terms never keep ramie_stop() waiting. */
#pragma once

#include "sched/job.h"
#include "sched/timer.h"

struct ramie_term;

typedef struct ramie_keeper {
    alignas(RAMIE_CACHE_LINE) _Atomic(struct ramie_term *) news;
    _Atomic ramie_time due; /* it will run by then */
    _Atomic uint32_t
        calls; /* to run, that it has not answered; whoever makes the first queues it */
    _Atomic uint32_t finished; /* terms so far */
    _Atomic(ramie_wheel *) wheel;
    ramie_job job;

    /* Only the job, the alarm and ramie_keeper_dismiss() take this lock, which guards the rest. */
    ramie_spinlock lock;
    bool timing, dismissed;
    ramie_time alarm_at;
    ramie_waiter alarm;
    ramie_timer timer;
} ramie_keeper;

void ramie_keeper_init(ramie_keeper *keeper);

/* Comes before each term is made. Returns 0, -ENOMEM or an error of ramie_start(). */
int ramie_keeper_prepare(ramie_keeper *keeper);

/* A term has a first or an earlier deadline. */
void ramie_keeper_watch(ramie_keeper *keeper, struct ramie_term *term, ramie_time deadline);

/* A term is finished. */
void ramie_keeper_forget(ramie_keeper *keeper, struct ramie_term *term);

/* Stops the alarm for good, so that the keeper lets go of the engine. */
void ramie_keeper_dismiss(ramie_keeper *keeper);

/* For a keeper that nobody can reach. It frees the terms that the table has let go. */
void ramie_keeper_clear(ramie_keeper *keeper);
