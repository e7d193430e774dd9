/* Queueing a job where the fast paths do not apply. A job goes to the shared inboxes when the
 * caller has no worker, or no memory for a longer queue, so that queueing never fails. */
#include "sched/dispatch.h"

#include "sched/host.h"

static void send(ramie_inbox *inbox, ramie_job *job)
{
    if (ramie_host_takes_job(job))
        return;
    ramie_inbox_push(inbox, job);
    ramie_idle_wake_one();
}

/* Inside the gate, which it leaves. */
static void push(ramie_worker *worker, ramie_ring *ring, ramie_inbox *overflow, ramie_job *job)
{
    bool fits = !ramie_ring_full(ring) || ramie_ring_reserve(ring, 1);
    if (fits)
        ramie_ring_push_newest(ring, job);
    ramie_gate_leave(&worker->queues.gate);
    if (!fits)
        send(overflow, job);
}

void ramie_job_wake_slowly(ramie_job *job)
{
    if (ramie_observing())
        ramie_observe_queueing(job, "wake");
    ramie_worker *worker = ramie_this_thread()->worker;
    if (!worker) {
        send(&ramie_crew.woken, job);
        return;
    }
    ramie_gate_enter(&worker->queues.gate);
    if (ramie_load(&worker->queues.next, relaxed)) {
        push(worker, &worker->queues.ready, &ramie_crew.woken, job);
    } else {
        ramie_store(&worker->queues.next, job, relaxed);
        ramie_gate_leave(&worker->queues.gate);
    }
    ramie_idle_notify();
}

void ramie_job_start_slowly(ramie_job *job)
{
    if (ramie_observing())
        ramie_observe_queueing(job, "spawn");
    ramie_worker *worker = ramie_this_thread()->worker;
    if (!worker) {
        send(&ramie_crew.fresh, job);
        return;
    }
    ramie_gate_enter(&worker->queues.gate);
    push(worker, &worker->queues.fresh, &ramie_crew.fresh, job);
    ramie_idle_notify();
}

void ramie_job_defer(ramie_job *job)
{
    ramie_worker *worker = ramie_this_thread()->worker;
    if (!worker) {
        send(&ramie_crew.woken, job);
        return;
    }
    /* No sleeper is told: the job takes the place of the one that the caller picks next. */
    ramie_gate_enter(&worker->queues.gate);
    push(worker, &worker->queues.ready, &ramie_crew.woken, job);
}
