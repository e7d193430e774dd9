/* Tuple spaces across processes and machines. Link with -lramie-remote.
 *
 *   ramie://HOST[:PORT]    RESP over TCP; the port is 7647 unless given
 *   unix:///PATH           RESP over a Unix socket
 *   druby://HOST:PORT      Ruby's DRb, as a Rinda::TupleSpace; only for serving
 *   redis://HOST[:PORT]    a space kept in Redis or Valkey; only for connecting
 *
 * An empty HOST is localhost, and * is every interface. */
#ifndef RAMIE_REMOTE_H
#define RAMIE_REMOTE_H

#include <ramie/space.h>

RAMIE_BEGIN_DECLS

/* Negated, the result of a change that was sent and never answered: it may have taken effect. */
#define RAMIE_EUNKNOWN ECOMM

/* Why a call failed, as one line for a person. It never holds a password or token. Wherever one is
 * asked for, NULL will do. */
typedef struct ramie_problem {
    char text[256];
} ramie_problem;

/* ---- Connecting ---- */

/* A zero field means its default. */
typedef struct ramie_connect_options {
    /* For ramie:// and unix://. Default: $RAMIE_TOKEN, else the line in $RAMIE_TOKEN_FILE. */
    const char *token;
    /* Nanoseconds of silence after which the server counts as unreachable. Default: 10 s. */
    int64_t patience;
} ramie_connect_options;

/* Gives a space that takes the calls of space.h; free it before ramie_stop(), and connect anew in
 * the child of a fork. Returns -EINVAL, -EPROTONOSUPPORT (the scheme), -EACCES (the token), -EPROTO
 * (another kind of server), or an error of ramie_connect().
 *
 * A lost connection is made again, and a wait goes on meanwhile. Calls have these errors too:
 *
 *   -ENOTSUP          a pointer or a case of select; or a predicate, except on redis://
 *   -ENOTCONN         no connection was to be had in time, and nothing was done
 *   -RAMIE_EUNKNOWN   see above; -ETIMEDOUT and -ECANCELED still mean that nothing was done
 *
 * ramie_space_close() closes this handle alone: its writes and searches for a tuple then return
 * -EPIPE, and the space stays open for its other users. */
RAMIE_API int ramie_space_connect(ramie_space **space, const char *url);
RAMIE_API int ramie_space_connect_with(ramie_space **space, const char *url,
                                       const ramie_connect_options *options,
                                       ramie_problem *problem);

/* ---- Serving ---- */

/* One space, local or connected, served on any number of URLs. */
typedef struct ramie_service ramie_service;

#define RAMIE_DEFAULT_MAX_CONNECTIONS 10000
#define RAMIE_DEFAULT_MAX_FRAME ((size_t)32 << 20)
#define RAMIE_DEFAULT_MAX_BUFFERED ((size_t)1 << 30)
#define RAMIE_DEFAULT_MAX_WAITS 100000

/* A zero field means its default. Strings are copied. */
typedef struct ramie_service_options {
    /* What RESP clients must give. Without one, RESP listens only on loopback and Unix sockets.
     * Default: as in ramie_connect_options. */
    const char *token;
    /* Networks that DRb clients may come from besides loopback, as "10.0.0.0/8,fd00::/8". Without
     * any, DRb listens only on loopback. */
    const char *allowed_networks;
    /* Over all URLs. A further client is told so, and disconnected. */
    size_t max_connections;
    /* Bytes of one request. */
    size_t max_frame;
    /* Bytes of large requests and replies on their way, over all connections. */
    size_t max_buffered;
    /* Waiting calls and watchers of RESP clients, over all connections. */
    size_t max_waits;
} ramie_service_options;

/* The space must outlast the service. `options` may be NULL. Returns -EINVAL or -ENOMEM, or the
 * error met in reading the token's file. */
RAMIE_API int ramie_service_new(ramie_service **service, ramie_space *space,
                                const ramie_service_options *options, ramie_problem *problem);

/* Starts serving on `url`; one caller at a time. Unless NULL, `*bound` receives the URL with the
 * port that was chosen for port 0, and lasts as long as the service. Returns -EINVAL,
 * -EPROTONOSUPPORT, -EACCES (beyond loopback with no guard), or an error of ramie_listen(). */
RAMIE_API int ramie_service_listen(ramie_service *service, const char *url, const char **bound,
                                   ramie_problem *problem);

/* Stops listening, answers the requests that have arrived, ends the waits with nothing taken, and
 * frees the service; accepts NULL. Returns as ramie_server_drain() does. */
RAMIE_API int ramie_service_drain(ramie_service *service, ramie_time deadline);

RAMIE_END_DECLS

#endif
