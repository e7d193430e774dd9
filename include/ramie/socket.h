/* TCP, UDP and Unix sockets. Read, write and close them with the calls of io.h.
 *
 * An address is written in one of these ways:
 *
 *   127.0.0.1:80  [::1]:80   numeric; port 0 lets the kernel choose
 *   localhost:80             a name, looked up on the offload pool
 *   *:80  :80                every interface, for IPv4 and IPv6
 *   unix:/run/app.sock       a Unix socket; unix:@name is in the abstract namespace
 *
 * Other text is -EINVAL, a name that has no address -ENXIO, and a lookup that may succeed later
 * -EAGAIN. */
#ifndef RAMIE_SOCKET_H
#define RAMIE_SOCKET_H

#include <ramie/io.h>

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_address {
    socklen_t size;
    union {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
        struct sockaddr_un local;
    } as;
} ramie_address;

/* Room for the text of any address, with its terminator. */
#define RAMIE_ADDRESS_TEXT 128
/* The most addresses of one name that are used. */
#define RAMIE_MAX_ADDRESSES 16

/* Stores up to `capacity` addresses, the preferred one first, and returns how many. */
RAMIE_API int ramie_resolve(const char *address, ramie_address *found, size_t capacity,
                            ramie_time deadline);

/* Writes the address in the form above, and returns `text`. */
RAMIE_API const char *ramie_address_text(const ramie_address *address,
                                         char text[RAMIE_ADDRESS_TEXT]);

/* ---- Connections. TCP_NODELAY is set on all of them. ---- */

/* A zero field means its default. */
typedef struct ramie_bind_options {
    /* Connections that may await an accept. Default: the kernel's limit. */
    int backlog;
    /* SO_REUSEPORT: share the port with other sockets that ask the same. */
    bool reuse_port;
} ramie_bind_options;

/* Listens on the first of the name's addresses that this machine has. `options` may be NULL. The
 * file of a Unix socket stays after the close; one that nobody is bound to is replaced. */
RAMIE_API int ramie_listen(ramie_io *listener, const char *address,
                           const ramie_bind_options *options);

/* Waits for a connection. While descriptors or memory are lacking it keeps trying, at growing
 * intervals, and returns that error (such as -EMFILE) only at the deadline. */
RAMIE_API int ramie_accept(ramie_io listener, ramie_io *connection, ramie_time deadline);

/* Connects to the first address that answers. It starts on the next one as soon as one fails or has
 * been silent for 250 ms. If all fail it returns the first one's error. */
RAMIE_API int ramie_connect(ramie_io *connection, const char *address, ramie_time deadline);
RAMIE_API int ramie_connect_any(ramie_io *connection, const ramie_address *addresses, size_t count,
                                ramie_time deadline);

/* Two Unix sockets joined to each other; `type` is SOCK_STREAM, SOCK_DGRAM or SOCK_SEQPACKET. */
RAMIE_API int ramie_socket_pair(ramie_io pair[2], int type);

/* Ends reading (SHUT_RD), writing (SHUT_WR, a half-close) or both (SHUT_RDWR). */
RAMIE_API int ramie_shutdown(ramie_io socket, int how);

/* ---- Datagrams ---- */

/* A UDP or Unix datagram socket, bound to an address or connected to one. */
RAMIE_API int ramie_datagram_bind(ramie_io *socket, const char *address,
                                  const ramie_bind_options *options);
RAMIE_API int ramie_datagram_connect(ramie_io *socket, const char *address, ramie_time deadline);

typedef struct ramie_datagram {
    void *data;
    size_t size;        /* of the datagram; a receive sets it */
    size_t capacity;    /* of `data`, for a receive */
    bool truncated;     /* the datagram received was longer, and the rest is gone */
    ramie_address peer; /* a send to a zeroed one goes where the socket is connected */
} ramie_datagram;

/* Waits for a datagram, also takes others that have arrived, and returns how many. */
RAMIE_API int ramie_receive(ramie_io socket, ramie_datagram *datagrams, size_t count,
                            ramie_time deadline);

/* Sends the datagrams in order, in few system calls. Counts them as ramie_write() does bytes. */
RAMIE_API int ramie_send(ramie_io socket, const ramie_datagram *datagrams, size_t count,
                         ramie_time deadline);

/* ---- Any socket ---- */

RAMIE_API int ramie_local_address(ramie_io socket, ramie_address *address);
RAMIE_API int ramie_peer_address(ramie_io socket, ramie_address *address);

/* setsockopt() and getsockopt(). The second returns the size of the value that it stored. */
RAMIE_API int ramie_set_option(ramie_io socket, int level, int name, const void *value,
                               size_t size);
RAMIE_API int ramie_get_option(ramie_io socket, int level, int name, void *value, size_t size);

RAMIE_END_DECLS

#endif
