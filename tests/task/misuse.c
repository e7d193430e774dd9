/* Misuse gets an error or an abort that names it. */
#include <ramie.h>

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

TestSuite(misuse, .timeout = 60);

static void assert_aborts(void *(*misuse)(void *), const char *name)
{
    int ends[2], status;
    cr_assert_eq(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){});
        dup2(ends[1], STDERR_FILENO);
        misuse(NULL);
        _exit(0);
    }
    close(ends[1]);
    char message[512] = {};
    cr_assert_gt(read(ends[0], message, sizeof message - 1), 0);
    cr_assert_not_null(strstr(message, name), "%s", message);
    cr_assert_eq(waitpid(child, &status, 0), child);
    cr_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT);
}

static int poll_and_block(ramie_future *, ramie_waker *)
{
    return ramie_sleep(RAMIE_SECOND);
}

static void *block_in_await(void *unused)
{
    ramie_await(&(ramie_future){.poll = poll_and_block}, RAMIE_FOREVER);
    return unused;
}

static void *block_in_await_on_a_fiber(void *unused)
{
    ramie_spawn(NULL, block_in_await, NULL);
    ramie_stop(RAMIE_FOREVER);
    return unused;
}

static void *block_in_task(void *unused)
{
    ramie_task_spawn_copy(NULL, &(ramie_future){.poll = poll_and_block}, sizeof(ramie_future));
    ramie_stop(RAMIE_FOREVER);
    return unused;
}

Test(misuse, blocking_wait_in_a_poll_aborts)
{
    assert_aborts(block_in_await, "poll");
    assert_aborts(block_in_await_on_a_fiber, "poll");
    assert_aborts(block_in_task, "poll");
}

static int poll_with_switch(ramie_future *future, ramie_waker *waker)
{
    static ramie_future_slot slot;
    int status = 0;
    RAMIE_STEPS (future, waker) {
        switch (status) {
        default:
            RAMIE_AWAIT(status, ramie_future_yield(&slot));
        }
    }
    return status;
}

static void *await_in_switch(void *unused)
{
    ramie_steps steps = {.future.poll = poll_with_switch};
    ramie_await(&steps.future, RAMIE_FOREVER);
    return unused;
}

Test(misuse, await_inside_a_switch_aborts)
{
    assert_aborts(await_in_switch, "RAMIE_AWAIT");
}

static int close_own_scope(void *scope)
{
    return ramie_scope_close(scope);
}

static void *child_closes_scope(void *unused)
{
    ramie_scope *scope;
    ramie_scope_open(&scope, NULL);
    ramie_scope_spawn(scope, close_own_scope, scope);
    ramie_stop(RAMIE_FOREVER);
    return unused;
}

Test(misuse, child_that_closes_its_scope_aborts)
{
    assert_aborts(child_closes_scope, "its own child");
}

static int count_indexes(void *count, size_t begin, size_t end, void *)
{
    *(size_t *)count += end - begin;
    return 0;
}

static void count_call(void *count)
{
    ++*(size_t *)count;
}

static int poll_and_compute(ramie_future *, ramie_waker *)
{
    size_t count = 0;
    ramie_fork_join(count_call, &count, count_call, &count);
    ramie_scope *scope;
    if (ramie_scope_open(&scope, NULL) != -EDEADLK ||
        ramie_parallel_for(1000, count_indexes, &count, NULL))
        return -1;
    return (int)count;
}

Test(misuse, poll_computes_alone_and_opens_no_scope)
{
    cr_assert_eq(ramie_await(&(ramie_future){.poll = poll_and_compute}, RAMIE_FOREVER), 1002);
    ramie_task *task;
    int result;
    ramie_future future = {.poll = poll_and_compute};
    cr_assert_eq(ramie_task_spawn(&task, &future), 0);
    cr_assert_eq(ramie_task_join(task, &result, RAMIE_FOREVER), 0);
    cr_assert_eq(result, 1002);
}

static int read_nothing(void *, void *)
{
    return 0;
}

static int map_nothing(void *arg, void *item, void *)
{
    return read_nothing(arg, item);
}

Test(misuse, sizes_that_overflow_are_refused)
{
    size_t count = 0;
    const ramie_parallel_options bad[] = {{.scratch_size = SIZE_MAX}, {.stack_size = SIZE_MAX}};
    ramie_pipeline stages = {.read = read_nothing, .map = map_nothing, .write = read_nothing};
    for (int i = 0; i < 2; i++) {
        cr_assert_eq(ramie_parallel_for(1, count_indexes, &count, &bad[i]), -EINVAL);
        cr_assert_eq(ramie_parallel_map(&stages, NULL, &bad[i]), -EINVAL);
    }
    cr_assert_eq(count, 0);
    cr_assert_eq(ramie_parallel_map(&stages, NULL, NULL), 0);
    stages.item_size = SIZE_MAX - 8;
    cr_assert_eq(ramie_parallel_map(&stages, NULL, NULL), -EINVAL);
    stages.item_size = (size_t)1 << 40;
    stages.max_in_flight = (size_t)1 << 30;
    cr_assert_eq(ramie_parallel_map(&stages, NULL, NULL), -EINVAL);

    ramie_future future = {.poll = poll_and_block};
    cr_assert_eq(ramie_task_spawn_copy(NULL, &future, SIZE_MAX - 8), -EINVAL);
    cr_assert_eq(ramie_task_spawn_copy(NULL, &future, 1), -EINVAL);
}

Test(misuse, missing_arguments_are_refused)
{
    ramie_future_slot slot, member;
    cr_assert_eq(ramie_scope_open(NULL, NULL), -EINVAL);
    cr_assert_eq(ramie_scope_spawn(NULL, close_own_scope, NULL), -EINVAL);
    cr_assert_eq(ramie_scope_close(NULL), -EINVAL);
    cr_assert_eq(ramie_task_spawn(NULL, &(ramie_future){}), -EINVAL);
    cr_assert_eq(ramie_task_join(NULL, NULL, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_await(NULL, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_await(&(ramie_future){}, RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_await(ramie_future_race(&slot, NULL, 0), RAMIE_FOREVER), -EINVAL);
    cr_assert_eq(ramie_await(ramie_future_timeout(&slot, NULL, 1), RAMIE_FOREVER), -EINVAL);
    ramie_future *members[] = {ramie_future_yield(&member), NULL};
    cr_assert_eq(ramie_await(ramie_future_all(&slot, members, 2), RAMIE_FOREVER), -EINVAL);
    cr_assert(member.future.ended);
    cr_assert_eq(ramie_parallel_for(1, NULL, NULL, NULL), -EINVAL);
    cr_assert_eq(ramie_parallel_reduce(1, &(ramie_reduction){}, NULL, &slot, NULL), -EINVAL);
    cr_assert_eq(ramie_parallel_map(&(ramie_pipeline){}, NULL, NULL), -EINVAL);
}
