#include "proof/traffic.h"

#include "support/scenario.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

typedef enum sort {
    FIBER,
    BOUND_FIBER,
    COROUTINE,
    THREAD,
    SORTS
} sort;

typedef struct run {
    traffic plan;
    route way;
    atomic_uchar *arrivals;
    int64_t total;
} run;

typedef struct actor {
    run *in;
    sort sort;
    bool puts;
    int64_t next, end; /* the items left to put, or as many to get */
    uint64_t random;
    long calls;
    ramie_fiber *fiber;
    pthread_t thread;
} actor;

static bool is_exhaustion(const run *in, int error)
{
    return in->plan.faulty && (error == -ENOMEM || error == -EMFILE || error == -EAGAIN);
}

static ramie_time draw_deadline(actor *self)
{
    uint64_t choice = self->in->plan.stormy ? scenario_random(&self->random, 8) : 7;
    if (choice < 4)
        return choice ? ramie_after((int64_t)scenario_random(&self->random, 100000)) : RAMIE_NOWAIT;
    return RAMIE_FOREVER;
}

static void forget_actor(void *self)
{
    ((actor *)self)->calls++;
}

/* Goes on until it is done or cancelled. */
static void *act(void *argument)
{
    static ramie_local own = RAMIE_LOCAL(forget_actor);
    actor *self = argument;
    run *in = self->in;
    bool noted = !ramie_local_set(&own, self);
    for (int error = 0; self->next < self->end && !(error && ramie_cancelled()); self->calls++) {
        int64_t item = self->next;
        ramie_time deadline = draw_deadline(self);
        error = self->puts ? in->plan.kind->put(&in->way, item, deadline)
                           : in->plan.kind->get(&in->way, &item, deadline);
        if (error && !(in->plan.stormy && (error == -ETIMEDOUT || error == -ECANCELED)) &&
            !is_exhaustion(in, error))
            scenario_fail(__FILE__, __LINE__, "%s, seed %#lx: error %d", in->plan.kind->name,
                          in->plan.seed, error);
        if (!error && !self->puts && (item < 0 || item >= in->total || in->arrivals[item]++))
            scenario_fail(__FILE__, __LINE__,
                          "%s, seed %#lx: item %ld arrived twice or was never sent",
                          in->plan.kind->name, in->plan.seed, item);
        self->next += !error;
        CHECK(!noted || ramie_local_get(&own) == self);
    }
    return NULL;
}

static void *act_in_coroutine(void *argument)
{
    actor *self = argument;
    ramie_coro *coro;
    int error = ramie_coro_new(&coro, act);
    CHECK(!error || is_exhaustion(self->in, error));
    if (!error) {
        CHECK_OK(ramie_coro_resume(coro, self, NULL));
        CHECK_OK(ramie_coro_free(coro));
    }
    return NULL;
}

/* Runs the actor as one fiber after another, cancelling each after a while. */
static void *supervise(void *argument)
{
    actor *self = argument;
    uint64_t random = ~self->random;
    ramie_spawn_options options = {.name = self->in->plan.kind->name,
                                   .stay_on_thread = self->sort == BOUND_FIBER};
    while (self->next < self->end) {
        ramie_fiber *fiber;
        int error = ramie_spawn_with(&fiber, self->sort == COROUTINE ? act_in_coroutine : act, self,
                                     &options);
        ramie_time deadline = self->in->plan.stormy
                                  ? ramie_after((int64_t)scenario_random(&random, 2000000))
                                  : RAMIE_FOREVER;
        if (!error && (error = ramie_join(fiber, NULL, deadline)) == -ETIMEDOUT)
            error = ramie_cancel_and_join(fiber, NULL);
        CHECK(!error || is_exhaustion(self->in, error));
    }
    return NULL;
}

static void start(actor *self)
{
    if (self->sort == THREAD)
        CHECK_OK(pthread_create(&self->thread, NULL, act, self));
    else if (self->in->plan.faulty) /* a supervisor that got no stack could not say so in time */
        CHECK_OK(pthread_create(&self->thread, NULL, supervise, self));
    else
        self->fiber = scenario_spawn(supervise, self);
}

long traffic_run(traffic plan)
{
    uint64_t random = plan.seed;
    int counts[] = {1 + (int)scenario_random(&random, (uint64_t)plan.actors),
                    1 + (int)scenario_random(&random, (uint64_t)plan.actors)};
    run in = {.plan = plan, .total = plan.items * counts[0]};
    for (int error; (error = plan.kind->open(&in.way, scenario_random(&random, 1024)));
         in.way = (route){}) {
        CHECK(is_exhaustion(&in, error));
        route_close(&in.way);
    }
    int count = counts[0] + counts[1];
    actor *actors = calloc((size_t)count, sizeof *actors);
    in.arrivals = calloc((size_t)in.total, sizeof *in.arrivals);
    CHECK(actors && in.arrivals);
    for (int i = 0; i < count; i++) {
        bool puts = i < counts[0];
        int64_t share = puts ? i : i - counts[0], shares = counts[!puts];
        uint64_t draw = scenario_random(&random, 2 * SORTS);
        actors[i] = (actor){.in = &in,
                            .sort = draw < SORTS ? (sort)draw : FIBER,
                            .puts = puts,
                            .next = in.total * share / shares,
                            .end = in.total * (share + 1) / shares,
                            .random = scenario_random(&random, UINT64_MAX)};
        start(&actors[i]);
    }
    long calls = 0;
    for (int i = 0; i < count; i++) {
        if (actors[i].fiber)
            scenario_join(actors[i].fiber);
        else
            pthread_join(actors[i].thread, NULL);
        calls += actors[i].calls;
    }
    for (int64_t item = 0; item < in.total; item++)
        CHECK_EQ(in.arrivals[item], 1);
    route_close(&in.way);
    free(in.arrivals);
    free(actors);
    return calls;
}
