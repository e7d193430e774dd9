/* What the tests of libramie-auto share.
 *
 * They prove that a call parks without timing it: what it waits for is done by a fiber that is
 * bound to the same thread, so a call that blocked the thread would never return. */
#pragma once

#include "support/scenario.h"

#include <netinet/in.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static inline ramie_fiber *spawn_beside(void *(*fn)(void *), void *arg)
{
    ramie_spawn_options options = {};
    options.stay_on_thread = true;
    ramie_fiber *fiber;
    CHECK_OK(ramie_spawn_with(&fiber, fn, arg, &options));
    return fiber;
}

static inline int as_int(const void *pointer)
{
    return (int)(intptr_t)pointer;
}

/* Returns errno, or the byte. */
static inline void *read_a_byte(void *fd)
{
    char byte;
    return as_pointer(read(as_int(fd), &byte, 1) == 1 ? byte : errno);
}

static inline int exit_status(pid_t child)
{
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

/* A socket on a free port of the loopback address, which it stores. */
static inline int bind_loopback(int type, struct sockaddr_in *address)
{
    socklen_t size = sizeof *address;
    address->sin_family = AF_INET;
    address->sin_port = 0;
    address->sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int fd = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    CHECK_OK(bind(fd, (struct sockaddr *)address, size));
    CHECK_OK(getsockname(fd, (struct sockaddr *)address, &size));
    return fd;
}

/* A scenario whose body runs on a fiber that is bound to its thread. */
#define ON_A_FIBER(name)                                                                           \
    static void name##_body(void);                                                                 \
    static void *name##_fiber(void *unused)                                                        \
    {                                                                                              \
        name##_body();                                                                             \
        return unused;                                                                             \
    }                                                                                              \
    SCENARIO(name)                                                                                 \
    {                                                                                              \
        CHECK(ramie_auto_active());                                                                \
        scenario_join(spawn_beside(name##_fiber, NULL));                                           \
    }                                                                                              \
    static void name##_body(void)
