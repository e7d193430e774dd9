#include "support/scenario.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct flow {
    long count, cap;
    long read_fails, map_fails, write_fails; /* at this item, or -1 */
    long read, discarded;
    atomic_long written;
    ramie_barrier *barrier;
    ramie_event *stalled; /* with it, the stream stays open at its end */
} flow;

static int read_number(void *argument, void *item)
{
    flow *self = argument;
    if (self->read == self->read_fails)
        return -EBADMSG;
    if (self->read == self->count && self->stalled) {
        ramie_event_set(self->stalled);
        return ramie_sleep_until(RAMIE_FOREVER);
    }
    if (self->read == self->count)
        return 0;
    CHECK(self->read - self->written < self->cap);
    *(long *)item = self->read++;
    return 1;
}

static int negate(void *argument, void *item, void *scratch)
{
    flow *self = argument;
    long number = *(long *)scratch = *(long *)item;
    uint64_t seed = scenario_seed((uint64_t)number);
    if (self->barrier)
        CHECK(ramie_barrier_wait(self->barrier, RAMIE_FOREVER) >= 0);
    while (!scenario_random(&seed, 3))
        ramie_yield();
    *(long *)item = -*(long *)scratch;
    return number >= self->map_fails && self->map_fails >= 0 ? (int)number + 1 : 0;
}

static int write_number(void *argument, void *item)
{
    flow *self = argument;
    CHECK_EQ(*(long *)item, -self->written);
    return self->written++ == self->write_fails ? -ENOSPC : 0;
}

static void discard_number(void *argument, void *item)
{
    flow *self = argument;
    CHECK_EQ(labs(*(long *)item), self->written + self->discarded++);
}

static void *run_flow(void *argument)
{
    flow *self = argument;
    ramie_pipeline stages = {sizeof(long), (size_t)self->cap, read_number,
                             negate,       write_number,      discard_number};
    ramie_parallel_options options = {.scratch_size = sizeof(long)};
    int status = ramie_parallel_map(&stages, self, &options);
    CHECK_EQ(self->written + self->discarded, self->read);
    return (void *)(intptr_t)status;
}

static flow flow_of(long count, long cap)
{
    return (flow){.count = count, .cap = cap, .read_fails = -1, .map_fails = -1, .write_fails = -1};
}

SCENARIO(keeps_order_and_its_cap_and_fails_as_a_loop_would)
{
    uint64_t seed = scenario_seed(2);
    for (long round = 0; round < scenario_size(400); round++) {
        long count = (long)scenario_random(&seed, 500);
        flow self = flow_of(count, 1 + (long)scenario_random(&seed, 12));
        long at = (long)scenario_random(&seed, (uint64_t)count + 1);
        long stage = at == count ? 0 : round % 4;
        long *fails[] = {&(long){}, &self.read_fails, &self.map_fails, &self.write_fails};
        const long statuses[] = {0, -EBADMSG, at + 1, -ENOSPC};
        const long written[] = {count, at, at, at + 1};
        *fails[stage] = at;
        CHECK_EQ((intptr_t)run_flow(&self), statuses[stage]);
        CHECK_EQ(self.written, written[stage]);
    }
}

SCENARIO(fills_its_cap_while_stages_wait)
{
    ramie_barrier barrier;
    CHECK_OK(ramie_barrier_init(&barrier, 50));
    flow self = flow_of(200, 50);
    self.barrier = &barrier;
    CHECK(!run_flow(&self));
    CHECK_EQ(self.written, 200);
}

SCENARIO(failure_or_cancellation_ends_a_reader_that_waits)
{
    ramie_event stalled = {};
    flow self = flow_of(10, 4);
    self.stalled = &stalled;
    ramie_fiber *fiber = scenario_spawn(run_flow, &self);
    CHECK_OK(ramie_event_wait(&stalled, RAMIE_FOREVER));
    void *result;
    CHECK_OK(ramie_cancel_and_join(fiber, &result));
    CHECK_EQ((intptr_t)result, -ECANCELED);

    self = flow_of(10, 4);
    self.stalled = &stalled;
    self.write_fails = 9;
    CHECK_EQ((intptr_t)run_flow(&self), -ENOSPC);
}
