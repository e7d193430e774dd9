/* Parking a fiber inside a call to libc. Results are negative errno values, as in the runtime. */
#pragma once

#include "auto/interpose.h"
#include "sys/clock.h"
#include "sys/syscall.h"

#include <poll.h>

/* Evaluates an expression that may wait, with the fiber bound to its thread. */
#define ramie_auto_in_place(expression)                                                            \
    ({                                                                                             \
        ramie_fiber *waiting = ramie_this_thread()->fiber;                                         \
        bool bound = ramie_fiber_bind(waiting);                                                    \
        int waited = (expression);                                                                 \
        if (bound)                                                                                 \
            ramie_fiber_unbind(waiting);                                                           \
        waited;                                                                                    \
    })

/* The nanoseconds of a timeout, saturating; -EINVAL if the kernel would refuse it. */
static inline int64_t ramie_auto_duration(const struct timespec *timeout)
{
    if (timeout->tv_sec < 0 || timeout->tv_nsec < 0 || timeout->tv_nsec >= RAMIE_SECOND)
        return -EINVAL;
    return timeout->tv_sec >= RAMIE_FOREVER / RAMIE_SECOND ? RAMIE_FOREVER
                                                           : ramie_time_of(*timeout);
}

/* The time until `deadline`, or zero once it has passed. */
static inline struct timespec ramie_auto_time_left(ramie_time deadline)
{
    ramie_time now = ramie_now();
    return ramie_timespec_of(deadline > now ? deadline - now : 0);
}

/* Ends a call that could have parked, so that a fiber that never has to does not keep its thread.
 */
void ramie_auto_give_way(void);

/* Waits for one of `count` cases from ramie_case_unready_fd(), of which any may have been switched
 * off, and returns its index. There is room for one more case after them. Returns -EBADF if one of
 * their descriptors was closed but that did not end the wait, -ETIMEDOUT or -ECANCELED. */
int ramie_auto_await_any(ramie_case *cases, uint32_t count, ramie_time deadline);

/* The state of one call on one descriptor. Its maker fills in the first three fields. */
typedef struct ramie_auto_call {
    int fd;
    short events; /* POLLIN or POLLOUT */
    pid_t child;  /* of which `fd` is a pidfd, or 0 */
    int flags;    /* the descriptor's, once `deadline` is set */
    ramie_time deadline;
    unsigned fruitless; /* waits since it last made progress */
} ramie_auto_call;

/* Whether the descriptor is in blocking mode. The first call starts its socket timeout. */
bool ramie_auto_may_wait(ramie_auto_call *call);

/* Follows a try that found the descriptor not ready. Returns its events; -EAGAIN in non-blocking
 * mode or at the timeout; -EBADF if it was closed meanwhile; or -ECANCELED. */
int ramie_auto_await(ramie_auto_call *call);

/* The same for a condition that no descriptor signals: sleeps a little longer each time. */
int ramie_auto_pause(ramie_auto_call *call);

/* The events that the descriptor has now, out of those of the call, or 0. */
int ramie_auto_ready(const ramie_auto_call *call);

/* For a system call with no non-blocking form. Returns 0 once the descriptor is ready and no other
 * fiber is about to use that up, or an error of ramie_auto_await(). After 0, make the call and then
 * end the turn. */
int ramie_auto_await_turn(ramie_auto_call *call);
void ramie_auto_end_turn(const ramie_auto_call *call);

/* Whether the descriptor was no socket when last used. A wrong guess costs one system call. */
_Atomic bool *ramie_auto_no_socket(int fd);

/* An integer option of a socket, or an error. */
int ramie_auto_socket_option(int fd, int option);
