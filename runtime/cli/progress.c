/* The standard streams that led to the terminal lead to a pipe meanwhile, and one fiber copies it.
 *
 * Invariant: only that fiber writes to the terminal: whole lines, and after them the status. */
#include "cli/progress.h"

#include "remote/buffer.h"
#include "sys/memory.h"
#include "sys/syscall.h"

#include <ramie/io.h>

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    LONGEST_LINE = 16 << 10,
    /* The queue is counted for at most one part in so many of the time. */
    COUNTING_PARTS = 50
};

static const int64_t redraw_interval = RAMIE_SECOND / 4;

struct ramie_progress {
    ramie_workshop *workshop;
    ramie_time began;
    int terminal, output; /* copies of descriptors 2 and 1; `output` is -1 if that is elsewhere */
    ramie_io pipe;
    ramie_fiber *copier, *counter;
    _Atomic int64_t waiting; /* negative if unknown; relaxed, since it is only shown */
    ramie_output line;       /* as much of it as has come */
    bool after_return;
};

static void *count_queue(void *argument)
{
    ramie_progress *progress = argument;
    const ramie_workshop *workshop = progress->workshop;
    ramie_time began;
    do {
        began = ramie_now();
        int64_t waiting = ramie_space_count(workshop->space, workshop->pattern);
        ramie_store(&progress->waiting, waiting, relaxed);
        if (waiting < 0)
            began = ramie_now();
    } while (ramie_sleep(redraw_interval + (ramie_now() - began) * COUNTING_PARTS) == 0);
    return NULL;
}

static void add_figure(ramie_output *text, uint64_t figure, const char *name)
{
    if (figure == 0)
        return;
    ramie_output_text(text, ", ");
    ramie_output_integer(text, (int64_t)figure);
    ramie_output_text(text, name);
}

static void add_clock(ramie_output *text, const char *before, int64_t seconds, const char *after)
{
    char clock[64];
    (void)snprintf(clock, sizeof clock, "%s%" PRId64 ":%02d:%02d%s", before, seconds / 3600,
                   (int)(seconds / 60 % 60), (int)(seconds % 60), after);
    ramie_output_text(text, clock);
}

static void add_status(ramie_output *text, ramie_progress *progress, bool is_last)
{
    ramie_workshop *workshop = progress->workshop;
    uint64_t done = ramie_load(&workshop->done, relaxed);
    uint64_t failed = ramie_load(&workshop->failed, relaxed);
    uint64_t running = ramie_load(&workshop->running, relaxed);
    int64_t waiting = is_last ? 0 : ramie_load(&progress->waiting, relaxed);
    double seconds = (double)(ramie_now() - progress->began + 1) / RAMIE_SECOND;
    double rate = (double)(done + failed) / seconds;
    add_clock(text, "", (int64_t)seconds, "  ");
    ramie_output_integer(text, (int64_t)done);
    ramie_output_text(text, " done");
    add_figure(text, failed, " failed");
    add_figure(text, running, " running");
    add_figure(text, waiting > 0 ? (uint64_t)waiting : 0, " waiting");
    add_figure(text, ramie_load(&workshop->retried, relaxed), " retried");
    add_figure(text, ramie_load(&workshop->lost, relaxed), " lost");
    char pace[32];
    (void)snprintf(pace, sizeof pace, rate < 1 ? ", %.1f/min" : ", %.1f/s",
                   rate < 1 ? 60 * rate : rate);
    ramie_output_text(text, pace);
    if (waiting < 0)
        ramie_output_text(text, ", no server");
    else if (!is_last && ramie_event_is_set(&workshop->stopping))
        ramie_output_text(text, ", stopping");
    else if (waiting > 0 && rate > 0)
        add_clock(text, ", ", (int64_t)((double)((uint64_t)waiting + running) / rate), " left");
}

static void end_line(ramie_progress *progress, ramie_output *text)
{
    ramie_output_add(text, progress->line.data, progress->line.size);
    ramie_output_byte(text, '\n');
    progress->line.size = 0;
}

