/* Connecting. A name's addresses race, each starting a little after the one before, so that one
 * which drops packets costs a moment and not the whole deadline (as in RFC 8305). */
#include "io/socket.h"

#define HEAD_START (250 * RAMIE_MILLISECOND)

/* A Unix socket connects at once, unless the backlog is full. Nothing announces room in it. */
static int begin_connecting(ramie_io *socket, const ramie_address *address, int type,
                            ramie_time deadline)
{
    int error = ramie_socket_open(socket, address, type);
    if (error)
        return error;
    for (int64_t pause = 0; !error;) {
        error = (int)ramie_handle_syscall(*socket, connect, &address->as, address->size);
        if (error != -EAGAIN || address->as.any.sa_family != AF_UNIX)
            break;
        error = ramie_now() >= deadline ? -ETIMEDOUT
                                        : ramie_sleep_until(ramie_next_try(&pause, deadline));
    }
    if (error && error != -EINPROGRESS)
        ramie_close(*socket);
    return error;
}

/* The socket has not joined the epoll set yet, so the edge is to come, however soon it connects. */
static ramie_case first_edge(ramie_io socket)
{
    ramie_watch *watch = ramie_handle_watch(socket);
    return ramie_watch_case(watch, RAMIE_WRITING, ramie_handle_edges(watch, RAMIE_WRITING));
}

static int outcome_of(ramie_io socket)
{
    int failure = 0;
    int size = ramie_get_option(socket, SOL_SOCKET, SO_ERROR, &failure, sizeof failure);
    return size < 0 ? size : -failure;
}

typedef struct race {
    ramie_io sockets[RAMIE_MAX_ADDRESSES]; /* by address; zeroed unless it is running */
    ramie_case writable[RAMIE_MAX_ADDRESSES];
    int errors[RAMIE_MAX_ADDRESSES];
    uint32_t started, running;
} race;

/* Returns the index of the socket that has connected, or an error. */
static int run_race(race *state, const ramie_address *addresses, size_t count, ramie_time deadline)
{
    while (state->running || state->started < count) {
        if (state->started < count) {
            uint32_t next = state->started++;
            ramie_io socket = {};
            int error = begin_connecting(&socket, &addresses[next], SOCK_STREAM, deadline);
            if (error && error != -EINPROGRESS) {
                state->errors[next] = error;
                if (state->started < count || !state->running)
                    continue;
            } else {
                state->sockets[next] = socket;
                if (!error)
                    return (int)next;
                state->writable[next] = first_edge(socket);
                state->running++;
            }
        }

        ramie_time turn = state->started < count ? ramie_after(HEAD_START) : RAMIE_FOREVER;
        int done = ramie_wait_cases(state->writable, state->started,
                                    turn < deadline ? turn : deadline, RAMIE_WAIT_CANCELLABLE);
        if (done == -ETIMEDOUT && turn < deadline)
            continue;
        if (done < 0)
            return done;
        int error = state->writable[done].result;
        state->errors[done] = error ? error : outcome_of(state->sockets[done]);
        if (!state->errors[done])
            return done;
        ramie_close(state->sockets[done]);
        state->writable[done] = (ramie_case){};
        state->running--;
    }
    /* That this machine lacks a family says less than what another address answered. */
    for (size_t i = 0; i < count; i++)
        if (state->errors[i] != -EAFNOSUPPORT && state->errors[i] != -EADDRNOTAVAIL)
            return state->errors[i];
    return state->errors[0];
}

int ramie_connect_any(ramie_io *connection, const ramie_address *addresses, size_t count,
                      ramie_time deadline)
{
    if (!count || count > RAMIE_MAX_ADDRESSES)
        return -EINVAL;
    if (ramie_wait_enter(ramie_self(), deadline))
        return -ECANCELED;
    race state = {};
    int winner = run_race(&state, addresses, count, deadline);
    for (int i = 0; i < (int)state.started; i++)
        if (i != winner)
            ramie_close(state.sockets[i]);
    if (winner < 0)
        return winner;
    *connection = state.sockets[winner];
    return 0;
}

int ramie_connect(ramie_io *connection, const char *address, ramie_time deadline)
{
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    int count = ramie_resolve(address, addresses, RAMIE_MAX_ADDRESSES, deadline);
    return count < 0 ? count : ramie_connect_any(connection, addresses, (size_t)count, deadline);
}

int ramie_datagram_connect(ramie_io *socket, const char *address, ramie_time deadline)
{
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    int count = ramie_resolve(address, addresses, RAMIE_MAX_ADDRESSES, deadline);
    int error = count;
    for (int i = 0; i < count && error; i++)
        error = begin_connecting(socket, &addresses[i], SOCK_DGRAM, deadline);
    return error;
}
