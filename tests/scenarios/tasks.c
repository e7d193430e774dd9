/* Wakers, tasks, promises, and the ways in which fibers and futures wait for each other. */
#include "support/scenario.h"

#include <pthread.h>
#include <stdatomic.h>

static int join(ramie_task *task)
{
    int result;
    CHECK_OK(ramie_task_join(task, &result, RAMIE_FOREVER));
    return result;
}

static ramie_task *spawn(ramie_future *future)
{
    ramie_task *task;
    CHECK_OK(ramie_task_spawn(&task, future));
    return task;
}

/* Ends once `count` reaches `goal`. Its first poll publishes a waker. */
typedef struct counter {
    ramie_future future;
    ramie_waker *waker;
    ramie_event polled;
    atomic_long count;
    long goal;
    atomic_bool polling;
} counter;

static int poll_counter(ramie_future *future, ramie_waker *waker)
{
    counter *self = (counter *)future;
    CHECK(!atomic_exchange(&self->polling, true));
    CHECK(!ramie_in_fiber());
    if (!self->waker) {
        self->waker = ramie_waker_clone(waker);
        ramie_event_set(&self->polled);
    }
    bool ready = self->count >= self->goal;
    self->polling = false;
    return ready ? 42 : RAMIE_PENDING;
}

/* With two of these, half of the wakes come after the goal is reached. */
static void *count_and_wake(void *argument)
{
    counter *self = argument;
    CHECK_OK(ramie_event_wait(&self->polled, RAMIE_FOREVER));
    ramie_waker *waker = ramie_waker_clone(self->waker);
    for (long i = 0; i < self->goal; i++) {
        self->count++;
        ramie_waker_wake(waker);
    }
    ramie_waker_release(waker);
    return NULL;
}

SCENARIO(wakes_from_any_thread_are_neither_lost_nor_concurrent)
{
    for (int round = 0; round < 12; round++) {
        counter self = {.future.poll = poll_counter, .goal = scenario_size(5000)};
        pthread_t threads[2];
        int thread_count = 1 + round / 2 % 2;
        for (int i = 0; i < thread_count; i++)
            CHECK_OK(pthread_create(&threads[i], NULL, count_and_wake, &self));
        CHECK_EQ(round % 2 ? join(spawn(&self.future)) : ramie_await(&self.future, RAMIE_FOREVER),
                 42);
        for (int i = 0; i < thread_count; i++)
            CHECK_OK(pthread_join(threads[i], NULL));
        CHECK_OK(ramie_stop(RAMIE_FOREVER));
        ramie_waker_wake(self.waker);
        ramie_waker_release(self.waker);
    }
}

/* Sums what it receives, and sends each running sum on. */
typedef struct summer {
    ramie_steps steps;
    ramie_future_slot slot;
    ramie_chan *in, *out;
    int item, sum;
} summer;

static int poll_summer(ramie_future *future, ramie_waker *waker)
{
    summer *self = (summer *)future;
    int status = 0;
    RAMIE_STEPS (future, waker) {
        while (status == 0) {
            RAMIE_AWAIT(status,
                        ramie_future_case(&self->slot, ramie_case_recv(self->in, &self->item)));
            if (status < 0)
                break;
            self->sum += self->item;
            RAMIE_AWAIT(status,
                        ramie_future_case(&self->slot, ramie_case_send(self->out, &self->sum)));
        }
        ramie_chan_close(self->out);
    }
    return status;
}

static ramie_chan *new_channel(void)
{
    ramie_chan *chan;
    CHECK_OK(ramie_chan_new(&chan, sizeof(int), 0));
    return chan;
}

