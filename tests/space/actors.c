#include "space/actors.h"

#include "sched/wait.h"
#include "space/epoch.h"
#include "sys/syscall.h"

#include <stdlib.h>

/* The space's keeper runs on real workers, which are not steered. */
static thread_local actor *running;
static thread_local long allocations_left;

void *ramie_steer_atomic(const volatile void *address, bool)
{
    if (running && !running->steps_left--)
        ramie_coro_yield(NULL);
    return (void *)address;
}

void ramie_steer_spin(void)
{
}

long ramie_steer_syscall(long number, ...)
{
    /* The space asks only for random bytes. */
    CHECK_EQ(number, SYS_getrandom);
    errno = EAGAIN;
    return -1;
}

bool actors_fail_allocation(long number)
{
    bool has_failed = !allocations_left;
    allocations_left = number;
    return has_failed;
}

#define FALLIBLE(name, parameters, arguments)                                                      \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return allocations_left && !--allocations_left ? NULL : __real_##name arguments;           \
    }
FALLIBLE(ramie_alloc, (size_t size), (size))
FALLIBLE(ramie_alloc_zeroed, (size_t size), (size))
FALLIBLE(ramie_alloc_lines, (size_t size), (size))
FALLIBLE(ramie_realloc, (void *block, size_t size), (block, size))

static void *enact(void *argument)
{
    actor *self = argument;
    self->act(self->index);
    return NULL;
}

void actor_start(actor *self, void (*act)(int index), int index)
{
    *self = (actor){act, index, .participant = self->participant};
    CHECK_OK(ramie_coro_new_sized(&self->coro, enact, 64 << 10));
}

bool actor_run(actor *self, long steps)
{
    if (!self->coro)
        return false;
    ramie_participant *own = ramie_this_thread()->participant;
    ramie_this_thread()->participant = self->participant;
    /* It frees all that it may as soon as it may, for AddressSanitizer to see who minds. */
    if (self->participant)
        self->participant->retired_bytes = 64 * RAMIE_COLLECT_AT;
    self->steps_left = steps;
    running = self;
    int goes_on = ramie_coro_resume(self->coro, self, NULL);
    running = NULL;
    self->participant = ramie_this_thread()->participant;
    ramie_this_thread()->participant = own;
    if (!goes_on) {
        CHECK_OK(ramie_coro_free(self->coro));
        self->coro = NULL;
    }
    return goes_on;
}

int actors_interleave(actor *actors, int count, uint64_t *random)
{
    uint64_t longest = 2 << 2 * scenario_random(random, 5);
    for (;;) {
        int ready = 0, parked = 0;
        for (int i = 0; i < count; i++) {
            parked += actors[i].parked;
            ready += actors[i].coro && !actors[i].parked;
        }
        if (!ready)
            return parked;
        actor *chosen = &actors[scenario_random(random, count)];
        chosen->must_give_up |= chosen->parked && !scenario_random(random, 1024 / longest + 1);
        actor_run(chosen, 1 + (long)scenario_random(random, longest));
    }
}

typedef struct sleeper {
    ramie_waiter waiter;
    actor *actor;
    bool woken;
} sleeper;

static void wake(ramie_waiter *waiter)
{
    sleeper *self = (sleeper *)waiter;
    CHECK(!self->woken);
    self->woken = true;
    self->actor->parked = false;
}

static void destroy(ramie_waiter *waiter)
{
    free(waiter);
}

int actor_await(ramie_case *cases, uint32_t count)
{
    static const ramie_target target = {.wake = wake, .destroy = destroy};
    sleeper *self = calloc(1, sizeof *self);
    CHECK(self);
    ramie_waiter_init(&self->waiter, &target);
    self->actor = running;
    ramie_wait wait = {.waiter = &self->waiter, .cases = cases, .count = count};
    int index;
    while ((index = ramie_wait_start(&wait, RAMIE_FOREVER)) == RAMIE_PENDING) {
        while (!self->woken && !(running->must_give_up && ramie_wait_withdraw(&wait))) {
            if ((running->parked = !self->woken))
                ramie_coro_yield(NULL);
            running->parked = false;
        }
        self->woken = running->must_give_up = false;
        if ((index = ramie_wait_finish(&wait)) != RAMIE_PENDING)
            break;
    }
    int result = index < 0 ? -ETIMEDOUT : cases[index].result;
    for (uint32_t i = 0; i < count; i++)
        ramie_case_free(&cases[i]);
    ramie_waiter_release(&self->waiter);
    return result;
}
