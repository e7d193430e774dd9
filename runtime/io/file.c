/* Files. epoll has nothing to say about them, so each call is first tried in a form that fails
 * rather than wait for the device, and is then made again on the offload pool. */
#include "io/transfer.h"
#include "sys/memory.h"

#include <ramie/file.h>
#include <ramie/offload.h>

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/statfs.h>

/* Runs a function that returns a system call's result. */
static long offload(void *(*fn)(void *), void *arg, ramie_time deadline)
{
    void *result;
    long outcome;
    do {
        int error = ramie_offload(fn, arg, &result, deadline);
        outcome = error ? error : (long)result;
    } while (outcome == -EINTR);
    /* To the callers, -EAGAIN would mean that an edge is to come. */
    return outcome == -EAGAIN ? -EBUSY : outcome;
}

typedef struct opening {
    const char *path;
    int flags;
    mode_t mode;
} opening;

static void *open_slowly(void *arg)
{
    const opening *file = arg;
    return (void *)ramie_syscall(openat, AT_FDCWD, file->path, file->flags, file->mode);
}

int ramie_file_open(ramie_io *file, const char *path, int flags, mode_t mode, ramie_time deadline)
{
    int error = ramie_wait_enter(ramie_self(), deadline);
    if (error)
        return error;
    opening request = {path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, mode};
    struct open_how how = {.flags = (unsigned)request.flags, .resolve = RESOLVE_CACHED};
    long fd = ramie_syscall(openat2, AT_FDCWD, path, &how, sizeof how);
    /* That call also refuses to create or truncate, and some kernels and sandboxes lack it. */
    if (fd == -EAGAIN || fd == -EINVAL || fd == -ENOSYS || fd == -EPERM)
        fd = offload(open_slowly, &request, deadline);
    if (fd < 0)
        return (int)fd;
    /* A FIFO that has had no writer yet reads as ended, but does not poll as readable. */
    bool is_file = ramie_handle_classify((int)fd) == RAMIE_HANDLE_FILE;
    return ramie_handle_open(file, fd, is_file ? RAMIE_HANDLE_FILE : RAMIE_HANDLE_POLLED, is_file);
}

long ramie_file_transfer_cached(ramie_watch *watch, const ramie_transfer *transfer)
{
    if (ramie_handle_kind_of(watch) == RAMIE_HANDLE_FILE) {
        long result = ramie_transfer_syscall(watch->fd, transfer, RWF_NOWAIT);
        /* Most file systems take the flag only for reads, and refuse it in either way. */
        if (result != -EOPNOTSUPP && result != -EINVAL)
            return result;
        struct statfs system = {0};
        if (ramie_syscall(fstatfs, watch->fd, &system) || system.f_type != TMPFS_MAGIC)
            return -EAGAIN;
        ramie_store(&ramie_handle_of(watch)->kind, RAMIE_HANDLE_MEMORY, relaxed);
    }
    return ramie_transfer_syscall(watch->fd, transfer, 0);
}

typedef struct slow_transfer {
    int fd;
    const ramie_transfer *transfer;
} slow_transfer;

static void *transfer_slowly(void *arg)
{
    const slow_transfer *slow = arg;
    return (void *)ramie_transfer_syscall(slow->fd, slow->transfer, 0);
}

long ramie_file_transfer(const ramie_try *try, const ramie_transfer *transfer)
{
    long result = ramie_file_transfer_cached(try->watch, transfer);
    if (result != -EAGAIN)
        return result;
    return offload(transfer_slowly, &(slow_transfer){try->watch->fd, transfer}, try->deadline);
}

static void *sync_slowly(void *watch)
{
    return (void *)ramie_syscall(fsync, ((ramie_watch *)watch)->fd);
}

static long try_sync(const ramie_try *try, void *unused)
{
    (void)unused;
    if (ramie_handle_kind_of(try->watch) < RAMIE_HANDLE_FILE)
        return -EINVAL;
    return offload(sync_slowly, try->watch, try->deadline);
}

int ramie_file_sync(ramie_io file, ramie_time deadline)
{
    return (int)ramie_handle_call(file, RAMIE_WRITING, try_sync, NULL, deadline);
}

/* ---- sendfile ---- */

#define SEND_STEP ((size_t)1 << 20)
#define COPY_STEP ((size_t)128 << 10)
/* In place of a result: sendfile() could block on this step, so it has to be copied. */
#define MUST_COPY LONG_MIN

typedef struct file_range {
    ramie_io file;
    int64_t offset;
    size_t size;
} file_range;

static bool is_cached(ramie_watch *file, int64_t offset)
{
    char byte;
    ramie_transfer probe = {RAMIE_READING, &(struct iovec){&byte, 1}, 1, 1, offset};
    return ramie_file_transfer_cached(file, &probe) >= 0;
}

static long try_sendfile(const ramie_try *try, void *arg)
{
    const file_range *range = arg;
    ramie_watch *file = ramie_handle_use(range->file);
    if (!file)
        return -EBADF;
    long result = MUST_COPY;
    /* Files are cached in runs, so the two ends speak for a step. */
    if (ramie_handle_kind_of(try->watch) <= RAMIE_HANDLE_STREAM &&
        !ramie_handle_of(try->watch)->may_block &&
        ramie_handle_kind_of(file) >= RAMIE_HANDLE_FILE && is_cached(file, range->offset) &&
        is_cached(file, range->offset + (int64_t)range->size - 1)) {
        int64_t offset = range->offset;
        ramie_sigpipe_guard guard = ramie_sigpipe_block();
        result = ramie_syscall(sendfile, try->watch->fd, file->fd, &offset, range->size);
        ramie_sigpipe_restore(guard, result, range->size);
    }
    ramie_handle_leave(file);
    return result == -EINVAL ? MUST_COPY : result;
}

static long copy_step(ramie_io to, const file_range *range, ramie_time deadline)
{
    size_t size = range->size < COPY_STEP ? range->size : COPY_STEP;
    char *buffer = ramie_alloc(size);
    if (!buffer)
        return -ENOMEM;
    long result = ramie_file_read_at(range->file, buffer, size, range->offset, deadline);
    if (result > 0)
        result = ramie_write(to, buffer, (size_t)result, deadline);
    ramie_free(buffer, size);
    return result;
}

ssize_t ramie_sendfile(ramie_io to, ramie_io file, int64_t offset, size_t size, ramie_time deadline)
{
    if (offset < 0)
        return -EINVAL;
    if (size > (size_t)(INT64_MAX - offset))
        size = (size_t)(INT64_MAX - offset);
    size_t done = 0;
    while (done < size) {
        file_range step = {file, offset + (int64_t)done,
                           size - done < SEND_STEP ? size - done : SEND_STEP};
        long result = ramie_handle_call(to, RAMIE_WRITING, try_sendfile, &step, deadline);
        if (result == MUST_COPY)
            result = copy_step(to, &step, deadline);
        if (result <= 0)
            return ramie_progress_or(done, result);
        done += (size_t)result;
    }
    return (ssize_t)done;
}
