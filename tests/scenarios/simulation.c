/* The deterministic scheduler. */
#include "support/scenario.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define HOUR (3600 * RAMIE_SECOND)

static ramie_simulation_outcome simulate(void *(*fn)(void *), void *arg, uint64_t seed)
{
    ramie_simulation_outcome outcome;
    CHECK_OK(ramie_simulate(fn, arg, &(ramie_simulation){.seed = seed}, &outcome));
    return outcome;
}

static void *time_out(void *result)
{
    ramie_event never = {};
    ramie_time began = ramie_now();
    CHECK_OK(ramie_sleep(HOUR));
    CHECK_EQ(ramie_event_wait(&never, ramie_after(24 * HOUR)), -ETIMEDOUT);
    CHECK_EQ(ramie_now() - began, 25 * HOUR);
    CHECK_EQ(ramie_simulate(time_out, NULL, NULL, NULL), -EBUSY);
    return result;
}

SCENARIO(timeouts_take_no_time)
{
    ramie_time before = ramie_now();
    ramie_simulation_outcome outcome = simulate(time_out, &outcome, 0);
    CHECK(outcome.result == &outcome && outcome.elapsed == 25 * HOUR);
    CHECK(ramie_now() >= before && ramie_now() < before + HOUR);
    CHECK_EQ(ramie_simulate(NULL, NULL, NULL, NULL), -EINVAL);
}

/* ---- A little of everything, whose order goes into a digest ---- */

static struct {
    uint64_t digest;
    ramie_chan *channels[2];
    ramie_mutex lock;
    ramie_space *space;
    ramie_io pair[2];
} world;

static void record(int64_t event)
{
    CHECK_EQ(gettid(), getpid());
    world.digest = (world.digest + (uint64_t)event + (uint64_t)ramie_now()) * 0x9E3779B97F4A7C15U;
}

static void *offloaded(void *id)
{
    record((intptr_t)id);
    return NULL;
}

static int record_range(void *, size_t begin, size_t end, void *)
{
    record((int64_t)(begin * 100 + end));
    return 0;
}

static void act(int id, uint32_t choice)
{
    ramie_time soon = ramie_after(ramie_simulation_random(3) * RAMIE_SECOND + 1);
    int64_t number = 0;
    ramie_future_slot slots[2];
    ramie_task *task;
    ramie_case cases[] = {ramie_case_recv(world.channels[0], &number),
                          ramie_case_recv(world.channels[1], &number)};
    switch (choice) {
    case 0:
        record(ramie_chan_send(world.channels[id % 2], &(int64_t){id}, soon));
        break;
    case 1:
        record(ramie_select(cases, 2, soon));
        break;
    case 2:
        ramie_mutex_lock(&world.lock);
        ramie_yield();
        ramie_mutex_unlock(&world.lock);
        break;
    case 3:
        CHECK_OK(ramie_space_write(world.space, RAMIE_TUPLE(id, id), soon));
        break;
    case 4:
        record(ramie_space_take(world.space, RAMIE_TUPLE(RAMIE_ANY, &number), soon));
        break;
    case 5:
        CHECK_EQ(ramie_write(world.pair[0], &id, 1, soon), 1);
        break;
    case 6:
        record(ramie_read(world.pair[1], &number, 1, soon));
        break;
    case 7:
        CHECK_OK(ramie_offload(offloaded, (void *)(intptr_t)id, NULL, soon));
        break;
    case 8:
        CHECK_OK(ramie_parallel_for(20, record_range, NULL, NULL));
        break;
    default:
        CHECK_OK(ramie_task_spawn(
            &task, ramie_future_timeout(slots, ramie_future_case(slots + 1, cases[0]), soon)));
        CHECK_OK(ramie_task_join(task, &id, RAMIE_FOREVER));
    }
    record(id + number);
}

static int act_at_random(void *id)
{
    for (int i = 0; i < 20; i++)
        act((int)(intptr_t)id, ramie_simulation_random(10));
    return 0;
}

static void *do_everything(void *unused)
{
    world.digest = 0;
    CHECK_OK(ramie_chan_new(&world.channels[0], sizeof(int64_t), 0) ||
             ramie_chan_new(&world.channels[1], sizeof(int64_t), 2) ||
             ramie_space_new(&world.space) || ramie_socket_pair(world.pair, SOCK_STREAM));
    ramie_scope *scope;
    CHECK_OK(ramie_scope_open(&scope, NULL));
    for (intptr_t id = 0; id < 6; id++)
        CHECK_OK(ramie_scope_spawn(scope, act_at_random, (void *)id));
    CHECK_OK(ramie_scope_close(scope));
    ramie_space_free(world.space);
    for (int i = 0; i < 2; i++) {
        ramie_chan_free(world.channels[i]);
        ramie_close(world.pair[i]);
    }
    return unused;
}

SCENARIO(a_seed_replays_exactly_on_one_thread)
{
    uint64_t previous = 0;
    for (long stream = 0; stream < scenario_size(40); stream++) {
        ramie_simulation_outcome first = simulate(do_everything, NULL, scenario_seed(stream));
        uint64_t digest = world.digest;
        CHECK(digest != previous);
        ramie_simulation_outcome again = simulate(do_everything, NULL, scenario_seed(stream));
        CHECK(world.digest == digest && !memcmp(&first, &again, sizeof first));
        previous = digest;
    }
    CHECK_OK(ramie_start(NULL));
}

static int order;

static void *append_digit(void *digit)
{
    order = order * 4 + (int)(intptr_t)digit;
    return NULL;
}

static void *spawn_three(void *unused)
{
    for (intptr_t digit = 1; digit <= 3; digit++)
        CHECK_OK(ramie_spawn(NULL, append_digit, (void *)digit));
    return unused;
}

