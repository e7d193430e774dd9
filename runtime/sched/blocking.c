/* The part of libramie-auto's interface that a program can call without linking it. */
#include "sched/fiber.h"

#include <ramie/auto.h>

#include <pthread.h>

/* Asks by experiment, so that every way in which interposition can fail gives false. */
bool ramie_auto_active(void)
{
    pthread_mutex_t probe = PTHREAD_MUTEX_INITIALIZER;
    uint32_t before = ramie_this_thread()->locks;
    pthread_mutex_lock(&probe);
    bool counted = ramie_this_thread()->locks != before;
    pthread_mutex_unlock(&probe);
    return counted;
}

int ramie_blocking_begin(void)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    if (!self || !self->fn)
        return 0;
    if (!ramie_fiber_extend(self))
        return -ENOMEM;
    self->extra->blocking++;
    return 0;
}

void ramie_blocking_end(void)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    if (self && self->fn && (!self->extra || !self->extra->blocking--))
        ramie_panic("ramie_blocking_end() without ramie_blocking_begin()");
}
