/* A descriptor's flags belong to every process that shares it, so they are never changed. Each try
 * is non-blocking by other means: MSG_DONTWAIT on a socket, RWF_NOWAIT on a pipe, and for the rest
 * a poll beforehand. Files are always ready, and go straight to the kernel. */
#include "auto/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <termios.h>

typedef struct transfer {
    ramie_auto_call call;
    enum {
        BY_BUFFER, /* recvfrom() or sendto() */
        BY_MESSAGE,
        BY_NOWAIT,
        BY_POLL
    } way;
    int flags;
    bool is_pipe;
    struct msghdr wanted; /* its parts are those that are left */
    size_t offset;        /* into the first of them */
    struct msghdr got;    /* after the latest try that moved anything */
} transfer;

static bool sends(const transfer *job)
{
    return job->call.events == POLLOUT;
}

static long move_parts(int fd, bool sending, const struct iovec *parts, size_t count, int flags)
{
    if (count == 1 && !flags)
        return sending ? ramie_syscall(write, fd, parts->iov_base, parts->iov_len)
                       : ramie_syscall(read, fd, parts->iov_base, parts->iov_len);
    return sending ? ramie_syscall(pwritev2, fd, parts, count, -1L, -1L, flags)
                   : ramie_syscall(preadv2, fd, parts, count, -1L, -1L, flags);
}

static long try_socket(const transfer *job, struct msghdr *next, int flags)
{
    int fd = job->call.fd;
    if (job->way == BY_MESSAGE)
        return sends(job) ? ramie_syscall(sendmsg, fd, next, flags)
                          : ramie_syscall(recvmsg, fd, next, flags);
    const struct iovec *part = next->msg_iov;
    if (sends(job))
        return ramie_syscall(sendto, fd, part->iov_base, part->iov_len, flags, next->msg_name,
                             next->msg_namelen);
    return ramie_syscall(recvfrom, fd, part->iov_base, part->iov_len, flags, next->msg_name,
                         next->msg_name ? &next->msg_namelen : NULL);
}

/* A terminal with VMIN of 0 returns from a read by itself, and is not ready when it does. */
static bool needs_no_readiness(transfer *job)
{
    struct termios modes;
    return !ramie_auto_may_wait(&job->call) ||
           (job->call.flags & O_ACCMODE) == (sends(job) ? O_RDONLY : O_WRONLY) ||
           (!sends(job) && !job->is_pipe && !tcgetattr(job->call.fd, &modes) &&
            !(modes.c_lflag & ICANON) && !modes.c_cc[VMIN]);
}

/* A pipe that is writable has room for PIPE_BUF bytes, and perhaps no more. */
static long move_when_ready(transfer *job, const struct iovec *parts, size_t count)
{
    if (needs_no_readiness(job))
        return move_parts(job->call.fd, sends(job), parts, count, 0);
    int error = ramie_auto_await_turn(&job->call);
    if (error)
        return error;
    struct iovec piece = *parts;
    if (sends(job) && ramie_auto_size_of(parts, count) > PIPE_BUF) {
        piece.iov_len = piece.iov_len < PIPE_BUF ? piece.iov_len : PIPE_BUF;
        if (job->is_pipe || isatty(job->call.fd))
            parts = &piece, count = 1;
    }
    long moved = move_parts(job->call.fd, sends(job), parts, count, 0);
    ramie_auto_end_turn(&job->call);
    return moved;
}

static long try_once(transfer *job)
{
    struct msghdr next = job->wanted;
    struct iovec rest;
    if (job->offset) {
        rest = (struct iovec){(char *)next.msg_iov->iov_base + job->offset,
                              next.msg_iov->iov_len - job->offset};
        next.msg_iov = &rest;
        next.msg_iovlen = 1;
    }
    if (job->way <= BY_MESSAGE) {
        long moved = try_socket(job, &next, job->flags | MSG_DONTWAIT);
        if (moved >= 0)
            job->got = next;
        return moved;
    }
    if (job->way == BY_NOWAIT) {
        long moved =
            move_parts(job->call.fd, sends(job), next.msg_iov, next.msg_iovlen, RWF_NOWAIT);
        if (moved != -EOPNOTSUPP)
            return moved;
        job->way = BY_POLL;
    }
    return move_when_ready(job, next.msg_iov, next.msg_iovlen);
}

/* Passes over what has been moved, and over empty parts. Returns whether anything is left. */
static bool advance(transfer *job, size_t moved)
{
    struct msghdr *left = &job->wanted;
    for (job->offset += moved; left->msg_iovlen && job->offset >= left->msg_iov->iov_len;
         left->msg_iovlen--)
        job->offset -= left->msg_iov++->iov_len;
    return left->msg_iovlen;
}

