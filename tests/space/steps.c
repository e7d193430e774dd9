/* The space under chosen interleavings, suspensions and failures. */
#include "space/actors.h"
#include "space/history.h"

enum {
    ENOUGH_STEPS = 100000
};

static ramie_space *space;
static history record;
static actor actors[ACTORS];
static const step *awaited[ACTORS];

static int await_step(ramie_space *in, const step *planned, int64_t *serial)
{
    ramie_value values[3];
    ramie_fields pattern = history_pattern(planned, values, serial);
    /* A second case of the same wait competes with the first. */
    ramie_case cases[2];
    uint32_t count = 1 + planned->began % 2;
    for (uint32_t i = 0; i < count; i++)
        cases[i] = (planned->verb == TAKE ? ramie_case_take : ramie_case_read)(in, pattern);
    return actor_await(cases, count);
}

static void follow_script(int index)
{
    for (int i = 0; i < STEPS_EACH; i++) {
        awaited[index] = &record.scripts[index].steps[i];
        history_perform(&record, &record.scripts[index].steps[i], await_step);
    }
}

static void start_scripts(uint64_t *random)
{
    history_begin(&record, space, 6, random);
    for (int i = 0; i < ACTORS; i++)
        actor_start(&actors[i], follow_script, i);
}

/* Whenever all who are left are parked, nothing may be there for any of them. */
static void finish_scripts(uint64_t *random)
{
    while (actors_interleave(actors, ACTORS, random)) {
        actor *parked = NULL;
        for (int i = 0; i < ACTORS; i++) {
            ramie_value values[3];
            int64_t serial;
            if (!actors[i].parked)
                continue;
            CHECK_EQ(ramie_space_count(space, history_pattern(awaited[i], values, &serial)), 0);
            parked = &actors[i];
        }
        CHECK(parked);
        parked->must_give_up = true;
        parked->parked = false;
    }
    history_end(&record);
    history_check(&record);
}

SCENARIO(every_interleaving_is_linearizable_and_strands_no_waiter)
{
    uint64_t random = scenario_seed(1);
    CHECK_OK(ramie_space_new(&space));
    for (long round = scenario_size(25000); round; round--) {
        start_scripts(&random);
        finish_scripts(&random);
    }
    ramie_space_free(space);
}

/* The first actor's first step is to hand a tuple to the second, which the third wants too. */
static void stage_hand_over(void)
{
    step taking = {TAKE, .head = HEADS - 1, .key = WILDCARD, .serial = NOTHING};
    record.scripts[0].steps[0] = (step){WRITE, .head = HEADS - 1, .serial = record.serials++};
    record.scripts[2].steps[0] = taking;
    taking.waits = true;
    record.scripts[1].steps[0] = taking;
    actor_run(&actors[1], ENOUGH_STEPS);
}

/* Suspends the first actor after `steps`, and returns whether it had more to do. The others must
 * get through their scripts, except for a wait that began earlier and whose wake it owes. */
static bool suspend_first(long plan, long steps)
{
    uint64_t random = scenario_seed(100 + plan);
    start_scripts(&random);
    for (int i = 1; i < ACTORS; i++)
        for (int at = 1; at < STEPS_EACH; at++)
            record.scripts[i].steps[at].waits = false;
    if (plan % 2)
        stage_hand_over();
    for (int i = 1; i < ACTORS && plan % 2 == 0; i++)
        actor_run(&actors[i], (long)scenario_random(&random, 200));
    bool goes_on = actor_run(&actors[0], steps) && !actors[0].parked;
    for (int i = ACTORS - 1; i; i--) {
        actors[i].must_give_up = true;
        if (actor_run(&actors[i], ENOUGH_STEPS))
            CHECK(actors[i].parked && awaited[i] == record.scripts[i].steps);
    }
    finish_scripts(&random);
    return goes_on;
}

SCENARIO(a_suspended_thread_stops_nobody)
{
    CHECK_OK(ramie_space_new(&space));
    for (long plan = scenario_size(100); plan; plan--) {
        for (long steps = 0; suspend_first(plan, steps); steps++)
            continue;
    }
    ramie_space_free(space);
}

static void write_answer(int index)
{
    CHECK_OK(ramie_space_write(space, RAMIE_TUPLE(index, 42), RAMIE_NOWAIT));
}

SCENARIO(wildcard_finds_what_a_suspended_writer_has_appended)
{
    bool goes_on = true;
    for (long steps = 0; goes_on; steps++) {
        CHECK_OK(ramie_space_new(&space));
        for (int head = 1; head < 12; head++)
            CHECK_OK(ramie_space_write(space, RAMIE_TUPLE(head, 0), RAMIE_NOWAIT));
        CHECK_EQ(ramie_space_read(space, RAMIE_TUPLE(RAMIE_ANY, 42), RAMIE_NOWAIT), -ETIMEDOUT);
        actor_start(&actors[0], write_answer, 0);
        goes_on = actor_run(&actors[0], steps);
        int found = ramie_space_read(space, RAMIE_TUPLE(0, 42), RAMIE_NOWAIT);
        CHECK_EQ(ramie_space_read(space, RAMIE_TUPLE(RAMIE_ANY, 42), RAMIE_NOWAIT), found);
        CHECK_EQ(ramie_space_count(space, RAMIE_TUPLE(RAMIE_ANY, 42)), found == 0);
        CHECK(!goes_on || !actor_run(&actors[0], ENOUGH_STEPS));
        ramie_space_free(space);
    }
}

