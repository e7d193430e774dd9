/* Programs to look into, one a process; inspect.test and checkers.test run them. */
#include "support/scenario.h"

#include "sys/guard.h"

#include <execinfo.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

static ramie_mutex first, second;
static ramie_chan *channel;
static ramie_space *space;
static int pipe_ends[2];
static atomic_int stuck;
static void *volatile sink; /* written after a call, so that the caller's frame stays */

static ramie_fiber *spawn_named(const char *name, void *(*fn)(void *), void *arg)
{
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn_with(&fiber, fn, arg, &(ramie_spawn_options){.name = name}));
    return fiber;
}

static KEPT void *hold_second(void *unused)
{
    ramie_mutex_lock(&second);
    CHECK_OK(ramie_park(RAMIE_FOREVER));
    ramie_mutex_lock(&first);
    return sink = unused;
}

static KEPT void *want_second(void *unused)
{
    ramie_mutex_lock(&second);
    return sink = unused;
}

static KEPT void *hold_first_and_join(void *unused)
{
    ramie_mutex_lock(&first);
    scenario_join(spawn_named("wanter", want_second, NULL));
    return sink = unused;
}

static KEPT void *receive(void *unused)
{
    int item;
    ramie_chan_recv(channel, &item, RAMIE_FOREVER);
    return sink = unused;
}

static KEPT void *take(void *unused)
{
    int64_t id;
    ramie_space_take(space, RAMIE_TUPLE("jo\"b\n", 7, 2.5, ramie_boolean(true), &id, RAMIE_ANY),
                     RAMIE_FOREVER);
    return sink = unused;
}

static KEPT void *select_two(void *unused)
{
    int item;
    ramie_case cases[] = {ramie_case_fd(pipe_ends[0], POLLIN), {}, ramie_case_recv(channel, &item)};
    ramie_select(cases, 3, RAMIE_FOREVER);
    return sink = unused;
}

static KEPT void *read_socket(void *unused)
{
    ramie_io ends[2];
    CHECK_OK(ramie_socket_pair(ends, SOCK_STREAM));
    ramie_read(ends[0], &unused, 1, RAMIE_FOREVER);
    return sink = unused;
}

static KEPT void *sleep_in_coroutine(void *unused)
{
    ramie_sleep(INT64_MAX);
    return sink = unused;
}

static KEPT void *resume(void *unused)
{
    ramie_coro *coro;
    CHECK_OK(ramie_coro_new(&coro, sleep_in_coroutine));
    ramie_coro_resume(coro, NULL, NULL);
    return sink = unused;
}

static KEPT void *compute(void *unused)
{
    for (stuck++; stuck;)
        scenario_spin(1000000);
    return sink = unused;
}

static KEPT void *sit_in_read(void *unused)
{
    stuck++;
    CHECK_EQ(read(pipe_ends[0], &unused, 1), 1);
    return sink = unused;
}

/* Every kind of wait, a cycle of three, both workers stuck, and a fiber that cannot start. */
static ramie_fiber *tangle(void)
{
    CHECK_OK(ramie_start(&(ramie_config){.workers = 2, .no_spares = true}));
    CHECK_OK(ramie_chan_new(&channel, sizeof(int), 1));
    CHECK_OK(ramie_space_new(&space));
    CHECK_OK(pipe(pipe_ends));
    ramie_fiber *holder = spawn_named("holder", hold_second, NULL);
    scenario_await_parked(holder);
    scenario_await_parked(spawn_named("joiner", hold_first_and_join, NULL));
    ramie_unpark(holder);
    for (int i = 0; i < 100; i++)
        scenario_await_parked(spawn_named("receiver", receive, NULL));
    scenario_await_parked(spawn_named("ta\nker \xff\xc3\xa9", take, NULL));
    scenario_await_parked(spawn_named("selector", select_two, NULL));
    scenario_await_parked(spawn_named("reader", read_socket, NULL));
    scenario_await_parked(spawn_named("resumer", resume, NULL));
    for (ramie_counters now; now = ramie_counters_read(), now.threads_idle < 2 || now.jobs_queued;)
        ramie_yield();
    CHECK_OK(ramie_sleep(200 * RAMIE_MILLISECOND));
    spawn_named("computer", compute, NULL);
    spawn_named("blocker", sit_in_read, NULL);
    while (stuck < 2)
        ramie_yield();
    return spawn_named("latecomer", compute, NULL);
}

