/* Models of the queues, of idling and of ends. Workers are driven by hand, and jobs are only
 * counted. */
#include "proof/explorer.h"
#include "proof/heap.h"
#include "support/scenario.h"

#include "sched/dispatch.h"
#include "sched/join.h"
#include "sched/steal.h"
#include "sched/wait.h"

enum {
    JOBS = 4
};

static ramie_job jobs[JOBS];
static int taken[JOBS];
static bool first_taken;

/* Worker 0's gate is biased, as it is after a while of work. */
static void make_workers(void)
{
    ramie_gates_prepare();
    CHECK_OK(ramie_timers_prepare());
    ramie_crew.workers = 3;
    for (uint32_t i = 0; i < 3; i++)
        ramie_worker_at(i)->role = RAMIE_SERVES_ALL;
    ramie_crew.all[0]->queues.gate.mode = RAMIE_GATE_BIASED;
}

static void make_workers_about_to_bias(void)
{
    make_workers();
    ramie_crew.all[0]->queues.gate =
        (ramie_gate){.mode = RAMIE_GATE_SHARED, .calm = RAMIE_GATE_CALM - 2};
}

static ramie_worker *become(uint32_t index)
{
    ramie_worker *worker = ramie_this_thread()->worker = ramie_crew.all[index];
    ramie_this_thread()->fiber = &worker->root;
    worker->picks = 1;
    worker->rest = RAMIE_AWAKE;
    return worker;
}

static bool take_one(ramie_worker *worker)
{
    ramie_job *job = ramie_pick(worker);
    if (job)
        taken[job - jobs]++;
    first_taken = taken[0];
    return job;
}

static void take_all(ramie_worker *worker)
{
    while (take_one(worker))
        ;
}

static void check_each_taken_once(void)
{
    for (int i = 0; i < JOBS; i++)
        CHECK_EQ(taken[i], 1);
}

static void start_and_take(void)
{
    ramie_worker *worker = become(0);
    for (int i = 0; i < JOBS; i++) {
        ramie_job_start(worker, &jobs[i]);
        if (i == 1)
            take_one(worker);
    }
    take_all(worker);
}

static void wake_and_take(void)
{
    ramie_worker *worker = become(0);
    for (int i = 0; i < JOBS - 1; i++)
        ramie_job_wake(&jobs[i]);
    ramie_job_defer(&jobs[JOBS - 1]);
    take_all(worker);
}

static void steal_as(uint32_t index)
{
    ramie_worker *worker = become(index);
    if (ramie_steal(worker))
        take_all(worker);
}

static void steal(void)
{
    steal_as(1);
}

static void steal_too(void)
{
    steal_as(2);
}

SCENARIO(each_queued_job_is_taken_once)
{
    explore(&(model){"deque", make_workers, {start_and_take, steal}, check_each_taken_once, 1});
    explore(&(model){
        "two thieves", make_workers, {start_and_take, steal, steal_too}, check_each_taken_once, 1});
    explore(&(model){
        "run queue", make_workers_about_to_bias, {wake_and_take, steal}, check_each_taken_once, 1});
}

/* Each sender then waits, as if it computed, so only a sleeper can take the job. */

static void start_and_compute(void)
{
    ramie_job_start(become(0), &jobs[0]);
    model_await(&first_taken);
}

static void wake_and_compute(void)
{
    become(0);
    ramie_job_wake(&jobs[0]);
    model_await(&first_taken);
}

static void send_from_outside(void)
{
    ramie_job_wake(&jobs[0]);
    model_await(&first_taken);
    ramie_worker_alert(ramie_crew.all[1]);
    ramie_worker_alert(ramie_crew.all[2]);
}

static void idle_as(uint32_t index)
{
    ramie_worker *worker = become(index);
    while (!first_taken) {
        ramie_idle_until_work(worker);
        take_one(worker);
    }
}

static void idle(void)
{
    idle_as(1);
}

static void idle_too(void)
{
    idle_as(2);
}

SCENARIO(no_job_is_slept_through)
{
    explore(&(model){"spawn and sleep", make_workers, {start_and_compute, idle}, NULL, 1});
    explore(&(model){"wake and sleep", make_workers, {wake_and_compute, idle}, NULL, 1});
    explore(
        &(model){"inbox and sleep", make_workers, {send_from_outside, idle, idle_too}, NULL, 1});
}

/* A fiber of worker 0's ends there, while a plain thread holds its handle. */

static ramie_fiber *ending;

static void *never_run(void *unused)
{
    return unused;
}

static void make_a_fiber(void)
{
    make_workers();
    CHECK((ending = ramie_alloc_lines(sizeof *ending)));
    *ending = (ramie_fiber){.fn = never_run, .value = &ending, .birthplace = 1};
    ramie_waiter_init(&ending->waiter, &ramie_target_fiber);
}

static void end_at_birthplace(void)
{
    ramie_worker *worker = become(0);
    ramie_gate_enter(&worker->queues.gate);
    uintptr_t end = ramie_join_publish(ending, worker, RAMIE_ENDED);
    ramie_gate_leave(&worker->queues.gate);
    if (end == RAMIE_DETACHED)
        ramie_free_lines(ending, sizeof *ending);
    else if (end != RAMIE_RUNNING)
        ramie_case_complete((ramie_case *)end, 0);
}

static void join_from_afar(void)
{
    void *result = NULL;
    if (ramie_join(ending, &result, ramie_after(RAMIE_SECOND)))
        CHECK_OK(ramie_join(ending, &result, RAMIE_FOREVER));
    CHECK(result == &ending);
}

static void join_without_a_deadline(void)
{
    CHECK_OK(ramie_join(ending, NULL, RAMIE_FOREVER));
}

static void detach_from_afar(void)
{
    CHECK_OK(ramie_detach(ending));
}

static void check_it_is_freed(void)
{
    CHECK(heap_was_freed(ending));
}

SCENARIO(an_end_at_the_birthplace_meets_a_holder_from_afar)
{
    void (*holders[])(void) = {join_without_a_deadline, join_from_afar, detach_from_afar};
    for (size_t i = 0; i < RAMIE_COUNT_OF(holders); i++)
        explore(
            &(model){"end", make_a_fiber, {end_at_birthplace, holders[i]}, check_it_is_freed, 2});
}
