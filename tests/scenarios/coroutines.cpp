/* Coroutines among fibers, and with C++ exceptions and destructors. */
#include "support/scenario.h"

#include <exception>
#include <unistd.h>
#include <vector>

static ramie_coro *make(void *(*fn)(void *))
{
    ramie_coro *coro;
    CHECK_OK(ramie_coro_new(&coro, fn));
    return coro;
}

static void run_fibers(int count, void *(*fn)(void *))
{
    std::vector<ramie_fiber *> fibers;
    fibers.reserve(count);
    for (intptr_t i = 0; i < count; i++)
        fibers.push_back(scenario_spawn(fn, reinterpret_cast<void *>(i)));
    for (ramie_fiber *fiber : fibers)
        scenario_join(fiber);
}

static int pipe_ends[2];

static void *read_bytes(void *)
{
    char byte;
    while (ramie_wait_fd(pipe_ends[0], POLLIN, RAMIE_FOREVER) > 0 &&
           read(pipe_ends[0], &byte, 1) == 1)
        ramie_coro_yield(&byte);
    return nullptr;
}

static void *sum_bytes(void *sum)
{
    ramie_coro *bytes = make(read_bytes);
    for (void *byte; ramie_coro_resume(bytes, nullptr, &byte) == 1;)
        *static_cast<int *>(sum) += *static_cast<char *>(byte);
    CHECK_OK(ramie_coro_free(bytes));
    return nullptr;
}

SCENARIO(a_coroutine_waits_for_input_as_part_of_its_fiber)
{
    int sum = 0;
    CHECK_OK(pipe(pipe_ends));
    ramie_fiber *reader = scenario_spawn(sum_bytes, &sum);
    for (char byte = 1; byte <= 20; byte++) {
        CHECK_OK(ramie_sleep(100 * RAMIE_MICROSECOND));
        CHECK_EQ(write(pipe_ends[1], &byte, 1), 1);
    }
    close(pipe_ends[1]);
    scenario_join(reader);
    close(pipe_ends[0]);
    CHECK_EQ(sum, 210);
}

static ramie_coro *shared;
static long steps;

static void *count_steps(void *)
{
    for (;; ramie_coro_yield(nullptr)) {
        long before = steps;
        if (before % 4 == 0)
            ramie_yield();
        CHECK(ramie_coro_current() == shared);
        steps = before + 1;
    }
}

static void *compete(void *)
{
    for (long left = scenario_size(5000); left > 0; ramie_yield()) {
        int result = ramie_coro_resume(shared, nullptr, nullptr);
        CHECK(result == 1 || result == -EBUSY);
        CHECK(!ramie_coro_current());
        left -= result == 1;
    }
    return nullptr;
}

SCENARIO(of_fibers_that_race_to_resume_one_wins)
{
    shared = make(count_steps);
    run_fibers(6, compete);
    CHECK_EQ(steps, 6 * scenario_size(5000));
    CHECK_OK(ramie_coro_free(shared));
}

static intptr_t caught_number()
{
    try {
        throw;
    } catch (intptr_t number) {
        return number;
    }
}

static void *yield_in_handler(void *number)
{
    CHECK(!std::current_exception());
    try {
        throw -reinterpret_cast<intptr_t>(number);
    } catch (intptr_t own) {
        for (;;) {
            ramie_coro_yield(nullptr);
            ramie_yield();
            CHECK_EQ(caught_number(), own);
        }
    }
}

static void *resume_in_handler(void *number)
{
    ramie_coro *coro = make(yield_in_handler);
    try {
        throw reinterpret_cast<intptr_t>(number);
    } catch (intptr_t own) {
        for (int i = 0; i < 5; i++) {
            CHECK_EQ(ramie_coro_resume(coro, number, nullptr), 1);
            CHECK_EQ(caught_number(), own);
        }
    }
    CHECK_EQ(ramie_coro_resume(coro, nullptr, nullptr), 1);
    CHECK_OK(ramie_coro_free(coro));
    CHECK(!std::current_exception());
    return nullptr;
}

SCENARIO(each_side_keeps_its_own_exceptions)
{
    run_fibers(50, resume_in_handler);
}

/* Notes its number as it is destroyed, after a wait. */
struct witness {
    std::vector<int> *order;
    int number;

    ~witness()
    {
        CHECK_OK(ramie_sleep(10 * RAMIE_MICROSECOND));
        order->push_back(number);
    }
};

static void descend(std::vector<int> *order, int depth)
{
    witness frame{order, depth};
    try {
        if (depth > 0)
            descend(order, depth - 1);
        else
            ramie_coro_yield(nullptr);
    } catch (...) {
        order->push_back(-1);
        throw;
    }
    order->clear();
}

static void *free_suspended(void *)
{
    std::vector<int> order;
    ramie_coro *coro = make([](void *argument) -> void * {
        descend(static_cast<std::vector<int> *>(argument), 2);
        return nullptr;
    });
    CHECK_EQ(ramie_coro_resume(coro, &order, nullptr), 1);
    CHECK_OK(ramie_coro_free(coro));
    CHECK((order == std::vector<int>{-1, 0, -1, 1, -1, 2}));
    CHECK_EQ(std::uncaught_exceptions(), 0);
    return nullptr;
}

SCENARIO(freeing_a_suspended_one_runs_its_destructors_which_may_wait)
{
    free_suspended(nullptr);
    run_fibers(20, free_suspended);
}
