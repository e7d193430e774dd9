/* A mutex whose word is its holder, after the third mutex of Drepper's "Futexes Are Tricky".
 *
 *   0 -> holder                     anyone, even past those who wait
 *   holder -> holder|CONTENDED      a waiter, under the guard, as it queues
 *   holder -> 0                     the holder
 *   holder|CONTENDED -> 0           the holder, under the guard; it wakes the first waiter to try
 *   holder|CONTENDED -> next holder the same, if that waiter is owed the mutex
 *
 * Invariant: if anyone is queued, CONTENDED is set, or a waiter has been woken that will set it
 * before it leaves. Until that one runs, the rest lock and unlock at full speed. Handing over at
 * each unlock would make a convoy of switches, so only two kinds of waiter are owed the mutex: one
 * that has been overtaken too often, and a case of select, which might never come back to try.
 *
 * The next holder may free the mutex, so an unlock touches it after letting go only while a waiter
 * that it has claimed is still inside. */
#include "sync/batching_lock.h"
#include "sync/claims.h"

#include <ramie/lock.h>

typedef struct RAMIE_OVERLAY mutex_state {
    _Atomic uintptr_t word;
    ramie_spinlock guard;      /* protects `waiters` */
    _Atomic uint32_t hopeless; /* advice: this many more waiters should park without spinning */
    ramie_case_queue waiters;  /* a case's `data` is its holder if it is owed the mutex */
} mutex_state;

static_assert(sizeof(mutex_state) == sizeof(ramie_mutex), "it overlays the public struct");

enum {
    CONTENDED = 1,
    ANYONE = 2, /* as a holder; the others are addresses of a ramie_fiber */
};

/* How a wait ends, beside 0 for a mutex that was handed over. */
enum {
    TRY_AGAIN = 1,
    TRY_AGAIN_FOR_ALL = 2, /* others are queued, and rely on this one to set CONTENDED */
};

enum {
    MAX_OVERTAKES = 2,
    /* A waiter looks this often before it parks, and leaves the word's cache line to the holder for
     * this many pauses before each look. */
    LOOKS = 3,
    PAUSES = 64,
    /* After looking in vain, as when holders wait, only one waiter in this many looks. */
    HOPELESS = 512,
};

/* `holder` may include CONTENDED. */
RAMIE_INLINE bool seize(mutex_state *mutex, uintptr_t holder)
{
    uintptr_t unheld = 0;
    /* Acquire: pairs with each store that lets go. */
    return ramie_cas(&mutex->word, &unheld, holder, acquire);
}

static uintptr_t holder_of(mutex_state *mutex)
{
    return ramie_load(&mutex->word, relaxed) & ~(uintptr_t)CONTENDED;
}

/* Under the guard: sets CONTENDED, or returns false if the mutex is free. */
static bool contend(mutex_state *mutex)
{
    uintptr_t word = ramie_load(&mutex->word, relaxed);
    /* Relaxed: an unlock that sees the bit takes the guard. */
    while (word && !(word & CONTENDED) &&
           !ramie_cas(&mutex->word, &word, word | CONTENDED, relaxed))
        ;
    return word;
}

static int attempt(ramie_case *c)
{
    return seize(c->object, ANYONE) ? 0 : RAMIE_PENDING;
}

static int arm(ramie_case *c)
{
    mutex_state *mutex = c->object;
    ramie_spin_lock(&mutex->guard);
    bool held = contend(mutex);
    if (held)
        ramie_case_queue_push(&mutex->waiters, c);
    ramie_spin_unlock(&mutex->guard);
    return held ? 0 : RAMIE_PENDING;
}

static void disarm(ramie_case *c)
{
    mutex_state *mutex = c->object;
    ramie_spin_lock(&mutex->guard);
    ramie_case_queue_remove(&mutex->waiters, c);
    ramie_spin_unlock(&mutex->guard);
}

static const ramie_case_kind locking = {
    .name = "mutex", .attempt = attempt, .arm = arm, .disarm = disarm};

ramie_case ramie_case_lock(ramie_mutex *mutex)
{
    return (ramie_case){.kind = &locking, .object = mutex, .data = (void *)ANYONE};
}

/* Worth it only if the holder may be running, and nobody has found it slow already. */
static bool seize_soon(mutex_state *mutex, uintptr_t holder)
{
    if (ramie_load(&ramie_crew.workers, relaxed) == 1)
        return false;
    uint32_t hopeless = ramie_load(&mutex->hopeless, relaxed);
    for (int look = 0; !hopeless && look < LOOKS; look++) {
        if (ramie_load(&mutex->word, relaxed) & CONTENDED)
            return false;
        ramie_stay_away(PAUSES);
        if (seize(mutex, holder)) {
            ramie_note_collision();
            return true;
        }
    }
    ramie_store(&mutex->hopeless, hopeless ? hopeless - 1 : HOPELESS, relaxed);
    return false;
}

