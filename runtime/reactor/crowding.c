/* Fibers that meet at one lock, channel or lane every few hundred nanoseconds can be several times
 * slower on two cores than on one. Whether they are depends on what a cache line's trip costs, and
 * on data that the runtime cannot see, so it is found by trial: for a few ticks half of the workers
 * sit on the bench, and they stay there if the program then makes more calls to the runtime. Later
 * trials go both ways, and each that changes nothing puts the next one off for longer.
 *
 * Invariant: workers are benched only while each that serves is idle or makes calls at that pace,
 * averaged over a tick. A tick that finds one stuck or slower brings all of them back. */
#include "reactor/crowding.h"

#include "sched/carrier.h"

enum {
    CALL_NS = 2000,       /* a busy worker whose calls are further apart is in longer jobs */
    COLLISION_NS = 30000, /* unless it is others that hold it up */
    MEETING_NS = 250000,  /* collisions and thefts that are further apart do no harm */
    SETTLING_TICKS = 1,
    MEASURED_TICKS = 2,
};

#define WORTHWHILE 1.1
#define DECISIVE 1.3
#define FIRST_PAUSE (4 * RAMIE_MILLISECOND)
/* Each trial of more workers costs as much as the crowding did, but a wrong bench costs cores. */
#define LONGEST_PAUSE_BENCHED (128 * RAMIE_MILLISECOND)
#define LONGEST_PAUSE (4 * RAMIE_SECOND)

/* What the pinned workers have done since the last tick. */
typedef struct activity {
    uint64_t calls, collisions;
    uint32_t brisk; /* workers that kept the pace */
    bool any_slow;
} activity;

static activity look(uint32_t workers, int64_t span)
{
    activity found = {.any_slow = ramie_load(&ramie_crew.any_stuck, relaxed)};
    for (uint32_t i = 0; i < workers; i++) {
        ramie_worker *worker = ramie_crew.all[i];
        ramie_carrier *carrier = worker->carrier;
        /* Acquire: pairs with carry(). */
        ramie_pace *pace = ramie_load(&carrier->pace, acquire);
        if (!pace)
            continue;
        uint32_t calls = ramie_pace_read(&pace->calls) - carrier->calls;
        uint32_t collisions = ramie_pace_read(&pace->collisions) - carrier->collisions;
        uint32_t idlings = ramie_pace_read(&pace->idlings) - carrier->idlings;
        carrier->calls += calls;
        carrier->collisions += collisions;
        carrier->idlings += idlings;
        bool brisk = (int64_t)calls * CALL_NS + (int64_t)collisions * COLLISION_NS >= span;
        found.calls += calls;
        found.collisions += collisions;
        found.brisk += brisk;
        found.any_slow |= !brisk && !idlings && ramie_load(&worker->rest, relaxed) == RAMIE_AWAKE;
    }
    return found;
}

static void begin_measuring(ramie_crowding *self, int settling_ticks)
{
    self->ticks = -settling_ticks;
    self->span = 0;
    self->calls = self->meetings = 0;
}

static void bench(ramie_crowding *self, uint32_t workers, uint32_t count)
{
    if (count == self->benched)
        return;
    for (uint32_t i = 1; i < workers; i++)
        ramie_carrier_assign(ramie_crew.all[i],
                             i < workers - count ? RAMIE_SERVES_ALL : RAMIE_SERVES_NONE);
    self->benched = count;
    begin_measuring(self, SETTLING_TICKS);
}

static void end_trial(ramie_crowding *self, int64_t pause, ramie_time now)
{
    int64_t longest = self->benched ? LONGEST_PAUSE_BENCHED : LONGEST_PAUSE;
    self->pause = pause < FIRST_PAUSE ? FIRST_PAUSE : pause < longest ? pause : longest;
    self->trial_at = now + self->pause;
    self->in_trial = false;
}

static void judge_trial(ramie_crowding *self, uint32_t workers, double rate, ramie_time now)
{
    double gain_from_fewer = self->went_up ? self->rate_before / rate : rate / self->rate_before;
    if (self->went_up != (gain_from_fewer >= WORTHWHILE)) {
        end_trial(self, FIRST_PAUSE, now);
        return;
    }
    int64_t pause = self->pause > FIRST_PAUSE ? self->pause : FIRST_PAUSE;
    bench(self, workers, self->before);
    end_trial(self, pause * (self->rate_before >= DECISIVE * rate ? 8 : 2), now);
}

static void begin_trial(ramie_crowding *self, uint32_t workers, uint32_t brisk, double rate)
{
    bool may_go_down = brisk > 1 && self->meetings >= (uint64_t)self->span / MEETING_NS;
    if (!self->benched && !may_go_down)
        return;
    uint32_t serving = workers - self->benched;
    self->went_up = self->benched && (!may_go_down || !self->went_up);
    self->before = self->benched;
    self->rate_before = rate;
    self->in_trial = true;
    bench(self, workers,
          !self->went_up          ? workers - brisk / 2
          : 2 * serving < workers ? workers - 2 * serving
                                  : 0);
}

void ramie_crowding_adjust(ramie_crowding *self, ramie_time now)
{
    uint32_t workers = ramie_load(&ramie_crew.workers, relaxed);
    if (workers == 1)
        return;
    int64_t span = now - self->ticked_at;
    activity found = look(workers, span);
    uint64_t thefts = ramie_tally_sum(RAMIE_THEFTS) - self->thefts;
    self->thefts += thefts;
    self->ticked_at = now;

    if (found.any_slow || !found.brisk) {
        bench(self, workers, 0);
        if (self->in_trial)
            end_trial(self, self->went_up ? FIRST_PAUSE : 2 * self->pause, now);
        begin_measuring(self, 0);
        return;
    }
    if (self->ticks++ < 0)
        return;
    self->span += span;
    self->calls += found.calls;
    self->meetings += found.collisions + thefts;
    if (self->ticks < MEASURED_TICKS)
        return;

    double rate = (double)(self->calls + 1) / (double)self->span;
    if (self->in_trial)
        judge_trial(self, workers, rate, now);
    else if (now >= self->trial_at)
        begin_trial(self, workers, found.brisk, rate);
    if (self->ticks >= 0)
        begin_measuring(self, 0);
}
