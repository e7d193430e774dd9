/* ramie.hpp, and C++ exceptions across switches. */
#include "support/scenario.h"

#include <ramie.hpp>

#include <mutex>
#include <numeric>
#include <string>
#include <vector>

namespace
{

/* The int that `function` throws, or the negative errno of a system_error, or 0. */
template <typename Function> int thrown_by(Function function)
{
    try {
        function();
    } catch (int number) {
        return number;
    } catch (const std::system_error &error) {
        return -error.code().value();
    }
    return 0;
}

void sleep_until_cancelled()
{
    ramie::check(ramie_sleep_until(RAMIE_FOREVER));
}

struct sleeps_while_unwinding {
    ~sleeps_while_unwinding()
    {
        CHECK_OK(ramie_sleep(RAMIE_MICROSECOND));
        CHECK_EQ(std::uncaught_exceptions(), 1);
    }
};

struct pause_once {
    ramie_steps steps;
    ramie_future_slot slot;
};

int poll_pause(ramie_future *future, ramie_waker *waker)
{
    int status = 1;
    RAMIE_STEPS (future, waker) {
        RAMIE_AWAIT(status, ramie_future_yield(&reinterpret_cast<pause_once *>(future)->slot));
    }
    return status;
}

} // namespace

SCENARIO(each_fiber_catches_its_own_exception)
{
    std::vector<ramie::fiber<void>> fibers;
    for (int id = 1; id <= scenario_size(1000); id++) {
        fibers.push_back(ramie::spawn([id] {
            CHECK(!std::current_exception() && !std::uncaught_exceptions());
            try {
                const sleeps_while_unwinding guard;
                throw int{id};
            } catch (int caught) {
                CHECK_OK(ramie_sleep(id % 7 * 100 * RAMIE_MICROSECOND));
                ramie_yield();
                CHECK_EQ(caught, id);
                throw;
            }
        }));
    }
    int id = 0;
    for (auto &fiber : fibers)
        CHECK_EQ(thrown_by([&] { fiber.join(); }), ++id);
}

SCENARIO(exception_survives_deep_forks_that_wait_in_its_handler)
{
    const std::function<void(int)> descend = [&](int depth) {
        if (depth == 0)
            CHECK_OK(ramie_sleep(100 * RAMIE_MICROSECOND));
        else
            ramie::fork_join([&] { descend(depth - 1); }, [] {});
    };
    auto fiber = ramie::spawn([&] {
        try {
            throw 6;
        } catch (int) {
            descend(20);
            throw;
        }
    });
    CHECK_EQ(thrown_by([&] { fiber.join(); }), 6);
}

SCENARIO(join_returns_values_and_survives_a_timeout)
{
    ramie_event go{};
    auto fiber = ramie::spawn([&go, word = std::make_unique<std::string>("ramie")]() mutable {
        ramie::check(ramie_event_wait(&go, RAMIE_FOREVER));
        return std::move(word);
    });
    CHECK_EQ(thrown_by([&] { fiber.join(RAMIE_NOWAIT); }), -ETIMEDOUT);
    CHECK(fiber.joinable());
    ramie_event_set(&go);
    CHECK(*fiber.join() == "ramie");
    CHECK_EQ(thrown_by([&] { fiber.join(); }), -EINVAL);
}

SCENARIO(destructor_cancels_and_joins_a_fiber)
{
    int seen = 0;
    {
        auto fiber = ramie::spawn([&seen] {
            seen = thrown_by(sleep_until_cancelled);
            const ramie::shield shield;
            CHECK_OK(ramie_sleep(RAMIE_MICROSECOND));
        });
    }
    CHECK_EQ(seen, -ECANCELED);
}

SCENARIO(scope_closes_in_its_destructor)
{
    long count = 0;
    ramie::mutex mutex;
    {
        ramie::scope scope({0, 8});
        for (int i = 0; i < 100; i++) {
            CHECK(scope.spawn([&] {
                const std::lock_guard<ramie::mutex> guard(mutex);
                const long before = count;
                ramie_yield();
                count = before + 1;
            }));
        }
    }
    CHECK_EQ(count, 100);
}

SCENARIO(scope_reports_the_first_cause)
{
    auto with_sleeper = [](ramie_time deadline, auto then) {
        return thrown_by([&] {
            ramie::scope scope({deadline, 0});
            scope.spawn(sleep_until_cancelled);
            then(scope);
        });
    };
    CHECK_EQ(with_sleeper(0, [](auto &scope) { scope.spawn([] { throw 1; }); }), 1);
    CHECK_EQ(with_sleeper(0, [](auto &) { throw 2; }), 2);
    CHECK_EQ(with_sleeper(ramie_after(RAMIE_MILLISECOND), [](auto &) {}), -ETIMEDOUT);
    CHECK_EQ(with_sleeper(0, [](auto &scope) { scope.cancel(); }), 0);
}

SCENARIO(cancelled_child_hides_no_later_exception)
{
    ramie_event cancelled{};
    auto fail_after_a_sibling = [&] {
        ramie::shield shield;
        ramie::check(ramie_event_wait(&cancelled, RAMIE_FOREVER));
        throw 4;
    };
    /* A closure is destroyed after its exception has been caught. */
    std::shared_ptr<ramie_event> signal(&cancelled, ramie_event_set);
    int thrown = thrown_by([&] {
        ramie::scope scope;
        scope.spawn([signal = std::move(signal)] { sleep_until_cancelled(); });
        scope.spawn(fail_after_a_sibling);
        scope.cancel();
    });
    CHECK_EQ(thrown, 4);
}

SCENARIO(parallel_calls_take_lambdas_and_rethrow)
{
    bool ran = false;
    CHECK_EQ(thrown_by([&] { ramie::fork_join([] { throw 3; }, [&] { ran = true; }); }), 3);
    CHECK(ran);

    std::vector<std::string> words(2000);
    ramie::parallel_for(words.size(), [&](size_t i) { words[i] = std::to_string(i); });
    auto append = [&](size_t begin, size_t end, std::string text) {
        ramie_yield();
        for (size_t i = begin; i < end; i++)
            text += words[i];
        return text;
    };
    CHECK(ramie::parallel_reduce(words.size(), std::string(), append, std::plus<>()) ==
          append(0, words.size(), ""));
    CHECK(ramie::parallel_reduce(0, std::string("none"), append, std::plus<>()) == "none");

    auto refuse = [&](size_t begin, size_t end, std::string text) {
        if (begin <= 1000 && 1000 < end)
            throw 4;
        return append(begin, end, std::move(text));
    };
    CHECK_EQ(thrown_by([&] { ramie::parallel_reduce(2000, std::string(), refuse, std::plus<>()); }),
             4);
    CHECK_EQ(thrown_by([] { ramie::parallel_for(100, [](size_t) { throw 5; }); }), 5);
}

SCENARIO(steps_work_in_cxx)
{
    pause_once self{};
    self.steps.future.poll = poll_pause;
    CHECK_OK(ramie_await(&self.steps.future, RAMIE_FOREVER));
}