/* What a carriage return would have let a program overwrite, such as its own meter, is dropped. */
static void add_lines(ramie_progress *progress, ramie_output *text, const char *bytes, ssize_t size)
{
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            end_line(progress, text);
        } else if (bytes[i] != '\r') {
            if (progress->after_return)
                progress->line.size = 0;
            if (progress->line.size == LONGEST_LINE)
                end_line(progress, text);
            ramie_output_byte(&progress->line, (unsigned char)bytes[i]);
        }
        progress->after_return = bytes[i] == '\r';
    }
}

static void draw(ramie_progress *progress, const char *bytes, ssize_t size, bool is_last)
{
    ramie_output text = {};
    ramie_output_text(&text, "\r\033[K");
    add_lines(progress, &text, bytes, size);
    if (is_last && progress->line.size)
        end_line(progress, &text);
    size_t status = text.size;
    add_status(&text, progress, is_last);
    /* A status that wrapped could not be erased. */
    struct winsize window;
    if (is_last)
        ramie_output_byte(&text, '\n');
    else if (ioctl(progress->terminal, TIOCGWINSZ, &window) == 0 && window.ws_col > 0 &&
             text.size - status >= window.ws_col)
        text.size = status + window.ws_col - 1;
    for (size_t sent = 0; sent < text.size && !text.failed;) {
        long result = ramie_syscall(write, progress->terminal, text.data + sent, text.size - sent);
        if (result < 0 && result != -EINTR)
            break;
        sent += result > 0 ? (size_t)result : 0;
    }
    ramie_output_free(&text);
}

/* Returns whether there was anything to copy, or might be later. */
static bool copy_some(ramie_progress *progress, ramie_time deadline)
{
    char bytes[16 << 10];
    ssize_t size = ramie_read(progress->pipe, bytes, sizeof bytes, deadline);
    draw(progress, bytes, size, false);
    return size > 0 || (size == -ETIMEDOUT && deadline != RAMIE_NOWAIT);
}

static void *copy(void *progress)
{
    while (copy_some(progress, ramie_after(redraw_interval)) && !ramie_cancelled())
        ;
    return NULL;
}

static int copy_of(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static void restore(int copy, int fd)
{
    if (copy >= 0)
        dup2(copy, fd);
}

static void destroy(ramie_progress *progress)
{
    if (progress->counter)
        ramie_cancel_and_join(progress->counter, NULL);
    ramie_close(progress->pipe);
    close(progress->terminal);
    close(progress->output);
    ramie_output_free(&progress->line);
    ramie_free(progress, sizeof *progress);
}

ramie_progress *ramie_progress_begin(ramie_workshop *workshop)
{
    const char *kind = getenv("TERM");
    /* The foreground test also fails for what is no terminal. */
    if (tcgetpgrp(STDERR_FILENO) != getpgrp() || (kind && strcmp(kind, "dumb") == 0))
        return NULL;
    ramie_progress *progress = ramie_alloc(sizeof *progress);
    if (!progress)
        return NULL;
    *progress = (ramie_progress){.workshop = workshop,
                                 .began = ramie_now(),
                                 .terminal = copy_of(STDERR_FILENO),
                                 .output = isatty(STDOUT_FILENO) ? copy_of(STDOUT_FILENO) : -1};
    int ends[2] = {-1, -1};
    if (progress->terminal >= 0 && pipe2(ends, O_CLOEXEC) == 0 &&
        ramie_adopt(&progress->pipe, ends[0]) < 0)
        close(ends[0]);
    bool ready = ramie_io_fd(progress->pipe) >= 0 &&
                 ramie_spawn(&progress->counter, count_queue, progress) == 0 &&
                 ramie_spawn(&progress->copier, copy, progress) == 0;
    if (ready)
        dup2(ends[1], STDERR_FILENO);
    if (ready && progress->output >= 0)
        dup2(ends[1], STDOUT_FILENO);
    close(ends[1]);
    if (!ready)
        destroy(progress);
    return ready ? progress : NULL;
}

void ramie_progress_end(ramie_progress *progress)
{
    if (!progress)
        return;
    restore(progress->terminal, STDERR_FILENO);
    restore(progress->output, STDOUT_FILENO);
    /* A daemon that a job started may hold the pipe open for ever. */
    ramie_cancel_and_join(progress->copier, NULL);
    ramie_time limit = ramie_after(RAMIE_SECOND);
    while (copy_some(progress, RAMIE_NOWAIT) && ramie_now() < limit)
        ;
    draw(progress, NULL, 0, true);
    destroy(progress);
}
