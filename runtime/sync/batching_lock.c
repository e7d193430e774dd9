#include "sync/batching_lock.h"

#include "sys/spinlock.h"
#include "sys/thread.h"

enum {
    MIN_PAUSES = 8,
    MAX_PAUSES = 512,
    /* A core that uses the lock less often than this would gain more from company. */
    PAUSES_PER_USE = 2,
};

void ramie_batching_acquire_contended(ramie_batching_lock *lock)
{
    unsigned patience = ramie_load(&lock->patience, relaxed);
    unsigned pauses = MIN_PAUSES << patience;
    uint32_t before = ramie_load(&lock->uses, relaxed);
    ramie_note_collision();
    ramie_stay_away(pauses);
    for (unsigned turns = 0; !ramie_batching_try(lock);)
        ramie_backoff(&turns);
    bool paid = ramie_load(&lock->uses, relaxed) - before >= pauses / PAUSES_PER_USE;
    if (paid ? pauses < MAX_PAUSES : patience > 0)
        ramie_store(&lock->patience, paid ? patience + 1 : patience - 1, relaxed);
}
