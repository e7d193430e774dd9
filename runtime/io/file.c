/* Files. epoll has nothing to say about them, so each call is first tried in a form that fails
 * rather than wait for the device, and is then made again on the offload pool.
 *
 * Most file systems have no such form for writes, though a short one is a copy into the page cache
 * and takes a tenth of the trip to the pool. So a worker risks it. If the kernel does hold it up,
 * the watchdog covers for that, and the file's writes go to the pool for ten times as long. */
#include "io/transfer.h"
#include "sched/runtime.h"
#include "sys/clock.h"
#include "sys/memory.h"

#include <ramie/file.h>
#include <ramie/offload.h>

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>

enum {
    LARGEST_RISKED_WRITE = 256 << 10,
    SLOW_WRITE_NS = 300000,
    CONGESTION_FACTOR = 10
};

/* Runs a function that returns a system call's result. */
static long offload(void *(*fn)(void *), void *arg, ramie_time deadline)
{
    /* A plain thread has nothing else to do meanwhile. */
    bool in_place = deadline > RAMIE_NOWAIT && ramie_self()->waiter.target == &ramie_target_thread;
    long outcome;
    do {
        void *result = in_place ? fn(arg) : NULL;
        int error = in_place ? 0 : ramie_offload(fn, arg, &result, deadline);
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

static bool is_local(const struct statfs *system)
{
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC};
    for (size_t i = 0; i < RAMIE_COUNT_OF(types); i++) {
        if ((uint32_t)system->f_type == types[i])
            return true;
    }
    return false;
}

/* Learns, at the first refusal, what stands behind the file. A block device's node is on tmpfs. */
static void look_behind(ramie_watch *watch)
{
    ramie_handle *handle = ramie_handle_of(watch);
    struct stat status = {};
    struct statfs system = {};
    if (ramie_load(&handle->writes, relaxed) != RAMIE_WRITES_UNTRIED)
        return;
    bool regular = !ramie_syscall(fstat, watch->fd, &status) && S_ISREG(status.st_mode) &&
                   !ramie_syscall(fstatfs, watch->fd, &system);
    if (regular && system.f_type == TMPFS_MAGIC)
        ramie_store(&handle->kind, RAMIE_HANDLE_MEMORY, relaxed);
    bool buffered = regular && is_local(&system) &&
                    !(ramie_syscall(fcntl, watch->fd, F_GETFL) & (O_DSYNC | O_DIRECT));
    ramie_store(&handle->writes, buffered ? RAMIE_WRITES_BUFFERED : RAMIE_WRITES_MAY_WAIT, relaxed);
}

long ramie_file_transfer_cached(ramie_watch *watch, const ramie_transfer *transfer)
{
    if (ramie_handle_kind_of(watch) == RAMIE_HANDLE_FILE) {
        long result = ramie_transfer_syscall(watch->fd, transfer, RWF_NOWAIT);
        /* Most file systems take the flag only for reads, and refuse it in either way. */
        if (result != -EOPNOTSUPP && result != -EINVAL &&
            (result != -EAGAIN || transfer->direction == RAMIE_READING))
            return result;
        look_behind(watch);
        if (ramie_handle_kind_of(watch) == RAMIE_HANDLE_FILE)
            return -EAGAIN;
    }
    return ramie_transfer_syscall(watch->fd, transfer, 0);
}

/* Returns -EAGAIN if it is not worth the risk. */
static long risk_write(const ramie_try *try, const ramie_transfer *transfer)
{
    ramie_handle *handle = ramie_handle_of(try->watch);
    const ramie_thread *thread = ramie_this_thread();
    if (transfer->direction != RAMIE_WRITING || transfer->size > LARGEST_RISKED_WRITE ||
        ramie_load(&handle->writes, relaxed) != RAMIE_WRITES_BUFFERED || try->last ||
        (thread->worker ? ramie_runtime_config()->no_spares : thread->host != NULL))
        return -EAGAIN;
    ramie_time start = ramie_clock();
    if (start < ramie_load(&handle->congested_until, relaxed))
        return -EAGAIN;
    long result = ramie_transfer_syscall(try->watch->fd, transfer, 0);
    int64_t took = ramie_clock() - start;
    if (took > SLOW_WRITE_NS)
        ramie_store(&handle->congested_until, start + took + CONGESTION_FACTOR * took, relaxed);
    return result == -EINTR ? -EAGAIN : result;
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
    long result = risk_write(try, transfer);
    /* A refusal may show that the file's writes are buffered. */
    if (result == -EAGAIN && (result = ramie_file_transfer_cached(try->watch, transfer)) == -EAGAIN)
        result = risk_write(try, transfer);
    if (result != -EAGAIN)
        return result;
    return offload(transfer_slowly, &(slow_transfer){try->watch->fd, transfer}, try->deadline);
}

static void *sync_slowly(void *watch)
{
    return (void *)ramie_syscall(fsync, ((ramie_watch *)watch)->fd);
}

static long try_sync(const ramie_try *try, void *)
{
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