static void *talk_to_summer(void *cancels)
{
    summer self = {.steps.future.poll = poll_summer, .in = new_channel(), .out = new_channel()};
    ramie_task *task;
    CHECK_OK(ramie_task_spawn_copy(&task, &self.steps.future, sizeof self));
    int sum;
    for (int i = 1; i <= 500; i++) {
        CHECK_OK(ramie_chan_send(self.in, &i, RAMIE_FOREVER));
        CHECK_OK(ramie_chan_recv(self.out, &sum, RAMIE_FOREVER));
        CHECK_EQ(sum, i * (i + 1) / 2);
    }
    CHECK_EQ(ramie_task_join(task, NULL, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    if (cancels)
        ramie_task_cancel(task);
    else
        ramie_chan_close(self.in);
    CHECK_EQ(ramie_chan_recv(self.out, &sum, RAMIE_FOREVER), -EPIPE);
    CHECK_EQ(join(task), cancels ? -ECANCELED : -EPIPE);
    ramie_chan_free(self.in);
    ramie_chan_free(self.out);
    return NULL;
}

SCENARIO(steps_go_on_where_they_stopped_and_clean_up_when_dropped)
{
    talk_to_summer(NULL);
    scenario_join(scenario_spawn(talk_to_summer, "cancel"));
}

static void *sleep_then_answer(void *answer)
{
    CHECK_OK(ramie_sleep(RAMIE_MILLISECOND));
    return answer;
}

SCENARIO(future_awaits_a_fiber_and_a_task)
{
    void *answer = NULL;
    int inner_result = -1;
    ramie_future_slot inner, outer;
    ramie_fiber *fiber = scenario_spawn(sleep_then_answer, &answer);
    ramie_task *task = spawn(ramie_future_case(&inner, ramie_case_join(fiber, &answer)));
    CHECK_OK(join(spawn(ramie_future_case(&outer, ramie_case_task(task, &inner_result)))));
    CHECK_OK(inner_result);
    CHECK(answer == &answer);
}

static ramie_promise *new_promise(void)
{
    ramie_promise *promise;
    CHECK_OK(ramie_promise_new(&promise));
    return promise;
}

static void *complete(void *promise)
{
    return (void *)(intptr_t)ramie_promise_complete(promise, 7, promise);
}

SCENARIO(promised_value_has_exactly_one_owner)
{
    uint64_t seed = scenario_seed(1);
    for (long i = scenario_size(1000); i--;) {
        ramie_promise *promise = new_promise();
        ramie_fiber *producer = scenario_spawn(complete, promise);
        ramie_time deadline = ramie_after((int64_t)scenario_random(&seed, 4000) - 1000);
        int result = ramie_await(ramie_promise_future(promise), deadline);
        CHECK(ramie_promise_value(promise) == (result == 7 ? promise : NULL));
        ramie_promise_free(promise);
        CHECK_EQ((intptr_t)scenario_join(producer), result == 7 ? 0 : -EPIPE);
        CHECK(result == 7 || result == -ETIMEDOUT);
    }
}

static void *select_futures_and_tasks(void *unused)
{
    ramie_promise *first = new_promise(), *second = new_promise();
    int result = 0;
    ramie_task *task = spawn(ramie_promise_future(second));
    ramie_case cases[] = {ramie_case_future(ramie_promise_future(first)),
                          ramie_case_task(task, &result), ramie_case_task(task, &result)};
    CHECK_EQ(ramie_select(cases, 3, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);

    ramie_fiber *producer = scenario_spawn(complete, second);
    CHECK(ramie_select(cases, 3, RAMIE_FOREVER) >= 1);
    CHECK_EQ(result, 7);
    CHECK(!scenario_join(producer));

    producer = scenario_spawn(complete, first);
    CHECK_EQ(ramie_select(cases, 1, RAMIE_FOREVER), 0);
    CHECK_EQ(cases[0].result, 7);
    CHECK(!scenario_join(producer));
    ramie_promise_free(first);
    ramie_promise_free(second);
    return unused;
}

SCENARIO(futures_and_tasks_are_cases_of_select)
{
    select_futures_and_tasks(NULL);
    for (int i = 0; i < 10; i++)
        scenario_join(scenario_spawn(select_futures_and_tasks, NULL));
}

static int poll_restless(ramie_future *, ramie_waker *waker)
{
    ramie_waker_wake(waker);
    return RAMIE_PENDING;
}

/* Waits for ever on an event that is always set. */
typedef struct greedy {
    ramie_steps steps;
    ramie_future_slot slot;
    ramie_event event;
} greedy;

static int poll_greedy(ramie_future *future, ramie_waker *waker)
{
    greedy *self = (greedy *)future;
    int status = 0;
    RAMIE_STEPS (future, waker) {
        ramie_event_set(&self->event);
        while (status == 0)
            RAMIE_AWAIT(status, ramie_future_case(&self->slot, ramie_case_event(&self->event)));
    }
    return status;
}

static void *outlast(void *fresh)
{
    greedy self = *(greedy *)fresh;
    ramie_task *task = spawn(&self.steps.future);
    CHECK_OK(ramie_sleep(2 * RAMIE_MILLISECOND));
    ramie_task_cancel(task);
    CHECK_EQ(join(task), -ECANCELED);

    self = *(greedy *)fresh;
    ramie_case ended = ramie_case_future(&self.steps.future);
    CHECK_EQ(ramie_select(&ended, 1, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    CHECK_EQ(ramie_await(&self.steps.future, ramie_after(RAMIE_MILLISECOND)), -ETIMEDOUT);
    return NULL;
}

SCENARIO(endless_futures_starve_nobody_and_meet_deadlines)
{
    CHECK_OK(ramie_start(&(ramie_config){.no_spares = true}));
    for (int i = 0; i < 2; i++) {
        greedy fresh = {.steps.future.poll = i ? poll_greedy : poll_restless};
        scenario_join(scenario_spawn(outlast, &fresh));
        outlast(&fresh);
    }
}

static ramie_future *count_nap(int result, void *naps)
{
    *(atomic_long *)naps += result == 0;
    return NULL;
}

SCENARIO(stop_waits_for_detached_tasks)
{
    static ramie_future_slot sleeps[500], chains[500];
    atomic_long naps = 0;
    for (int i = 0; i < 500; i++) {
        ramie_future *nap = ramie_future_sleep_until(&sleeps[i], ramie_after(i * 4000));
        ramie_future *chain = ramie_future_then(&chains[i], nap, count_nap, &naps);
        if (i % 2)
            CHECK_OK(ramie_task_spawn(NULL, chain));
        else
            ramie_task_detach(spawn(chain));
    }
    CHECK_OK(ramie_stop(RAMIE_FOREVER));
    CHECK_EQ(naps, 500);
}

/* The pattern and its string are gone by the time the future is polled. */
static ramie_future *take_job(ramie_future_slot *slot, ramie_space *space, int64_t *id)
{
    char head[] = "job";
    return ramie_future_case(slot, ramie_case_take(space, RAMIE_TUPLE(head, id)));
}

SCENARIO(future_owns_its_pattern_and_loses_no_tuple)
{
    ramie_space *space;
    CHECK_OK(ramie_space_new(&space));
    uint64_t seed = scenario_seed(2);
    for (int64_t job = 0; job < scenario_size(900); job++) {
        int64_t ids[2] = {-1, -1};
        ramie_future_slot slots[3];
        ramie_future *takes[] = {take_job(&slots[0], space, &ids[0]),
                                 take_job(&slots[1], space, &ids[1])};
        ramie_task *task = spawn(ramie_future_race(&slots[2], takes, 2));
        ramie_time until = ramie_after((int64_t)scenario_random(&seed, 5000));
        while (ramie_now() < until)
            continue;
        if (job % 3 == 0)
            ramie_task_cancel(task);
        CHECK_OK(ramie_space_write(space, RAMIE_TUPLE("job", job), RAMIE_FOREVER));
        if (job % 3 == 1)
            ramie_task_cancel(task);

        int winner = join(task);
        CHECK_EQ(ramie_space_take(space, RAMIE_TUPLE("job", job), RAMIE_NOWAIT),
                 winner < 0 ? 0 : -ETIMEDOUT);
        for (int i = 0; i < 2; i++)
            CHECK_EQ(ids[i], i == winner ? job : -1);
    }
    ramie_space_free(space);
}
