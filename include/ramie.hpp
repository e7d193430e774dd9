/* Ramie for C++: lambdas in place of function pointers, and exceptions that cross from fiber to
 * fiber. A call that the C API refuses throws std::system_error. For all else, use <ramie.h>. */
#ifndef RAMIE_HPP
#define RAMIE_HPP

#include <ramie.h>

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>
#include <type_traits>
#include <utility>

namespace ramie
{

/* Returns a result of the C API, or throws it if it is an error. */
inline int check(int result, const char *what = "ramie")
{
    if (result < 0)
        throw std::system_error(-result, std::generic_category(), what);
    return result;
}

namespace detail
{

/* The first exception of several functions, which may run at once. None may reach the C library. */
class first_exception
{
  public:
    /* Returns 0, or `thrown`. */
    template <typename Function> int run(Function &&function) noexcept
    {
        try {
            std::forward<Function>(function)();
            return 0;
        } catch (...) {
            if (!claimed_.exchange(true, std::memory_order_relaxed))
                exception_ = std::current_exception();
            return thrown;
        }
    }

    /* After they have all been joined. */
    void rethrow()
    {
        if (exception_)
            std::rethrow_exception(std::exchange(exception_, nullptr));
    }

    static constexpr int thrown = 1;

  private:
    std::atomic<bool> claimed_{false};
    std::exception_ptr exception_;
};

/* Calls a function object that is behind a void pointer. */
template <typename Function, typename... Arguments>
auto call(void *function, Arguments... arguments)
{
    return (*static_cast<Function *>(function))(arguments...);
}

template <typename Result> struct outcome {
    virtual ~outcome() = default;
    first_exception failure;
    std::optional<std::conditional_t<std::is_void_v<Result>, bool, Result>> value;
};

template <typename Result, typename Function> struct closure : outcome<Result> {
    explicit closure(Function given) : function(std::move(given))
    {
    }

    static void *run(void *argument)
    {
        auto &self = *static_cast<closure *>(argument);
        self.failure.run([&self] {
            if constexpr (std::is_void_v<Result>)
                std::invoke(*self.function);
            else
                self.value.emplace(std::invoke(*self.function));
        });
        self.function.reset();
        return nullptr;
    }

    std::optional<Function> function;
};

} // namespace detail

/* Owns a fiber. Unless it has been joined, the destructor cancels it, waits for its end, and drops
 * its result or exception. */
template <typename Result> class [[nodiscard]] fiber
{
  public:
    fiber() = default;

    template <typename Function>
    explicit fiber(Function function, const ramie_spawn_options &options)
    {
        using closure = detail::closure<Result, Function>;
        auto made = std::make_unique<closure>(std::move(function));
        check(ramie_spawn_with(&handle_, closure::run, made.get(), &options), "ramie::spawn");
        outcome_ = std::move(made);
    }

    fiber(fiber &&other) noexcept
        : handle_(std::exchange(other.handle_, nullptr)), outcome_(std::move(other.outcome_))
    {
    }

    fiber &operator=(fiber other) noexcept
    {
        std::swap(handle_, other.handle_);
        std::swap(outcome_, other.outcome_);
        return *this;
    }

    ~fiber()
    {
        if (handle_)
            ramie_cancel_and_join(handle_, nullptr);
    }

    /* Returns what the function returned, or rethrows what it threw. If the wait itself times out
     * or is cancelled, it throws that, and the fiber can be joined again. */
    Result join(ramie_time deadline = RAMIE_FOREVER)
    {
        int status = handle_ ? ramie_join(handle_, nullptr, deadline) : -EINVAL;
        if (status == 0 || status == -ENOMEM)
            handle_ = nullptr;
        check(status, "ramie::fiber::join");
        auto ended = std::move(outcome_);
        ended->failure.rethrow();
        if constexpr (!std::is_void_v<Result>)
            /* NOLINTNEXTLINE(bugprone-unchecked-optional-access): with no failure, there is one */
            return std::move(*ended->value);
    }

    void cancel() noexcept
    {
        if (handle_)
            ramie_cancel(handle_);
    }

    [[nodiscard]] bool joinable() const noexcept
    {
        return handle_ != nullptr;
    }

    /* Borrowed. */
    [[nodiscard]] ramie_fiber *native_handle() const noexcept
    {
        return handle_;
    }

  private:
    ramie_fiber *handle_ = nullptr;
    std::unique_ptr<detail::outcome<Result>> outcome_;
};

/* Runs a copy of `function` as a new fiber. */
template <typename Function> auto spawn(Function function, const ramie_spawn_options &options = {})
{
    return fiber<std::decay_t<std::invoke_result_t<Function &>>>(std::move(function), options);
}

/* A ramie_scope. A child fails by throwing. Declare it after the variables that its children use.
 *
 * The destructor closes it. While an exception is leaving the block it cancels the children first,
 * and throws nothing; otherwise it throws as close() does. */
class scope
{
  public:
    explicit scope(const ramie_scope_options &options = {})
    {
        check(ramie_scope_open(&handle_, &options), "ramie::scope");
    }

