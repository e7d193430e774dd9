#include "space/conformance.h"

ramie_space *space;

void conformance_open(void)
{
    space = conformance_space(NULL);
    cr_assert_not_null(space);
}

void conformance_close(void)
{
    ramie_space_free(space);
    space = NULL;
}

/* Criterion reports even an assertion that holds, which is slow in loops. */
void conformance_expect(int64_t actual, int64_t expected, const char *call, const char *file,
                        int line)
{
    if (actual != expected)
        cr_assert_fail("%s:%d: %s is %lld, not %lld", file, line, call, (long long)actual,
                       (long long)expected);
}

static int64_t find_number(const char *head, bool takes, ramie_time deadline)
{
    int64_t number;
    int error =
        (takes ? ramie_space_take : ramie_space_read)(space, RAMIE_TUPLE(head, &number), deadline);
    return error ? error : number;
}

int64_t take_number(const char *head)
{
    return find_number(head, true, RAMIE_NOWAIT);
}

void *take_numbered(void *head)
{
    return (void *)find_number(head, true, SOON);
}

void *read_numbered(void *head)
{
    return (void *)find_number(head, false, SOON);
}

static int add_row(const ramie_head_stats *row, void *context)
{
    ramie_head_stats *sum = context;
    if (!ramie_value_matches(row->head, sum->head))
        return 0;
    sum->tuples += row->tuples;
    sum->leases += row->leases;
    sum->waiters += row->waiters;
    sum->writes += row->writes;
    sum->takes += row->takes;
    return 0;
}

ramie_head_stats stats_of(ramie_value head)
{
    ramie_head_stats sum = {.head = head};
    OK(ramie_space_stats(space, add_row, &sum));
    return sum;
}

ramie_fiber *spawn_waiter(void *(*fn)(void *), void *arg)
{
    uint64_t before = stats_of(RAMIE_ANY).waiters;
    ramie_fiber *fiber;
    OK(ramie_spawn(&fiber, fn, arg));
    for (ramie_time deadline = SOON; stats_of(RAMIE_ANY).waiters == before;) {
        EXPECT(ramie_now() < deadline, true);
        ramie_sleep(50 * RAMIE_MICROSECOND);
    }
    return fiber;
}

int64_t join_number(ramie_fiber *fiber)
{
    void *result;
    OK(ramie_join(fiber, &result, SOON));
    return (intptr_t)result;
}