static __attribute__((noinline)) int lock_contended(mutex_state *mutex, ramie_fiber *self,
                                                    ramie_time deadline, unsigned flags)
{
    if (holder_of(mutex) == (uintptr_t)self)
        return -EDEADLK;
    ramie_case c = {.kind = &locking, .object = mutex};
    uintptr_t holder = (uintptr_t)self;
    for (int wakes = 0; !seize(mutex, holder) && !seize_soon(mutex, holder);) {
        if (wakes >= MAX_OVERTAKES)
            c.data = self;
        ramie_spin_lock(&mutex->guard);
        if (!contend(mutex)) {
            ramie_spin_unlock(&mutex->guard);
            continue;
        }
        ramie_wait_open(self, &c, flags);
        ramie_case_queue_push(&mutex->waiters, &c);
        if (wakes)
            mutex->waiters.first = &c;
        ramie_spin_unlock(&mutex->guard);
        int result = ramie_wait_park(self, &c, deadline);
        if (result <= 0)
            return result;
        holder = (uintptr_t)self | (result == TRY_AGAIN_FOR_ALL ? CONTENDED : 0);
        wakes++;
    }
    return 0;
}

static __attribute__((noinline)) void lock_or_die(mutex_state *mutex)
{
    ramie_lock_enter();
    ramie_fiber *self = ramie_self();
    if (lock_contended(mutex, self, RAMIE_FOREVER, 0))
        ramie_panic("ramie_mutex_lock: the caller holds the mutex already");
}

void ramie_mutex_lock(ramie_mutex *mutex)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_fiber *self = thread->fiber;
    if (ramie_unlikely(!self || thread->host || !seize((mutex_state *)mutex, (uintptr_t)self)))
        lock_or_die((mutex_state *)mutex);
    else
        ramie_note_call(thread);
}

bool ramie_mutex_try_lock(ramie_mutex *mutex)
{
    ramie_fiber *self = ramie_self();
    return seize((mutex_state *)mutex, ramie_fiber_is_stackless(self) ? ANYONE : (uintptr_t)self);
}

int ramie_mutex_lock_until(ramie_mutex *mutex, ramie_time deadline)
{
    ramie_fiber *self = ramie_self();
    if (ramie_wait_enter(self, deadline))
        return -ECANCELED;
    if (ramie_mutex_try_lock(mutex))
        return 0;
    if (deadline <= RAMIE_NOWAIT)
        return -ETIMEDOUT;
    return lock_contended((mutex_state *)mutex, self, deadline, RAMIE_WAIT_CANCELLABLE);
}

/* Fails unless the word is just `holder`. */
RAMIE_INLINE bool let_go(mutex_state *mutex, uintptr_t holder)
{
    /* Release: pairs with seize(). */
    return ramie_cas(&mutex->word, &holder, 0, release);
}

/* Lets go in favour of the first waiter. If all have given up, it only clears CONTENDED. */
static bool pass_on(mutex_state *mutex, uintptr_t holder)
{
    ramie_spin_lock(&mutex->guard);
    ramie_case *c = ramie_case_queue_claim(&mutex->waiters);
    bool more = mutex->waiters.first;
    uintptr_t word = !c ? holder : c->data ? (uintptr_t)c->data | (more ? CONTENDED : 0) : 0;
    /* Release: pairs with seize(). A waiter that is handed the mutex is ordered by its wake. */
    ramie_store(&mutex->word, word, release);
    ramie_spin_unlock(&mutex->guard);
    if (c)
        ramie_case_complete(c, word ? 0 : more ? TRY_AGAIN_FOR_ALL : TRY_AGAIN);
    return c;
}

static __attribute__((noinline)) void unlock_contended(mutex_state *mutex)
{
    uintptr_t holder = holder_of(mutex);
    if (!holder)
        ramie_panic("ramie_mutex_unlock: the mutex is not locked");
    if (holder != ANYONE && holder != (uintptr_t)ramie_self())
        ramie_panic("ramie_mutex_unlock: another fiber or thread holds the mutex");
    while (!((ramie_load(&mutex->word, relaxed) & CONTENDED) ? pass_on(mutex, holder)
                                                             : let_go(mutex, holder)))
        ;
}

void ramie_mutex_unlock(ramie_mutex *mutex)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    if (ramie_unlikely(!self || !let_go((mutex_state *)mutex, (uintptr_t)self)))
        unlock_contended((mutex_state *)mutex);
}
