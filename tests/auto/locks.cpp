// A fiber that holds a pthread lock blocks its thread, and does not let another fiber at the lock.
#include "auto/beside.h"

#include <atomic>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <threads.h>
#include <utility>
#include <vector>

namespace
{

void run_fibers(int count, void *(*fn)(void *))
{
    std::vector<ramie_fiber *> fibers(count);
    for (int i = 0; i < count; i++)
        fibers[i] = scenario_spawn(fn, as_pointer(i));
    for (ramie_fiber *fiber : fibers)
        scenario_join(fiber);
}

// Every kind of switch is tried inside: libc's waits, Ramie's, and a yield.
void exclusive_section(int index)
{
    static std::atomic<int> inside;
    CHECK_EQ(++inside, 1);
    pid_t thread = gettid();
    if (index % 3 == 0)
        CHECK_OK(usleep(100));
    else if (index % 3 == 1)
        CHECK_OK(ramie_sleep(100 * RAMIE_MICROSECOND));
    else
        ramie_yield();
    CHECK_EQ(gettid(), thread);
    CHECK_EQ(--inside, 0);
}

template <typename Mutex> void *under(void *index)
{
    static Mutex mutex;
    const std::lock_guard<Mutex> held(mutex);
    exclusive_section(as_int(index));
    return nullptr;
}

void *under_a_timed_lock(void *index)
{
    static std::recursive_timed_mutex mutex;
    CHECK(mutex.try_lock_for(std::chrono::hours(1)) && mutex.try_lock());
    mutex.unlock();
    exclusive_section(as_int(index));
    mutex.unlock();
    return nullptr;
}

void *read_or_write(void *index)
{
    static std::shared_mutex mutex;
    {
        const std::shared_lock<std::shared_mutex> held(mutex);
        CHECK_OK(usleep(20));
    }
    const std::lock_guard<std::shared_mutex> held(mutex);
    exclusive_section(as_int(index));
    return nullptr;
}

int slowly(int value)
{
    usleep(2000);
    return value;
}

void *initialize_once(void *unused)
{
    static std::once_flag once;
    static int by_once;
    std::call_once(once, [] { by_once += slowly(1); });
    static const int by_guard = slowly(2);
    CHECK_EQ(by_once + by_guard, 3);
    return unused;
}

void *write_a_byte(void *fd)
{
    CHECK_EQ(write(as_int(fd), "x", 1), 1);
    return nullptr;
}

void check_that_calls_park()
{
    int fds[2];
    char byte;
    CHECK_OK(pipe(fds));
    ramie_fiber *writer = spawn_beside(write_a_byte, as_pointer(fds[1]));
    /* NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): that is the test */
    CHECK_EQ(read(fds[0], &byte, 1), 1);
    scenario_join(writer);
    CHECK_OK(close(fds[0]) || close(fds[1]));
}

void *end_with_a_lock(void *unused)
{
    static std::mutex mutex;
    mutex.lock();
    return unused;
}

int throw_or_return()
{
    static bool thrown;
    if (!std::exchange(thrown, true))
        throw std::runtime_error("not yet");
    return 1;
}

ramie_chan *numbers;

void *send_numbers(void *count)
{
    for (int i = 0; i < as_int(count); i++)
        CHECK_OK(ramie_chan_send(numbers, &i, RAMIE_FOREVER));
    return nullptr;
}

// Every other wait is under a lock. Timeouts race with the sender's wakes.
void *receive_numbers(void *count)
{
    std::mutex mutex;
    for (int next = 0, got; next < as_int(count);) {
        std::unique_lock<std::mutex> held(mutex);
        if (next % 2)
            held.unlock();
        if (!ramie_chan_recv(numbers, &got, ramie_after(next % 5 ? RAMIE_SECOND : 1000)))
            CHECK_EQ(got, next++);
    }
    return nullptr;
}

} // namespace

SCENARIO(exclusion_holds_across_waits)
{
    run_fibers(100, under<std::mutex>);
    run_fibers(100, under<std::recursive_mutex>);
    run_fibers(100, under_a_timed_lock);
    run_fibers(100, read_or_write);
}