SCENARIO(dump_by_call)
{
    tangle();
    CHECK_EQ(ramie_dump(-1), -EBADF);
    CHECK_OK(ramie_dump(STDOUT_FILENO));
    _exit(0);
}

SCENARIO(dump_by_signal)
{
    CHECK_EQ(ramie_dump_on_signal(SIGKILL), -EINVAL);
    CHECK_EQ(ramie_dump_on_signal(1000), -EINVAL);
    CHECK_OK(ramie_dump_on_signal(SIGQUIT));
    scenario_join(tangle());
}

SCENARIO(trap)
{
    tangle();
    raise(SIGTRAP);
}

/* gdb's gcore gives up on a mapping that holds guard regions. */
SCENARIO(trap_for_gcore)
{
    ramie_guards_force_mprotect();
    trap();
}

static void *churn(void *depth)
{
    if (depth)
        scenario_join(spawn_named("child", churn, (void *)((intptr_t)depth - 1)));
    ramie_yield();
    return NULL;
}

static void *keep_churning(void *unused)
{
    while (!ramie_cancelled()) {
        ramie_shield_begin();
        churn((void *)20);
        ramie_mutex_lock(&first);
        ramie_sleep(1000);
        ramie_mutex_unlock(&first);
        ramie_shield_end();
    }
    return unused;
}

static KEPT void *dump_often(void *unused)
{
    for (int i = 0; i < 15; i++)
        CHECK_OK(ramie_dump(STDOUT_FILENO));
    return sink = unused;
}

SCENARIO(dump_under_load)
{
    ramie_fiber *load[8];
    for (int i = 0; i < 8; i++)
        load[i] = scenario_spawn(keep_churning, NULL);
    scenario_join(scenario_spawn(dump_often, NULL));
    for (int i = 0; i < 8; i++)
        CHECK_OK(ramie_cancel_and_join(load[i], NULL));
}

static void *answer(void *partner)
{
    for (int i = 0; i < 10; i++) {
        CHECK_OK(ramie_park(RAMIE_FOREVER));
        ramie_unpark(partner);
    }
    return NULL;
}

static void *note_start(void *unused)
{
    stuck = 0;
    return unused;
}

static void *ask(void *unused)
{
    ramie_fiber *partner = spawn_named("an\"swer\n\xff", answer, ramie_current());
    for (int i = 0; i < 10; i++) {
        scenario_await_parked(partner);
        ramie_unpark(partner);
        CHECK_OK(ramie_park(RAMIE_FOREVER));
    }
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    stuck = 1;
    ramie_fiber *stolen = spawn_named("stolen", note_start, NULL);
    do
        scenario_spin(30 * RAMIE_MILLISECOND);
    while (stuck);
    scenario_join(stolen);
    scenario_join(partner);
    return unused;
}

SCENARIO(work_twice_and_count)
{
    for (int i = 0; i < 2; i++) {
        CHECK_OK(ramie_start(&(ramie_config){.workers = 2, .no_spares = true}));
        scenario_join(spawn_named("ask", ask, NULL));
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
    }
    CHECK_OK(ramie_counters_print(stdout));
}

static int poll_once(ramie_future *, ramie_waker *)
{
    return 0;
}

static void *yield_often(void *unused)
{
    for (int i = 0; i < 5000; i++)
        ramie_yield();
    return unused;
}

/* More than a buffer holds, from a bound fiber; a task; and a child that wants the same file. */
SCENARIO(trace_much_and_fork)
{
    ramie_future future = {.poll = poll_once};
    ramie_fiber *fiber;
    CHECK_OK(ramie_task_spawn(NULL, &future));
    CHECK_OK(ramie_spawn_with(&fiber, yield_often, NULL,
                              &(ramie_spawn_options){.name = "yielder", .stay_on_thread = true}));
    scenario_join(fiber);
    pid_t child = fork();
    if (!child) {
        scenario_join(spawn_named("child's", yield_often, NULL));
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && !status);
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
}

static KEPT void *count_frames(void *)
{
    void *frames[16];
    return (void *)(intptr_t)backtrace(frames, 16);
}

SCENARIO(an_unwinder_stops_at_the_fibers_entry)
{
    /* count_frames, ramie_fiber_main and ramie_stack_root. */
    CHECK_EQ((intptr_t)scenario_join(scenario_spawn(count_frames, NULL)), 3);
}
