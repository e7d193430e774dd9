#include "sys/spinlock.h"

#include "sys/syscall.h"
#include "sys/thread.h"

#include <time.h>

enum {
    SPINNING_TURNS = 8,
    YIELDING_TURNS = 24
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
        /* A yield does nothing for a holder of lower priority, or one that is stopped. */
        (void)ramie_syscall(nanosleep, &(struct timespec){.tv_nsec = 50000}, NULL);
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