SCENARIO(initializers_may_sleep)
{
    run_fibers(20, initialize_once);
}

ON_A_FIBER(parking_resumes_however_a_lock_ends)
{
    std::mutex mutex;
    mutex.lock();
    CHECK(!mutex.try_lock());
    mutex.unlock();
    check_that_calls_park();

    std::once_flag once;
    int caught = 0;
    try {
        std::call_once(once, [] { throw std::runtime_error("no"); });
    } catch (const std::runtime_error &) {
        caught++;
    }
    try {
        static const int value = throw_or_return();
        caught -= value;
    } catch (const std::runtime_error &) {
        caught++;
    }
    CHECK_EQ(caught, 2);
    check_that_calls_park();

    scenario_join(spawn_beside(end_with_a_lock, nullptr));
    check_that_calls_park();
}

SCENARIO(a_wait_under_a_lock_gets_its_wake)
{
    // With one worker, each such wait lasts until the watchdog has found the sender a thread.
    void *count = as_pointer(scenario_size(200));
    CHECK_OK(ramie_chan_new(&numbers, sizeof(int), 0));
    ramie_fiber *receiver = scenario_spawn(receive_numbers, count);
    scenario_join(scenario_spawn(send_numbers, count));
    scenario_join(receiver);
    ramie_chan_free(numbers);
}

namespace
{

ramie_event other_ran;

void *note_turn(void *unused)
{
    ramie_event_set(&other_ran);
    return unused;
}

// The other fiber is bound to this thread, so it runs only if this one switches.
template <typename Lock, typename Unlock> void check_counted(Lock lock, Unlock unlock)
{
    ramie_spawn_options bound = {};
    bound.stay_on_thread = true;
    ramie_fiber *other;
    ramie_event_reset(&other_ran);
    CHECK_OK(lock());
    CHECK_OK(ramie_spawn_with(&other, note_turn, nullptr, &bound));
    CHECK_OK(usleep(100));
    CHECK(!ramie_event_is_set(&other_ran));
    unlock();
    while (!ramie_event_is_set(&other_ran))
        CHECK_OK(usleep(100));
    scenario_join(other);
}

void *take_each_kind_of_lock(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
    static pthread_spinlock_t spin;
    static mtx_t c11;
    static const timespec never = {INT32_MAX, 0};
    CHECK_OK(pthread_spin_init(&spin, PTHREAD_PROCESS_PRIVATE) || mtx_init(&c11, mtx_timed));
    check_counted([] { return pthread_mutex_timedlock(&mutex, &never); },
                  [] { pthread_mutex_unlock(&mutex); });
    for (int (*lock)() :
         {+[] { return pthread_rwlock_tryrdlock(&rwlock); },
          +[] { return pthread_rwlock_trywrlock(&rwlock); },
          +[] { return pthread_rwlock_timedrdlock(&rwlock, &never); },
          +[] { return pthread_rwlock_timedwrlock(&rwlock, &never); },
          +[] { return pthread_rwlock_clockrdlock(&rwlock, CLOCK_MONOTONIC, &never); },
          +[] { return pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, &never); }})
        check_counted(lock, [] { pthread_rwlock_unlock(&rwlock); });
    for (auto *lock : {pthread_spin_lock, pthread_spin_trylock})
        check_counted([lock] { return lock(&spin); }, [] { pthread_spin_unlock(&spin); });
    for (int (*lock)() : {+[] { return mtx_lock(&c11); }, +[] { return mtx_trylock(&c11); },
                          +[] { return mtx_timedlock(&c11, &never); }})
        check_counted(lock, [] { mtx_unlock(&c11); });
    for (int (*lock)() : {+[] { return flockfile(stdin), 0; }, +[] { return ftrylockfile(stdin); }})
        check_counted(lock, [] { funlockfile(stdin); });
    return unused;
}

} // namespace

SCENARIO(every_way_to_take_a_lock_is_counted)
{
    run_fibers(1, take_each_kind_of_lock);
}
