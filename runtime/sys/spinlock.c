#include "sys/spinlock.h"

#include "sys/syscall.h"
#include "sys/thread.h"

#include <time.h>

enum {
    SPINNING_TURNS = 8,
    YIELDING_TURNS = 24,
    FIRST_NAP_NS = 50000,
    MOST_DOUBLINGS = 7
};

void ramie_backoff(unsigned *turns)
{
    unsigned turn = (*turns)++;
    if (turn < SPINNING_TURNS) {
        for (unsigned spins = 1U << turn; spins; spins--)
            ramie_relax();
    } else if (turn < YIELDING_TURNS) {
        (void)ramie_syscall(sched_yield, 0);
    } else {
        /* A yield does nothing for a holder of lower priority, or one that is stopped. Naps grow,
         * or a crowd of waiters would take the CPU from the holder just by waking. */
        unsigned naps = turn - YIELDING_TURNS;
        struct timespec nap = {.tv_nsec = (long)FIRST_NAP_NS
                                          << (naps < MOST_DOUBLINGS ? naps : MOST_DOUBLINGS)};
        (void)ramie_syscall(nanosleep, &nap, NULL);
    }
}

void ramie_spin_lock_contended(ramie_spinlock *lock)
{
    unsigned turns = 0;
    ramie_note_collision();
    do
        ramie_backoff(&turns);
    while (ramie_load(&lock->held, relaxed) || !ramie_spin_trylock(lock));
}
