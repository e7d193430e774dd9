/* The fork-join call, and the chain that makes most of its forks nearly free.
 *
 * Queueing a fork costs more than the call itself. So once a worker has a few on offer, the next
 * becomes the anchor of a chain, and the forks inside it only link themselves to the thread's `top`
 * (ramie/fork_join.h). Closing the chain turns its links into ordinary forks. It is closed
 *
 *   by the owner    before any switch, on a tick, and at its next push or pop once it is `wanted`;
 *   by the picker   of the anchor's job, if the owner is in a long call and does not answer.
 *
 * Invariant: a chain never outlasts a switch, and its anchor is on offer all the while, so no link
 * is hidden from an idle worker. It is closed once, under the anchor's lock.
 *
 * The owner stores `top` and then loads `wanted`, with no fence. The picker stores `wanted`, has
 * membarrier fence the owner, and then loads `top`. So the owner cannot leave a link that the
 * picker sees without coming to the lock first, and at most its newest link is one that the picker
 * missed.
 */
#include "sys/syscall.h"
#include "task/fork.h"

#include <linux/membarrier.h>

enum {
    /* Forks on offer before a chain begins. Idle workers take those at no cost to the owner. */
    EAGER_FORKS = 4,
    /* How long a picker waits for the owner's answer: about a microsecond. */
    ANSWER_SPINS = 48,
};

typedef struct anchor {
    ramie_fork fork;
    ramie_spinlock lock;
    _Atomic(struct chain *) chain; /* NULL once it is closed */
    ramie_fork *offered;           /* this link and those outside it are forks */
} anchor;

/* A ramie_fork_chain, and more. Only its thread writes it, but for `wanted`. */
typedef struct __attribute__((may_alias)) chain {
    _Atomic(ramie_fork *) top;
    const _Atomic uint8_t *attention;
    _Atomic bool wanted;
    anchor *anchor;
} chain;

static_assert(offsetof(chain, wanted) == offsetof(ramie_fork_chain, wanted) && RAMIE_NUDGED == 1,
              "the inline call reads the chain");

__attribute__((used, visibility("default"))) thread_local chain ramie_fork_chain_local;

static chain *this_chain(void)
{
    return (chain *)ramie_fork_chain_here();
}

/* Under the lock. Queues the links from `top` outwards on the caller's worker, oldest first. */
static void offer_links(anchor *base, ramie_fork *top)
{
    ramie_job *oldest = NULL;
    for (ramie_fork *link = top; link != base->offered; link = link->outer) {
        ramie_fork_prepare(link, base->fork.stack);
        link->job.next = oldest;
        oldest = &link->job;
    }
    base->offered = top;
    ramie_store(&base->chain, NULL, relaxed);
    for (ramie_job *job; (job = oldest);) {
        oldest = job->next;
        ramie_job_start(ramie_this_thread()->worker, job);
    }
}

static void close_from(ramie_thread *thread, ramie_fork *top)
{
    chain *own = this_chain();
    anchor *base = own->anchor;
    ramie_spin_lock(&base->lock);
    offer_links(base, top);
    ramie_store(&own->top, NULL, relaxed);
    ramie_store(&own->wanted, false, relaxed);
    ramie_spin_unlock(&base->lock);
    ramie_thread_end_intercept(thread);
}

static void close_chain(ramie_thread *thread)
{
    close_from(thread, ramie_load(&this_chain()->top, relaxed));
}

void ramie_fork_chain_expose(ramie_fork *fork)
{
    anchor *base = (anchor *)fork;
    ramie_spin_lock(&base->lock);
    chain *other = ramie_load(&base->chain, relaxed);
    if (other)
        ramie_store(&other->wanted, true, relaxed);
    ramie_spin_unlock(&base->lock);
    for (unsigned spins = 0; spins < ANSWER_SPINS && ramie_load(&base->chain, relaxed); spins++)
        ramie_relax();

    ramie_spin_lock(&base->lock);
    /* Acquire: pairs with the owner's pushes, which publish the links. */
    if (ramie_load(&base->chain, relaxed) &&
        !ramie_syscall(membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0))
        offer_links(base, ramie_load(&other->top, acquire));
    ramie_spin_unlock(&base->lock);
}

void ramie_fork_chain_attend(ramie_fork_link *link)
{
    ramie_thread *thread = ramie_this_thread();
    close_from(thread, (ramie_fork *)link);
    if (thread->worker && ramie_worker_nudged(thread->worker))
        ramie_fork_check_in(thread->worker);
}

static void finish(ramie_fork *fork)
{
    if (!ramie_fork_join_helper(fork))
        fork->fn(fork->arg);
}

void ramie_fork_chain_settle(ramie_fork_link *link)
{
    if (ramie_load(&this_chain()->top, relaxed))
        close_from(ramie_this_thread(), (ramie_fork *)link);
    finish((ramie_fork *)link);
}

/* Offers the anchor with the chain open. Nothing may switch in between. */
static void open_chain(ramie_thread *thread, anchor *base)
{
    chain *own = this_chain();
    ramie_fork_prepare(&base->fork, ramie_stack_of(thread->fiber));
    base->fork.outer = base->offered = &base->fork;
    base->lock = (ramie_spinlock){};
    ramie_store(&base->chain, own, relaxed);
    own->anchor = base;
    own->attention = &thread->worker->attention;
    ramie_store(&own->top, &base->fork, relaxed);
    ramie_thread_intercept(thread, close_chain);
    ramie_job_start(thread->worker, &base->fork.job);
}

typedef struct pair {
    void (*left)(void *), *left_arg;
    void (*right)(void *), *right_arg;
} pair;

static void *run_pair(void *argument)
{
    pair *calls = argument;
    ramie_fork_join_call(calls->left, calls->left_arg, calls->right, calls->right_arg);
    return NULL;
}

RAMIE_COLD static void fork_join_off_fiber(pair calls)
{
    if (ramie_fiber_is_stackless(ramie_self()) || ramie_run_aside(run_pair, &calls, 0) < 0) {
        calls.left(calls.left_arg);
        calls.right(calls.right_arg);
    }
}

void ramie_fork_join_call(void (*left)(void *), void *left_arg, void (*right)(void *),
                          void *right_arg)
{
    ramie_thread *thread = ramie_this_thread();
    if (ramie_unlikely(!thread->fiber || !thread->fiber->fn)) {
        fork_join_off_fiber((pair){left, left_arg, right, right_arg});
        return;
    }
    anchor base;
    base.fork.fn = right;
    base.fork.arg = right_arg;
    ramie_worker *worker = thread->worker;
    if (worker && !thread->intercept && !ramie_worker_nudged(worker) && ramie_gates_may_bias &&
        ramie_ring_length(&worker->queues.fresh) >= EAGER_FORKS)
        open_chain(thread, &base);
    else
        ramie_fork_offer(thread, &base.fork);
    left(left_arg);
    ramie_thread_settle(ramie_this_thread());
    finish(&base.fork);
}