static bool carries_descriptors(struct msghdr *message)
{
    for (struct cmsghdr *at = CMSG_FIRSTHDR(message); at; at = CMSG_NXTHDR(message, at))
        if (at->cmsg_level == SOL_SOCKET && at->cmsg_type == SCM_RIGHTS)
            return true;
    return false;
}

/* Whether the blocking call would go on after a try that left something. */
static bool goes_on(transfer *job)
{
    if (!sends(job))
        return job->flags & MSG_WAITALL && !carries_descriptors(&job->got) &&
               ramie_auto_socket_option(job->call.fd, SO_TYPE) == SOCK_STREAM &&
               ramie_auto_may_wait(&job->call);
    /* Control data goes once, and a socket that breaks midway gives a count and no SIGPIPE. */
    job->wanted.msg_control = NULL;
    job->wanted.msg_controllen = 0;
    job->flags |= MSG_NOSIGNAL;
    return (job->way <= BY_MESSAGE || job->is_pipe || isatty(job->call.fd)) &&
           ramie_auto_may_wait(&job->call);
}

/* A try would use up a socket's error, which belongs to the next call if this one has a count. */
static bool only_error_is_left(const transfer *job, int events)
{
    int unread = 0;
    if (!(events & POLLERR) || !(events & POLLHUP) || job->way > BY_MESSAGE)
        return false;
    return sends(job) || ramie_syscall(ioctl, job->call.fd, FIONREAD, &unread) || !unread;
}

/* A peek leaves the socket readable, so only a pause can wait for the rest. */
static int await_more_to_peek(transfer *job)
{
    ramie_auto_call ending = {.fd = job->call.fd, .events = POLLRDHUP};
    return ramie_auto_ready(&ending) ? -EPIPE : ramie_auto_pause(&job->call);
}

static long run(transfer *job)
{
    long done = 0, moved;
    for (;;) {
        moved = try_once(job);
        if (moved == -EAGAIN && job->way != BY_POLL) {
            moved = ramie_auto_await(&job->call);
            if (moved < 0 || (done && only_error_is_left(job, (int)moved)))
                break;
        } else if (moved > 0 && job->flags & MSG_PEEK && !sends(job)) {
            done = moved;
            if ((size_t)done >= ramie_auto_size_of(job->wanted.msg_iov, job->wanted.msg_iovlen) ||
                !goes_on(job))
                break;
            if (await_more_to_peek(job) < 0)
                job->flags &= ~MSG_WAITALL;
        } else {
            done += moved > 0 ? moved : 0;
            job->call.fruitless = 0;
            if (moved <= 0 || !advance(job, (size_t)moved) || !goes_on(job))
                break;
        }
    }
    if (moved != -ENOTSOCK)
        ramie_auto_give_way();
    return done ? done : moved;
}

long ramie_auto_message(int fd, short direction, struct msghdr *message, int flags, bool simple)
{
    transfer job = {.call = {.fd = fd, .events = direction},
                    .way = simple ? BY_BUFFER : BY_MESSAGE,
                    .flags = flags,
                    .wanted = *message};
    long moved = run(&job);
    if (moved >= 0 && direction == POLLIN) {
        message->msg_namelen = job.got.msg_namelen;
        message->msg_controllen = job.got.msg_controllen;
        message->msg_flags = job.got.msg_flags;
    }
    return moved;
}

long ramie_auto_transfer(int fd, short direction, const struct iovec *parts, size_t count)
{
    transfer job = {.call = {.fd = fd, .events = direction},
                    .way = count == 1 ? BY_BUFFER : BY_MESSAGE,
                    .wanted = {.msg_iov = (struct iovec *)parts, .msg_iovlen = count}};
    if (!ramie_auto_size_of(parts, count))
        return move_parts(fd, sends(&job), parts, count, 0);
    _Atomic bool *no_socket = ramie_auto_no_socket(fd);
    long moved = ramie_load(no_socket, relaxed) ? -ENOTSOCK : run(&job);
    if (moved != -ENOTSOCK)
        return moved;

    struct stat status;
    if (fstat(fd, &status))
        return -errno;
    ramie_store(no_socket, !S_ISSOCK(status.st_mode), relaxed);
    if (S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) || S_ISDIR(status.st_mode))
        return move_parts(fd, sends(&job), parts, count, 0);
    /* With RWF_NOWAIT a device such as /dev/zero may stop short for no reason. */
    if (!S_ISSOCK(status.st_mode))
        job.way = S_ISCHR(status.st_mode) ? BY_POLL : BY_NOWAIT;
    job.is_pipe = S_ISFIFO(status.st_mode);
    advance(&job, 0);
    return run(&job);
}
