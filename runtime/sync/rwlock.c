/* A monitor whose value is the number of readers, or WRITER.
 *
 * If all writers queued in the monitor, one collision would start a convoy that never ends, with a
 * switch for each lock. So blocking writers line up at a mutex, which lets running fibers overtake,
 * and enter the monitor's queue one at a time. */
#include "sync/monitor.h"

#include <ramie/lock.h>

typedef struct RAMIE_OVERLAY rwlock_state {
    ramie_monitor monitor;
    ramie_mutex writers_line;
} rwlock_state;

static_assert(sizeof(rwlock_state) == sizeof(ramie_rwlock), "it overlays the public struct");

enum {
    WRITER = -1
};

static int64_t add_reader(int64_t holders, int64_t)
{
    return holders == WRITER ? RAMIE_BLOCKED : holders + 1;
}

static int64_t add_writer(int64_t holders, int64_t)
{
    return holders ? RAMIE_BLOCKED : WRITER;
}

static const ramie_rule reading = RAMIE_RULE("read lock", add_reader);
static const ramie_rule writing = RAMIE_RULE("write lock", add_writer);

void ramie_rwlock_read_lock(ramie_rwlock *lock)
{
    ramie_lock_enter();
    (void)ramie_monitor_wait(lock, &reading, 0, RAMIE_FOREVER, 0);
}

static __attribute__((noinline)) int write_in_turn(ramie_rwlock *lock, ramie_time deadline)
{
    ramie_mutex *line = &((rwlock_state *)lock)->writers_line;
    int result = ramie_mutex_lock_until(line, deadline);
    if (result)
        return result;
    result = ramie_monitor_wait(lock, &writing, 0, deadline, RAMIE_WAIT_CANCELLABLE);
    ramie_mutex_unlock(line);
    return result;
}

RAMIE_INLINE bool try_write(ramie_rwlock *lock)
{
    return ramie_likely(ramie_monitor_pass_and_unlock(ramie_monitor_lock(lock), &writing, 0));
}

void ramie_rwlock_write_lock(ramie_rwlock *lock)
{
    ramie_lock_enter();
    if (try_write(lock))
        return;
    ramie_shield_begin();
    (void)write_in_turn(lock, RAMIE_FOREVER);
    ramie_shield_end();
}

int ramie_rwlock_read_lock_until(ramie_rwlock *lock, ramie_time deadline)
{
    return ramie_monitor_wait(lock, &reading, 0, deadline, RAMIE_WAIT_CANCELLABLE);
}

int ramie_rwlock_write_lock_until(ramie_rwlock *lock, ramie_time deadline)
{
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    return try_write(lock) ? 0 : write_in_turn(lock, deadline);
}

void ramie_rwlock_read_unlock(ramie_rwlock *lock)
{
    ramie_monitor *monitor = ramie_monitor_lock(lock);
    if (ramie_unlikely(monitor->value <= 0))
        ramie_panic("ramie_rwlock_read_unlock: the lock has no reader");
    monitor->value--;
    ramie_monitor_unlock(monitor);
}

void ramie_rwlock_write_unlock(ramie_rwlock *lock)
{
    ramie_monitor *monitor = ramie_monitor_lock(lock);
    if (ramie_unlikely(monitor->value != WRITER))
        ramie_panic("ramie_rwlock_write_unlock: the lock has no writer");
    monitor->value = 0;
    ramie_monitor_unlock(monitor);
}

ramie_case ramie_case_read_lock(ramie_rwlock *lock)
{
    return ramie_monitor_case(lock, &reading, 0);
}

ramie_case ramie_case_write_lock(ramie_rwlock *lock)
{
    return ramie_monitor_case(lock, &writing, 0);
}
