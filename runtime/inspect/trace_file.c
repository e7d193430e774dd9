/* Each worker fills a buffer of its own, and other threads share one, so memory stays bounded. A
 * full buffer is appended in one write. Each line but the first begins with its comma, and the
 * closing bracket is optional in this format, so the file of a killed process opens too. */
#include "inspect/trace_file.h"

#include "sched/observer.h"
#include "sys/clock.h"
#include "sys/syscall.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

enum {
    BUFFER_SIZE = 64 << 10,
    LINE_SIZE = 1024,
    SHARED = RAMIE_MAX_WORKERS + RAMIE_MAX_SPARES,
    MAX_FILE_MIB = 512, /* about what a browser can open */
};
static const char ending[] = "]\n";

typedef struct buffer {
    ramie_spinlock lock;
    size_t used;
    char *text; /* made on first use, and freed at a stop */
} buffer;

_Atomic bool ramie_observer_on;

static struct {
    ramie_spinlock lock; /* over `fd` and `size`; taken inside a buffer's */
    int fd;
    off_t size;
    pid_t process; /* that began the file */
    ramie_time began;
    char path[PATH_MAX];
} file = {.fd = -1};

/* Each worker's on a line of its own. */
static struct {
    alignas(RAMIE_CACHE_LINE) buffer own;
} buffers[SHARED + 1];

static void close_locked(void)
{
    if (file.fd < 0)
        return;
    (void)ramie_syscall(write, file.fd, ending, strlen(ending));
    (void)ramie_syscall(close, file.fd);
    file.fd = -1;
}

static void append(const char *text, size_t size)
{
    ramie_spin_lock(&file.lock);
    if (file.fd >= 0 && size) {
        bool fits = file.size + (off_t)size <= (off_t)MAX_FILE_MIB << 20;
        long written = fits ? ramie_syscall(write, file.fd, text, size) : -EFBIG;
        if (written == (long)size) {
            file.size += written;
        } else {
            ramie_warn("the trace ends here, at %lld MiB of at most %d: %s",
                       (long long)file.size >> 20, MAX_FILE_MIB,
                       strerror(written < 0 ? (int)-written : ENOSPC));
            (void)ramie_syscall(ftruncate, file.fd, file.size);
            close_locked();
        }
    }
    ramie_spin_unlock(&file.lock);
}

static void add(buffer *to, const char *line, size_t size)
{
    ramie_spin_lock(&to->lock);
    if (!to->text)
        to->text = ramie_alloc(BUFFER_SIZE);
    if (to->used + size > BUFFER_SIZE) {
        append(to->text, to->used);
        to->used = 0;
    }
    if (to->text) {
        memcpy(to->text + to->used, line, size);
        to->used += size;
    } else {
        append(line, size);
    }
    ramie_spin_unlock(&to->lock);
}

void ramie_trace_emit(ramie_time time, const char *format, ...)
{
    const ramie_worker *worker = ramie_this_thread()->worker;
    int saved_errno = errno;
    char line[LINE_SIZE];
    int size =
        sprintf(line, ",{\"pid\":%d,\"tid\":%d,\"ts\":" RAMIE_MICROS ",", file.process,
                worker ? worker->index + 1 : SHARED + gettid(), RAMIE_MICROS_OF(time - file.began));
    va_list arguments;
    va_start(arguments, format);
    size += vsnprintf(line + size, sizeof line - sizeof "}\n" - (size_t)size, format, arguments);
    va_end(arguments);
    ramie_assert((size_t)size < sizeof line - sizeof "}\n");
    add(&buffers[worker ? worker->index : SHARED].own, line,
        (size_t)(stpcpy(line + size, "}\n") - line));
    errno = saved_errno;
}

static void flush(buffer *from, bool release)
{
    ramie_spin_lock(&from->lock);
    append(from->text, from->used);
    from->used = 0;
    if (release) {
        ramie_free(from->text, BUFFER_SIZE);
        from->text = NULL;
    }
    ramie_spin_unlock(&from->lock);
}

static void flush_all(bool release)
{
    for (uint32_t i = 0, count = ramie_crew_count(); i <= count; i++)
        flush(&buffers[i < count ? i : SHARED].own, release);
}

void ramie_observer_flush(void)
{
    if (ramie_observing())
        flush_all(false);
}

/* Also at exit, while workers may still run: what they add afterwards goes nowhere. */
__attribute__((destructor)) static void finish_file(void)
{
    if (!ramie_observing())
        return;
    flush_all(true);
    ramie_spin_lock(&file.lock);
    close_locked();
    ramie_spin_unlock(&file.lock);
}

void ramie_observer_stop(void)
{
    finish_file();
    ramie_store(&ramie_observer_on, false, relaxed);
}

void ramie_observer_after_fork(void)
{
    if (!ramie_exchange(&ramie_observer_on, false, relaxed))
        return;
    (void)ramie_syscall(close, file.fd);
    file.fd = -1;
    file.lock = (ramie_spinlock){};
    memset(buffers, 0, sizeof buffers);
}

/* The first "%p" stands for the process id, so that children can have files of their own. */
static int expand(char path[PATH_MAX], const char *pattern)
{
    const char *mark = strstr(pattern, "%p");
    int length = mark ? snprintf(path, PATH_MAX, "%.*s%d%s", (int)(mark - pattern), pattern,
                                 getpid(), mark + 2)
                      : snprintf(path, PATH_MAX, "%s", pattern);
    return length < PATH_MAX ? 0 : -ENAMETOOLONG;
}

/* A later start goes on in the same file. One that another process is writing is left to it. */
static int open_file(const char *path)
{
    int fd =
        (int)ramie_syscall(openat, AT_FDCWD, path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0)
        return fd;
    if (ramie_syscall(flock, fd, LOCK_EX | LOCK_NB) == -EWOULDBLOCK) {
        (void)ramie_syscall(close, fd);
        return -EBUSY;
    }
    if (file.process != getpid() || strcmp(file.path, path) != 0) {
        file.size = 0;
        file.process = getpid();
        file.began = ramie_clock();
        stpcpy(file.path, path);
    }
    (void)ramie_syscall(ftruncate, fd, file.size);
    file.fd = fd;
    char first[128];
    if (!file.size)
        append(first, (size_t)sprintf(first,
                                      "[{\"pid\":%d,\"ph\":\"M\",\"name\":\"process_name\","
                                      "\"args\":{\"name\":\"ramie\"}}\n",
                                      file.process));
    return 0;
}

int ramie_observer_start(void)
{
    const char *pattern = secure_getenv("RAMIE_TRACE");
    if (!pattern || !*pattern)
        return 0;
    char path[PATH_MAX];
    int error = expand(path, pattern);
    if (!error)
        error = open_file(path);
    if (error == -EBUSY)
        ramie_warn("another process is writing RAMIE_TRACE; put %%p in the name to trace both");
    else if (error)
        ramie_warn("cannot write RAMIE_TRACE, %s: %s", pattern, strerror(-error));
    ramie_store(&ramie_observer_on, !error, relaxed);
    return error == -EBUSY ? 0 : error;
}
