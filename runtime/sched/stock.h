/* A worker's own supply of stacks and fiber records, and what happens when no stack is to be had.
 */
#pragma once

#include "sched/worker.h"

/* The stacks of the default size that a worker keeps to itself. */
enum {
    RAMIE_STACK_STOCK = 64
};

RAMIE_INLINE ramie_stack *ramie_stock_pop(ramie_worker *worker)
{
    ramie_stack *stack = worker->stacks;
    worker->stacks = stack->next;
    worker->stack_count--;
    return stack;
}

/* Fails if the stock is full, or is not for this size. */
RAMIE_INLINE bool ramie_stock_push(ramie_worker *worker, ramie_stack *stack)
{
    if (ramie_unlikely(worker->stack_count == RAMIE_STACK_STOCK ||
                       stack->order != worker->stack_order))
        return false;
    stack->next = worker->stacks;
    worker->stacks = stack;
    worker->stack_count++;
    return true;
}

/* A stack from the stock or the pool, or NULL. `worker` may be NULL. */
ramie_stack *ramie_stock_take(ramie_worker *worker, uint8_t order);

/* Takes a stack that nobody stands on, into the stock or the pool. */
void ramie_stock_return(ramie_worker *worker, ramie_stack *stack);

/* Leaves the worker at most `keep` stacks. */
void ramie_stock_shrink(ramie_worker *worker, uint32_t keep);

/* Gives a fiber that has not started a stack, and returns where to enter it. With none to be had it
 * returns NULL: the fiber has then ended with -ENOMEM or, if nobody would hear of that, is set
 * aside until ramie_stock_relieve() finds that there is one. */
void *ramie_stock_equip(ramie_worker *worker, ramie_fiber *fiber);
void ramie_stock_relieve(ramie_worker *worker);

/* Set from a failure until a spawn finds that stacks can be had again. */
RAMIE_HIDDEN extern _Atomic bool ramie_stock_short;

/* For a spawn during a shortage: whether it is over. */
bool ramie_stock_recovered(ramie_worker *worker, uint8_t order);

/* Whether fibers are set aside. */
bool ramie_stock_starving(void);

void ramie_stock_after_fork(void);

/* ramie_fiber_release() of one that is not NULL. `worker` is the calling thread's. */
RAMIE_INLINE void ramie_fiber_unreference(ramie_worker *worker, ramie_fiber *fiber)
{
    /* Acquire: as in ramie_waiter_unreference(). Such a record is fit for the cache as it is. */
    if (ramie_likely(worker && ramie_load(&fiber->waiter.references, acquire) == 1 &&
                     !fiber->extra && fiber->waiter.target == &ramie_target_fiber))
        ramie_cache_give(&worker->fibers, fiber, sizeof *fiber);
    else
        ramie_fiber_release(fiber);
}
