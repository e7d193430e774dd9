/* The life of an example server: listen, say where, and drain on SIGINT or SIGTERM. */
#pragma once

#include <ramie.h>

#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#define DRAIN_TIME (5 * RAMIE_SECOND)

/* Returns the program's exit status. */
static inline int serve_until_signal(const char *address, const ramie_serve_options *options)
{
    /* The usual soft limit of 1,024 descriptors is there for programs that use select(). */
    struct rlimit descriptors;
    if (!getrlimit(RLIMIT_NOFILE, &descriptors)) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }

    ramie_signals *signals;
    ramie_io listener;
    ramie_address bound;
    ramie_server *server;
    int error;
    if ((error = ramie_signals_open(&signals, (const int[]){SIGINT, SIGTERM}, 2)) ||
        (error = ramie_listen(&listener, address, NULL)) ||
        (error = ramie_local_address(listener, &bound)) ||
        (error = ramie_serve(&server, listener, options)))
        errx(1, "%s: %s", address,
             error == -EINVAL ? "write it as ADDRESS:PORT, such as 127.0.0.1:8080"
                              : strerror(-error));
    char text[RAMIE_ADDRESS_TEXT];
    printf("listening on %s\n", ramie_address_text(&bound, text));
    fflush(stdout);

    ramie_signals_wait(signals, RAMIE_FOREVER);
    ramie_signals_close(signals); /* so that a second one ends the program at once */
    error = ramie_server_drain(server, ramie_after(DRAIN_TIME));
    if (error)
        warnx("%s", error == -ETIMEDOUT ? "some connections were cut off" : strerror(-error));
    ramie_stop(RAMIE_FOREVER);
    return error && error != -ETIMEDOUT;
}

/* Comes before closing a connection whose peer may still be sending. A close with unread input
 * resets the connection, which can destroy the last reply on its way. */
static inline void linger(ramie_io io)
{
    char discarded[4096];
    ramie_time deadline = ramie_after(2 * RAMIE_SECOND);
    ramie_shutdown(io, SHUT_WR);
    while (ramie_read(io, discarded, sizeof discarded, deadline) > 0 && ramie_now() < deadline)
        ;
}
