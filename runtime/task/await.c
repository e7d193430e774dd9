/* Fibers and threads that wait for a future: alone, or as a case of select.
 *
 * The future is polled on the waiting side, with an alarm as its waker. A wake only hints to the
 * case that is filed with the alarm, so the wait starts over with another poll. */
#include "sched/wait.h"
#include "sys/pool.h"
#include "task/polling.h"
#include "task/waker.h"

typedef struct alarm_waker {
    ramie_relay relay;
    ramie_spinlock lock; /* protects `filed` */
    ramie_case *filed;
    bool lent; /* the filed case holds a reference, and is not disarmed if it wins */
} alarm_waker;

static void hint(alarm_waker *self, ramie_case *c)
{
    ramie_case_complete(c, RAMIE_PENDING);
    if (self->lent)
        ramie_waker_release(&self->relay.waker);
}

static void ring(ramie_relay *relay)
{
    alarm_waker *self = (alarm_waker *)relay;
    ramie_spin_lock(&self->lock);
    ramie_case *c = self->filed;
    bool claimed = c && ramie_waiter_claim(c->waiter, RAMIE_CLAIMED);
    self->filed = NULL;
    ramie_spin_unlock(&self->lock);
    if (claimed)
        hint(self, c);
}

static void destroy(ramie_relay *relay)
{
    ramie_pool_free(relay, sizeof(alarm_waker));
}

static alarm_waker *alarm_new(void)
{
    static const struct ramie_relay_kind kind = {.wake = ring, .destroy = destroy};
    alarm_waker *self = ramie_pool_alloc(sizeof *self);
    if (self)
        *self = (alarm_waker){.relay = {.waker.word = RAMIE_WAKER_REFERENCE, .kind = &kind}};
    return self;
}

static bool has_rung(alarm_waker *self)
{
    /* Relaxed: under the lock, which a wake takes after it has set the bit, or else a hint. */
    return ramie_load(&self->relay.waker.word, relaxed) & RAMIE_WAKER_WOKEN;
}

/* Files the case unless the alarm has rung. */
static bool file(alarm_waker *self, ramie_case *c)
{
    ramie_spin_lock(&self->lock);
    bool silent = !has_rung(self);
    self->filed = silent ? c : NULL;
    ramie_spin_unlock(&self->lock);
    return silent;
}

static void unfile(alarm_waker *self)
{
    ramie_spin_lock(&self->lock);
    self->filed = NULL;
    ramie_spin_unlock(&self->lock);
}

/* ---- Alone ---- */

static int attempt_alarm(ramie_case *c)
{
    return has_rung(c->object) ? 0 : RAMIE_PENDING;
}

static int arm_alarm(ramie_case *c)
{
    return file(c->object, c) ? 0 : RAMIE_PENDING;
}

static void disarm_alarm(ramie_case *c)
{
    unfile(c->object);
}

static const ramie_case_kind alarm_kind = {
    .name = "future", .attempt = attempt_alarm, .arm = arm_alarm, .disarm = disarm_alarm};

/* Returns 0 once the future has ended, or why the wait for it did. */
static int drive(ramie_future *future, alarm_waker *self, ramie_time deadline)
{
    ramie_case rung = {.kind = &alarm_kind, .object = self};
    while (ramie_poll_here(future, &self->relay.waker, deadline > RAMIE_NOWAIT) == RAMIE_PENDING) {
        /* It woke itself, and may do so for ever. */
        if (has_rung(self)) {
            if (deadline != RAMIE_FOREVER && deadline <= ramie_now())
                return -ETIMEDOUT;
            ramie_yield();
        }
        int status = ramie_wait_case(&rung, deadline, RAMIE_WAIT_CANCELLABLE);
        if (status < 0)
            return status;
        ramie_waker_rearm(&self->relay.waker);
    }
    return 0;
}

int ramie_await(ramie_future *future, ramie_time deadline)
{
    if (!future)
        return -EINVAL;
    int status = ramie_wait_enter(ramie_self(), deadline);
    if (status == 0) {
        alarm_waker *self = alarm_new();
        status = self ? drive(future, self, deadline) : -ENOMEM;
        ramie_waker_release((ramie_waker *)self);
    }
    if (status == 0)
        return future->result;
    int result = ramie_future_drop(future);
    return result == -ECANCELED ? status : result;
}

/* ---- In select. An armed case keeps its alarm in a link. ---- */

static alarm_waker *alarm_of(const ramie_case *c)
{
    return (alarm_waker *)(void *)c->next;
}

static int attempt(ramie_case *c)
{
    /* Always woken, so a wake does nothing. Arming polls again. */
    static ramie_relay deaf = {.waker.word = RAMIE_WAKER_WOKEN};
    return ramie_poll_here(c->object, &deaf.waker, true);
}

static int arm(ramie_case *c)
{
    alarm_waker *self = alarm_new();
    if (!self)
        return -ENOMEM;
    /* A future that ends here keeps its result for the next attempt. */
    if (ramie_poll_here(c->object, &self->relay.waker, true) != RAMIE_PENDING) {
        ramie_waker_release(&self->relay.waker);
        return RAMIE_PENDING;
    }
    c->next = (ramie_case *)(void *)self;
    self->lent = true;
    /* If it woke itself, the hint goes by way of the scheduler, so that others get to run. */
    if (!file(self, c) && ramie_waiter_claim(c->waiter, RAMIE_CLAIMED))
        hint(self, c);
    return 0;
}

static void disarm(ramie_case *c)
{
    unfile(alarm_of(c));
    ramie_waker_release(&alarm_of(c)->relay.waker);
}

static const ramie_case_kind future_kind = {
    .name = "future", .attempt = attempt, .arm = arm, .disarm = disarm};

ramie_case ramie_case_future(ramie_future *future)
{
    return (ramie_case){.kind = future ? &future_kind : NULL, .object = future};
}
