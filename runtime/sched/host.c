/* Installing and closing a host's scheduler, its alarm, and an isolated one's stackless jobs. */
#include "sched/host.h"

#include "sched/stock.h"

static bool is_complete(const ramie_scheduler *hooks)
{
    return hooks && hooks->io_wait && hooks->withdraw && hooks->sleep && hooks->block &&
           hooks->unblock && hooks->stack_size <= RAMIE_MAX_STACK_SIZE;
}

static void free_host(ramie_host *host)
{
    ramie_fiber_release(host->callbacks);
    ramie_stack_release(host->stacks);
    ramie_free(host, sizeof *host);
}

int ramie_scheduler_install(const ramie_scheduler *hooks, void *context)
{
    if (!is_complete(hooks))
        return -EINVAL;
    ramie_fiber *own = ramie_self();
    ramie_thread *thread = ramie_this_thread();
    if (thread->host && !thread->host->running)
        return -EALREADY;
    if (own->waiter.target != &ramie_target_thread)
        return -EBUSY;
    ramie_host *host = ramie_fiber_extend(own) ? ramie_alloc(sizeof *host) : NULL;
    if (!host)
        return -ENOMEM;
    *host = (ramie_host){
        .hooks = *hooks,
        .context = context,
        .own = own,
        .callbacks = ramie_alloc_lines(sizeof *host->callbacks),
        .stack_order =
            hooks->stack_size ? ramie_stack_order(hooks->stack_size) : RAMIE_DEFAULT_STACK_ORDER,
        .alarm_at = RAMIE_FOREVER,
    };
    if (host->callbacks)
        *host->callbacks = (ramie_fiber){
            .waiter = {.target = &ramie_target_thread, .references = 1}, .end = own->end};
    if (!host->callbacks || !(host->timers = ramie_timers_lend())) {
        free_host(host);
        return -ENOMEM;
    }
    TAILQ_INIT(&host->fibers);
    own->extra->hosting.host = host;
    own->waiter.target = &ramie_target_host;
    thread->host = host;
    return 0;
}

size_t ramie_scheduler_pending(void)
{
    const ramie_host *host = ramie_this_thread()->host;
    return host ? host->fiber_count + host->holds + host->courier_queued : 0;
}

int ramie_scheduler_close(void)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_host *host = thread->host;
    if (!host)
        return -EINVAL;
    if (thread->fiber != host->own || host->closing)
        return -EDEADLK;
    host->closing = true;
    if (host->hooks.close)
        host->hooks.close(host->context);
    while (!host->hooks.close && ramie_scheduler_pending())
        host->hooks.block(host->context, NULL);
    host->closing = false;
    if (ramie_scheduler_pending())
        return -EBUSY;

    if (host->callbacks->extra && host->callbacks->extra->drop_locals)
        host->callbacks->extra->drop_locals(host->callbacks);
    ramie_host_watches_close(host);
    thread->host = NULL;
    host->own->waiter.target = &ramie_target_thread;
    host->own->extra->hosting.host = NULL;
    ramie_timers_take_back(host->timers, !host->hooks.isolated);
    if (host->hooks.random)
        ramie_thread_prepare(thread);
    free_host(host);
    return 0;
}

ramie_host *ramie_host_of_loop(const char *caller)
{
    ramie_host *host = ramie_this_thread()->host;
    if (!host || host->running)
        ramie_panic("%s: %s", caller,
                    host ? "it is for the loop, and a fiber called it"
                         : "this thread has no scheduler");
    return host;
}

void ramie_host_await_visitors(ramie_host *host)
{
    /* Acquire: pairs with each visitor's leaving. */
    for (unsigned turns = 0; ramie_load(&host->visitors, acquire);)
        ramie_backoff(&turns);
}

void ramie_host_set_alarm(ramie_host *host, ramie_time deadline)
{
    if (deadline >= host->alarm_at)
        return;
    host->alarm_at = deadline;
    ramie_host_call(host, sleep, deadline);
}

void ramie_scheduler_alarm(void)
{
    ramie_host *host = ramie_host_of_loop(__func__);
    host->alarm_at = RAMIE_FOREVER;
    while (ramie_host_relieve(host))
        ;
    ramie_timers_fire(host->timers, ramie_now());
    ramie_host_set_alarm(host, ramie_load(&host->timers->earliest, relaxed));
}

static void send_courier(ramie_host *host)
{
    if (host->courier_queued)
        return;
    host->courier_queued = true;
    ramie_host_call(host, unblock, &host->courier);
}

bool ramie_host_takes_job(ramie_job *job)
{
    ramie_host *host = ramie_host_isolated();
    if (!host || !job->run)
        return false;
    ramie_job_list_append(&host->jobs, job);
    send_courier(host);
    return true;
}

/* Passing over a few at random lets each seed order the jobs too. */
void ramie_host_run_job(ramie_host *host)
{
    enum {
        MOST_PASSED = 3
    };
    ramie_thread *thread = ramie_this_thread();
    for (uint32_t passed = ramie_random_below(thread, MOST_PASSED + 1); passed; passed--)
        ramie_job_list_append(&host->jobs, ramie_job_list_take(&host->jobs));
    ramie_job *job = ramie_job_list_take(&host->jobs);
    host->courier_queued = false;
    if (host->jobs.first)
        send_courier(host);

    ramie_stand_in stackless = {.record.waiter.target = &ramie_target_root,
                                .budget = RAMIE_STAND_IN_BUDGET};
    ramie_fiber *resumer = thread->fiber;
    thread->fiber = &stackless.record;
    job->run(job);
    thread->fiber = resumer;
}

void ramie_hosts_after_fork(void)
{
    ramie_thread *thread = ramie_this_thread();
    if (thread->host)
        thread->fiber->waiter.target = &ramie_target_thread;
    thread->host = NULL;
    ramie_host_watches_after_fork();
}

static_assert(sizeof(ramie_run_queue) == sizeof(ramie_inbox), "it overlays the public struct");

void ramie_run_queue_push(ramie_run_queue *queue, ramie_fiber *fiber)
{
    ramie_inbox_push((ramie_inbox *)queue, &fiber->job);
}

size_t ramie_run_queue_run(ramie_run_queue *queue)
{
    size_t count = 0;
    for (ramie_job_list ready = ramie_inbox_take((ramie_inbox *)queue); ready.first; count++)
        ramie_scheduler_resume(ramie_container_of(ramie_job_list_take(&ready), ramie_fiber, job));
    return count;
}