/* ---- Leases, caps and watchers ---- */

enum {
    JOBS = 6
};

static int received[JOBS], written;
static ramie_id ids[JOBS];

static void produce(int)
{
    while (written < JOBS) {
        ramie_write_options options = {.id = &ids[written]};
        int error = ramie_space_write_with(space, RAMIE_TUPLE(written % 2, written), &options,
                                           RAMIE_NOWAIT);
        CHECK(!error || error == -ETIMEDOUT || error == -ENOMEM);
        if (error)
            return;
        if (written++ == 3)
            received[2] += !ramie_space_cancel(space, ids[2]);
    }
}

static void work(int index)
{
    for (int turn = index; turn < index + 5; turn++) {
        int64_t job;
        ramie_lease lease;
        ramie_fields pattern = RAMIE_TUPLE(turn % 3 ? ramie_integer(turn % 2) : RAMIE_ANY, &job);
        int error;
        if (turn % 4 == 0) {
            ramie_case c = ramie_case_take(space, pattern);
            if (!(error = actor_await(&c, 1)))
                received[job]++;
        } else if (!(error = ramie_space_lease(space, pattern, RAMIE_FOREVER, &lease, 0))) {
            CHECK_OK((turn % 2 ? ramie_space_release : ramie_space_acknowledge)(space, lease.id));
            received[job] += turn % 2 ? 0 : 1;
        }
        CHECK(!error || error == -ETIMEDOUT || error == -ENOMEM);
    }
}

/* Each job that was written must have been announced, and then have ended, once. */
static void check_notices(ramie_watcher *watcher, bool may_miss)
{
    int seen[JOBS] = {}, count = 0;
    for (ramie_notice notice; !ramie_watcher_next(watcher, &notice, RAMIE_NOWAIT);) {
        count += notice.tuple ? 1 : (int)notice.missed;
        if (!may_miss)
            CHECK_EQ(seen[ramie_tuple_field(notice.tuple, 1)->as.integer]++,
                     notice.change != RAMIE_WRITTEN);
        ramie_tuple_free(notice.tuple);
    }
    CHECK_EQ(count, 2 * written);
}

/* Returns whether the allocation with this number came to fail. */
static bool run_jobs(uint64_t *random, long failing)
{
    ramie_watcher *watcher;
    CHECK_OK(ramie_space_new_with(&space, &(ramie_space_options){.max_tuples = 4}));
    CHECK_OK(ramie_space_watch(space, RAMIE_ANY, RAMIE_ALL_CHANGES, 0, &watcher));
    written = 0;
    memset(received, 0, sizeof received);
    actors_fail_allocation(failing);
    for (int i = 0; i < ACTORS; i++)
        actor_start(&actors[i], i ? work : produce, i);
    while (actors_interleave(actors, ACTORS, random)) {
        for (int i = 0; i < ACTORS; i++) {
            actors[i].must_give_up = true;
            actors[i].parked = false;
        }
    }
    bool has_failed = actors_fail_allocation(0);
    for (int64_t job; !ramie_space_take(space, RAMIE_TUPLE(RAMIE_ANY, &job), RAMIE_NOWAIT);)
        received[job]++;
    /* A job that is cancelled while it is leased may be acknowledged all the same. */
    for (int job = 0; job < JOBS; job++)
        CHECK(received[job] == (job < written) || (job == 2 && received[job] == 2));
    check_notices(watcher, failing);
    ramie_watcher_free(watcher);
    for (int i = 0; i < 5; i++)
        CHECK_EQ(ramie_space_write(space, RAMIE_TUPLE(i), RAMIE_NOWAIT), i < 4 ? 0 : -ETIMEDOUT);
    ramie_space_free(space);
    return has_failed;
}

SCENARIO(every_job_ends_once_under_any_interleaving)
{
    uint64_t random = scenario_seed(2);
    for (long round = scenario_size(5000); round; round--)
        run_jobs(&random, 0);
}

static void miss_every_job(int index)
{
    double absent;
    CHECK_EQ(ramie_space_take(space, RAMIE_TUPLE(index, &absent), RAMIE_NOWAIT), -ETIMEDOUT);
}

SCENARIO(returning_leases_do_not_starve_a_long_search)
{
    CHECK_OK(ramie_space_new(&space));
    for (int job = 0; job < 50; job++)
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE(0, "job"), RAMIE_NOWAIT));
    actor_start(&actors[0], miss_every_job, 0);
    for (long steps = 0; actor_run(&actors[0], 20); steps += 20) {
        CHECK(steps < ENOUGH_STEPS);
        ramie_lease lease;
        CHECK_OK(ramie_space_lease(space, RAMIE_TUPLE(0, "job"), RAMIE_FOREVER, &lease, 0));
        CHECK_OK(ramie_space_release(space, lease.id));
    }
    ramie_space_free(space);
}

SCENARIO(a_failed_allocation_loses_nothing)
{
    for (long plan = scenario_size(30); plan; plan--) {
        uint64_t random;
        long failing = 0;
        do
            random = scenario_seed(200 + plan);
        while (run_jobs(&random, ++failing));
        CHECK(failing > 20);
    }
}
