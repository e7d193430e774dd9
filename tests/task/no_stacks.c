/* When a further fiber can get no stack. no_stacks.test runs it with room for one large one. */
#include "support/scenario.h"

#include <stdatomic.h>

static const ramie_spawn_options large = {.stack_size = RAMIE_MAX_STACK_SIZE};

static int count_slowly(void *count, size_t begin, size_t end, void *)
{
    *(atomic_size_t *)count += end - begin;
    return ramie_sleep(10 * RAMIE_MICROSECOND);
}

static void count_one(void *count)
{
    CHECK_OK(count_slowly(count, 0, 1, NULL));
}

static int never_runs(void *)
{
    return 1;
}

static void *work_alone(void *unused)
{
    ramie_scope *scope;
    CHECK_OK(ramie_scope_open(&scope, NULL));
    CHECK_OK(ramie_scope_spawn_with(scope, never_runs, NULL, &large, RAMIE_FOREVER));
    CHECK_EQ(ramie_scope_close(scope), -ENOMEM);

    atomic_size_t count = 0;
    ramie_fork_join(count_one, &count, count_one, &count);
    CHECK_OK(ramie_parallel_for(100, count_slowly, &count, NULL));
    CHECK_EQ(count, 102);
    return unused;
}

SCENARIO(scope_fails_and_forks_become_plain_calls)
{
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn_with(&fiber, work_alone, NULL, &large));
    scenario_join(fiber);
}
