#include "sched/stock.h"

#include "sched/join.h"
#include "sched/runtime.h"
#include "sched/wait.h"
#include "sys/guard.h"

/* Relaxed throughout: it is advice, and the lock protects the list. */
_Atomic bool ramie_stock_short;

static struct {
    ramie_spinlock lock;
    ramie_job_list fibers;
} starved;

void ramie_stock_shrink(ramie_worker *worker, uint32_t keep)
{
    ramie_stack *list = NULL;
    while (worker->stacks && worker->stack_count > keep) {
        ramie_stack *stack = ramie_stock_pop(worker);
        stack->next = list;
        list = stack;
    }
    ramie_stack_release(list);
}

void ramie_stock_return(ramie_worker *worker, ramie_stack *stack)
{
    if (worker && worker->stack_count == RAMIE_STACK_STOCK)
        ramie_stock_shrink(worker, RAMIE_STACK_STOCK / 2);
    if (!worker || !ramie_stock_push(worker, stack)) {
        stack->next = NULL;
        ramie_stack_release(stack);
    }
}

ramie_stack *ramie_stock_take(ramie_worker *worker, uint8_t order)
{
    if (worker && worker->stacks && order == worker->stack_order)
        return ramie_stock_pop(worker);
    ramie_stack *stack = ramie_stack_acquire(order);
    if (stack)
        return stack;
    /* Idle stacks of other sizes may be what is in the way. */
    if (worker)
        ramie_stock_shrink(worker, 0);
    ramie_stack_purge();
    return ramie_stack_acquire(order);
}

static void explain_once(void)
{
    static _Atomic bool explained;
    if (!ramie_exchange(&explained, true, relaxed))
        ramie_warn("no stack for a new fiber: %s",
                   ramie_guards_use_mprotect()
                       ? "before Linux 6.13 each takes two mappings, so raise vm.max_map_count, or "
                         "else memory or address space (ulimit -v) has run out"
                       : "memory or address space (ulimit -v) has run out");
}

/* Ends the fiber with -ENOMEM, if its joiner or supervisor will hear of it. */
static bool fail(ramie_worker *worker, ramie_fiber *fiber)
{
    bool supervised = fiber->extra && fiber->extra->ended;
    bool bound = fiber->waiter.target == &ramie_target_bound;
    if (supervised)
        fiber->extra->ended(fiber, -ENOMEM);
    uintptr_t end = ramie_join_publish(fiber, NULL, RAMIE_FAILED);
    if (end == RAMIE_DETACHED) {
        if (!supervised)
            return false;
        ramie_fiber_release(fiber);
    } else if (end != RAMIE_RUNNING) {
        ramie_case_complete((ramie_case *)end, 0);
    }
    if (bound)
        ramie_bump(&worker->bound_count, -1U, relaxed);
    ramie_tally_add(worker, RAMIE_FINISHED, 1);
    return true;
}

void *ramie_stock_equip(ramie_worker *worker, ramie_fiber *fiber)
{
    if ((fiber->stack = ramie_stock_take(worker, fiber->stack_order)))
        return ramie_context_prepare(&fiber->context, fiber->stack, ramie_fiber_main);
    explain_once();
    ramie_store(&ramie_stock_short, true, relaxed);
    if (!fail(worker, fiber)) {
        ramie_spin_lock(&starved.lock);
        ramie_job_list_append(&starved.fibers, &fiber->job);
        ramie_store(&ramie_stock_short, true, relaxed);
        ramie_spin_unlock(&starved.lock);
    }
    return NULL;
}

/* The stack size that the first starved fiber needs, or 0. */
static uint8_t order_wanted(void)
{
    return starved.fibers.first ? ramie_fiber_of_job(starved.fibers.first)->stack_order : 0;
}

static uint8_t peek_order_wanted(void)
{
    if (ramie_likely(!ramie_load(&ramie_stock_short, relaxed)))
        return 0;
    ramie_spin_lock(&starved.lock);
    uint8_t order = order_wanted();
    ramie_spin_unlock(&starved.lock);
    return order;
}

bool ramie_stock_starving(void)
{
    return peek_order_wanted();
}

static bool can_have_stack(ramie_worker *worker, uint8_t order)
{
    ramie_stack *stack = ramie_stock_take(worker, order);
    if (stack)
        ramie_stock_return(worker, stack);
    return stack;
}

/* They only get another try, since a fiber starts where it gets its stack. */
void ramie_stock_relieve(ramie_worker *worker)
{
    uint8_t order = peek_order_wanted();
    if (!order || !can_have_stack(worker, order))
        return;
    for (unsigned relieved = 0; relieved < RAMIE_STACK_STOCK; relieved++) {
        ramie_spin_lock(&starved.lock);
        ramie_job *job = ramie_job_list_take(&starved.fibers);
        ramie_spin_unlock(&starved.lock);
        if (!job)
            return;
        ramie_waiter_wake(&ramie_fiber_of_job(job)->waiter);
    }
}

bool ramie_stock_recovered(ramie_worker *worker, uint8_t order)
{
    if (ramie_stock_starving() || !can_have_stack(worker, order))
        return false;
    ramie_spin_lock(&starved.lock);
    ramie_store(&ramie_stock_short, order_wanted() != 0, relaxed);
    ramie_spin_unlock(&starved.lock);
    return true;
}

void ramie_stock_after_fork(void)
{
    starved = (typeof(starved)){};
    ramie_store(&ramie_stock_short, false, relaxed);
}