    scope(const scope &) = delete;
    scope &operator=(const scope &) = delete;

    // NOLINTNEXTLINE(bugprone-exception-escape): a child's failure must not be lost
    ~scope() noexcept(false)
    {
        if (std::uncaught_exceptions() == exceptions_) {
            close();
        } else if (handle_) {
            cancel();
            ramie_scope_close(handle_);
        }
    }

    /* Runs a copy of `function` as a child. Returns false, without running it, if the scope or the
     * caller is cancelled; the close tells why. */
    template <typename Function>
    bool spawn(Function function, const ramie_spawn_options &options = {})
    {
        auto made = std::make_unique<child<Function>>(child<Function>{std::move(function), this});
        int status = ramie_scope_spawn_owning(handle_, child<Function>::run, made.get(),
                                              child<Function>::discard, &options, RAMIE_FOREVER);
        if (status == -ECANCELED)
            return false;
        check(status, "ramie::scope::spawn");
        static_cast<void>(made.release());
        return true; // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks): the child frees it
    }

    /* The close then throws only what a child threw for another reason than cancellation. */
    void cancel() noexcept
    {
        cancelled_.store(true, std::memory_order_relaxed);
        if (handle_)
            ramie_scope_cancel(handle_);
    }

    /* Waits for the children. Rethrows the first one's exception, or throws the deadline or
     * cancellation that came before it. A second close does nothing. */
    void close()
    {
        if (!handle_)
            return;
        int status = ramie_scope_close(handle_);
        handle_ = nullptr;
        if (status != -ECANCELED || !cancelled_.load(std::memory_order_relaxed))
            check(status, "ramie::scope");
        ignore_own_cancellation([this] { failure_.rethrow(); });
    }

    /* Borrowed. */
    [[nodiscard]] ramie_scope *native_handle() const noexcept
    {
        return handle_;
    }

  private:
    /* What cancel() makes a child throw must not take the place of a sibling's failure. */
    template <typename Function> void ignore_own_cancellation(Function &&function)
    {
        try {
            std::forward<Function>(function)();
        } catch (const std::system_error &error) {
            if (error.code() != std::errc::operation_canceled ||
                !cancelled_.load(std::memory_order_relaxed))
                throw;
        }
    }

    template <typename Function> struct child {
        Function function;
        scope *parent;

        static int run(void *argument)
        {
            std::unique_ptr<child> self(static_cast<child *>(argument));
            scope &parent = *self->parent;
            return parent.failure_.run([&] { parent.ignore_own_cancellation(self->function); });
        }

        static void discard(void *argument)
        {
            delete static_cast<child *>(argument);
        }
    };

