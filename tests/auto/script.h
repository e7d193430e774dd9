/* Runs one script of calls on a plain thread, where they are libc's own, and then on a fiber, and
 * compares each result and errno. */
#pragma once

#include "auto/beside.h"

#include <stdio.h>
#include <string.h>

static struct {
    struct {
        long result;
        int error;
    } steps[256];
    size_t count, next;
    bool replaying;
} script;

static inline void note(long result, const char *call, const char *file, int line)
{
    int error = errno;
    CHECK(script.next < sizeof script.steps / sizeof *script.steps);
    auto step = &script.steps[script.next++];
    if (!script.replaying)
        step->result = result, step->error = error;
    else if (step->result != result || step->error != error)
        scenario_fail(file, line, "%s gives %ld (%s) on a fiber, but %ld (%s) on a thread", call,
                      result, strerror(error), step->result, strerror(step->error));
}

/* errno starts as something that no call sets, so a success must leave it alone. */
#define NOTE(call) (errno = EDOM, note((long)(call), #call, __FILE__, __LINE__))

/* An action of the other side, made once the script is likely to be waiting for it. */
typedef struct later {
    void (*action)(int fd);
    int fd;
    pthread_t thread;
    ramie_fiber *fiber;
} later;

static inline void *act(void *pending)
{
    usleep(2000);
    ((later *)pending)->action(((later *)pending)->fd);
    return NULL;
}

static inline void begin_later(later *pending)
{
    if (ramie_in_fiber())
        pending->fiber = spawn_beside(act, pending);
    else
        CHECK_OK(pthread_create(&pending->thread, NULL, act, pending));
}

static inline void end_later(later *pending)
{
    if (pending->fiber)
        scenario_join(pending->fiber);
    else
        CHECK_OK(pthread_join(pending->thread, NULL));
}

/* Notes a call that waits for action(fd). */
#define NOTE_AFTER(deed, descriptor, call)                                                         \
    do {                                                                                           \
        later pending = {.action = (deed), .fd = (descriptor)};                                    \
        begin_later(&pending);                                                                     \
        NOTE(call);                                                                                \
        end_later(&pending);                                                                       \
    } while (0)

static inline void *play(void *body)
{
    script.next = 0;
    ((void (*)(void))body)();
    return NULL;
}

#define SCRIPT(name)                                                                               \
    static void name##_script(void);                                                               \
    SCENARIO(name)                                                                                 \
    {                                                                                              \
        CHECK(ramie_auto_active());                                                                \
        script.replaying = false;                                                                  \
        play((void *)name##_script);                                                               \
        script.count = script.next;                                                                \
        script.replaying = true;                                                                   \
        scenario_join(spawn_beside(play, (void *)name##_script));                                  \
        CHECK_EQ(script.next, script.count);                                                       \
    }                                                                                              \
    static void name##_script(void)

static inline void say_hello(int fd)
{
    CHECK_EQ(write(fd, "hello", 5), 5);
}

static inline void hang_up(int fd)
{
    CHECK_OK(close(fd));
}

static inline void close_both(const int fds[2])
{
    hang_up(fds[0]);
    hang_up(fds[1]);
}