SCENARIO(seeds_reach_every_order)
{
    uint64_t seen = 0;
    for (uint64_t seed = 0; __builtin_popcountll(seen) < 6; seed++) {
        CHECK(seed < 500);
        order = 0;
        simulate(spawn_three, NULL, seed);
        seen |= UINT64_C(1) << order;
    }
}

/* ---- Runs that do not end ---- */

static char report[1024];

static int simulate_and_report(void *(*fn)(void *), uint64_t seed)
{
    ramie_simulation options = {.seed = seed,
                                .max_turns = 2000,
                                .patience = RAMIE_MILLISECOND,
                                .report = fmemopen(report, sizeof report, "w")};
    int status = ramie_simulate(fn, NULL, &options, NULL);
    fclose(options.report);
    return status;
}

static void check_report_has(const char *text)
{
    if (!strstr(report, text))
        scenario_fail(__FILE__, __LINE__, "no \"%s\" in:\n%s", text, report);
}

static int cleaned_up;

static void *select_in_vain(void *unused)
{
    ramie_event never = {};
    CHECK_OK(ramie_socket_pair(world.pair, SOCK_STREAM));
    ramie_case cases[] = {
        ramie_case_event(&never), {}, ramie_case_fd(ramie_io_fd(world.pair[0]), POLLIN)};
    CHECK_EQ(ramie_select(cases, 3, RAMIE_FOREVER), -ECANCELED);
    cleaned_up += !ramie_close(world.pair[0]) && !ramie_close(world.pair[1]);
    return unused;
}

static void *join_in_vain(void *unused)
{
    ramie_fiber *child;
    CHECK_OK(ramie_sleep(HOUR) || ramie_spawn_with(&child, select_in_vain, NULL,
                                                   &(ramie_spawn_options){.name = "two\nlines"}));
    CHECK_EQ(ramie_join(child, NULL, RAMIE_FOREVER), -ECANCELED);
    cleaned_up += !ramie_cancel_and_join(child, NULL);
    return unused;
}

SCENARIO(a_deadlock_is_reported_and_cleaned_up)
{
    CHECK_EQ(simulate_and_report(join_in_vain, 7), -EDEADLK);
    check_report_has("ramie: deadlock with seed 7, after ");
    check_report_has(
        " turns and 3600 s\n  fiber 1 \"main\" waits: join fiber 2 \"two\\u000alines\"\n  "
        "fiber 2 \"two\\u000alines\" waits: event 0x");
    check_report_has(", or descriptor ");
    CHECK_EQ(cleaned_up, 2);
}

static ramie_mutex locks[2];

static void *lock_both(void *first)
{
    ramie_mutex_lock(&locks[first != NULL]);
    ramie_mutex_lock(&locks[first == NULL]);
    ramie_mutex_unlock(&locks[0]);
    ramie_mutex_unlock(&locks[1]);
    return NULL;
}

static void *lock_in_both_orders(void *unused)
{
    memset(locks, 0, sizeof locks);
    CHECK_OK(ramie_spawn(NULL, lock_both, NULL) || ramie_spawn(NULL, lock_both, locks));
    return unused;
}

SCENARIO(some_seed_finds_a_lock_order_deadlock)
{
    uint64_t seed = 0;
    while (!simulate_and_report(lock_in_both_orders, seed))
        CHECK(++seed < 100);
    CHECK_EQ(simulate_and_report(lock_in_both_orders, seed), -EDEADLK);
    check_report_has("  fiber 2 waits: mutex 0x");
    check_report_has("  fiber 3 waits: mutex 0x");
    check_report_has(", held by fiber 2\n");
    check_report_has(", held by fiber 3\n");
    simulate(time_out, NULL, 0);
}

static void *lock_and_end(void *unused)
{
    ramie_mutex_lock(&locks[0]);
    return unused;
}

static void *lock_what_was_left_locked(void *unused)
{
    ramie_fiber *first;
    memset(locks, 0, sizeof locks);
    CHECK_OK(ramie_spawn(&first, lock_and_end, NULL) || ramie_join(first, NULL, RAMIE_FOREVER));
    return lock_and_end(unused);
}

SCENARIO(a_report_names_a_holder_that_has_ended)
{
    CHECK_EQ(simulate_and_report(lock_what_was_left_locked, 0), -EDEADLK);
    check_report_has(", held by a fiber that has ended");
}

static void *tick_for_ever(void *unused)
{
    while (!ramie_sleep(RAMIE_SECOND))
        ;
    return unused;
}

SCENARIO(a_run_with_no_end_is_cut_short)
{
    CHECK_EQ(simulate_and_report(tick_for_ever, 0), -ELOOP);
    check_report_has(
        "ramie: no end with seed 0, after 2000 turns and 999 s\n  fiber 1 \"main\" waits: sleep\n");
}

static void *set_flag_later(void *flag)
{
    *(bool *)flag = !ramie_sleep(2 * RAMIE_MILLISECOND);
    return NULL;
}

static void *spin_and_run_a_child(void *unused)
{
    bool flag = false;
    CHECK_OK(ramie_spawn(NULL, set_flag_later, &flag));
    while (!flag)
        ramie_yield();
    CHECK_EQ(
        ramie_process_run((const char *[]){"sh", "-c", "exit 4", NULL}, NULL, ramie_after(HOUR)),
        4);
    return unused;
}

SCENARIO(the_clock_moves_for_a_spinner_and_waits_for_a_child)
{
    CHECK_OK(ramie_simulate(spin_and_run_a_child, NULL,
                            &(ramie_simulation){.patience = 60 * RAMIE_SECOND}, NULL));
}