    ramie_scope *handle_ = nullptr;
    detail::first_exception failure_;
    std::atomic<bool> cancelled_{false};
    int exceptions_ = std::uncaught_exceptions();
};

/* While it lives, the caller's waits ignore cancellation. */
class shield
{
  public:
    shield() noexcept
    {
        ramie_shield_begin();
    }

    shield(const shield &) = delete;
    shield &operator=(const shield &) = delete;

    ~shield()
    {
        ramie_shield_end();
    }
};

/* A ramie_mutex for std::lock_guard and its kin. Unlike std::mutex, it may be held across a wait.
 */
class mutex
{
  public:
    mutex() = default;
    mutex(const mutex &) = delete;
    mutex &operator=(const mutex &) = delete;

    void lock() noexcept
    {
        ramie_mutex_lock(&mutex_);
    }

    bool try_lock() noexcept
    {
        return ramie_mutex_try_lock(&mutex_);
    }

    void unlock() noexcept
    {
        ramie_mutex_unlock(&mutex_);
    }

    ramie_mutex *native_handle() noexcept
    {
        return &mutex_;
    }

  private:
    ramie_mutex mutex_{};
};

/* Runs both to their end, and rethrows the first exception. */
template <typename Left, typename Right> void fork_join(Left &&left, Right &&right)
{
    detail::first_exception failure;
    auto first = [&] { failure.run(left); };
    auto second = [&] { failure.run(right); };
    ramie_fork_join(detail::call<decltype(first)>, &first, detail::call<decltype(second)>, &second);
    failure.rethrow();
}

/* Calls body(index) for each index below `count`. The first exception stops the loop, and is
 * rethrown. */
template <typename Body>
void parallel_for(size_t count, Body &&body, const ramie_parallel_options &options = {})
{
    detail::first_exception failure;
    auto range = [&](size_t begin, size_t end, void *) {
        return failure.run([&] {
            for (size_t index = begin; index < end; index++)
                body(index);
        });
    };
    check(ramie_parallel_for(count, detail::call<decltype(range), size_t, size_t, void *>, &range,
                             &options),
          "ramie::parallel_for");
    failure.rethrow();
}

/* Folds each range with total = body(begin, end, total), starting from copies of `identity`, and
 * joins neighbours with combine(earlier, later). Exceptions are as in parallel_for(). */
template <typename Total, typename Body, typename Combine>
Total parallel_reduce(size_t count, const Total &identity, Body &&body, Combine &&combine,
                      const ramie_parallel_options &options = {})
{
    /* The C library copies totals byte by byte, so it gets pointers to them. */
    struct state {
        const Total &identity;
        Body &body;
        Combine &combine;
        detail::first_exception failure;
    } shared{identity, body, combine, {}};
    Total *const none = nullptr;
    ramie_reduction reduction = {
        sizeof none, &none,
        [](void *argument, size_t begin, size_t end, void *place, void *) {
            auto &self = *static_cast<state *>(argument);
            return self.failure.run([&] {
                Total *&total = *static_cast<Total **>(place);
                if (!total)
                    total = new Total(self.identity);
                *total = self.body(begin, end, std::move(*total));
            });
        },
        [](void *argument, void *place, void *later_place) {
            auto &self = *static_cast<state *>(argument);
            Total *&total = *static_cast<Total **>(place);
            std::unique_ptr<Total> later(*static_cast<Total **>(later_place));
            if (!total)
                total = later.release();
            else if (later)
                self.failure.run(
                    [&] { *total = self.combine(std::move(*total), std::move(*later)); });
        }};

    Total *result = nullptr;
    int status = ramie_parallel_reduce(count, &reduction, &shared, &result, &options);
    std::unique_ptr<Total> owned(result);
    check(status, "ramie::parallel_reduce");
    shared.failure.rethrow();
    if (!owned)
        return identity;
    return std::move(*owned);
}

} // namespace ramie

#endif
