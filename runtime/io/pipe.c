/* Transfers on pipes, terminals and other devices, without O_NONBLOCK: that flag belongs to the
 * open file, and would break every other process that shares it.
 *
 * RWF_NOWAIT does the same for one call, on pipes since Linux 6.4. Elsewhere the call follows a
 * poll. It can then still block, if a rival gets in between, and the watchdog covers for that. */
#include "io/transfer.h"

#include <limits.h>
#include <signal.h>

/* Since Linux 6.18. It spares a write two changes of the signal mask. */
#ifndef RWF_NOSIGNAL
#define RWF_NOSIGNAL 0x100
#endif

static const uint64_t sigpipe_mask = UINT64_C(1) << (SIGPIPE - 1);

ramie_sigpipe_guard ramie_sigpipe_block(void)
{
    uint64_t blocked = 0, pending = 0;
    (void)ramie_syscall(rt_sigprocmask, SIG_BLOCK, &sigpipe_mask, &blocked, sizeof blocked);
    if (blocked & sigpipe_mask)
        (void)ramie_syscall(rt_sigpending, &pending, sizeof pending);
    return (ramie_sigpipe_guard){blocked & sigpipe_mask, pending & sigpipe_mask};
}

void ramie_sigpipe_restore(ramie_sigpipe_guard guard, long result, size_t size)
{
    /* A write that the reader leaves half way raises the signal and returns its count. */
    if (!guard.was_pending && (result == -EPIPE || (result >= 0 && (size_t)result < size)))
        (void)ramie_syscall(rt_sigtimedwait, &sigpipe_mask, NULL, &(struct timespec){},
                            sizeof sigpipe_mask);
    if (!guard.was_blocked)
        (void)ramie_syscall(rt_sigprocmask, SIG_UNBLOCK, &sigpipe_mask, NULL, sizeof sigpipe_mask);
}

static long transfer_after_poll(ramie_watch *watch, ramie_transfer transfer)
{
    if (!ramie_handle_ready(watch, transfer.direction))
        return -EAGAIN;
    /* A poll promises room for PIPE_BUF bytes and no more. */
    struct iovec first = *transfer.parts;
    if (transfer.direction == RAMIE_WRITING && transfer.size > PIPE_BUF &&
        ramie_handle_of(watch)->may_block) {
        first.iov_len = first.iov_len < PIPE_BUF ? first.iov_len : PIPE_BUF;
        transfer.parts = &first;
        transfer.count = 1;
    }
    return ramie_transfer_syscall(watch->fd, &transfer, 0);
}

static long transfer_now(ramie_watch *watch, const ramie_transfer *transfer)
{
    long result;
    do {
        if (ramie_handle_kind_of(watch) == RAMIE_HANDLE_PIPE) {
            result = ramie_transfer_syscall(watch->fd, transfer, RWF_NOWAIT);
            if (result != -EOPNOTSUPP)
                continue;
            ramie_store(&ramie_handle_of(watch)->kind, RAMIE_HANDLE_POLLED, relaxed);
        }
        result = transfer_after_poll(watch, *transfer);
    } while (result == -EINTR);
    return result;
}

long ramie_pipe_transfer(ramie_watch *watch, const ramie_transfer *transfer)
{
    if (transfer->direction == RAMIE_READING)
        return transfer_now(watch, transfer);
    static _Atomic bool lacks_nosignal; /* a hint, and so relaxed */
    bool tries =
        ramie_handle_kind_of(watch) == RAMIE_HANDLE_PIPE && !ramie_load(&lacks_nosignal, relaxed);
    long result =
        tries ? ramie_transfer_syscall(watch->fd, transfer, RWF_NOWAIT | RWF_NOSIGNAL) : 0;
    if (tries && result != -EOPNOTSUPP && result != -EINTR)
        return result;
    bool refused = result == -EOPNOTSUPP;
    ramie_sigpipe_guard guard = ramie_sigpipe_block();
    result = transfer_now(watch, transfer);
    ramie_sigpipe_restore(guard, result, transfer->size);
    /* If RWF_NOWAIT has worked, it was the other flag. */
    if (refused && ramie_handle_kind_of(watch) == RAMIE_HANDLE_PIPE)
        ramie_store(&lacks_nosignal, true, relaxed);
    return result;
}
