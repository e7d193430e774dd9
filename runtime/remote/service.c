/* Invariant: a protocol converses only with clients that passed its guard and fit under the cap,
 * and a socket is bound beyond loopback only if that guard exists. */
#include "remote/service.h"

#include "remote/scheme.h"
#include "space/operations.h"
#include "sys/memory.h"
#include "sys/syscall.h"

#include <fcntl.h>
#include <netinet/tcp.h>

enum {
    /* Refused clients that are being told so; more are just disconnected. */
    MOST_REFUSALS = 128,
    /* Tries at finding a port that is free on each address of a name. */
    PORT_TRIES = 8
};

static const int64_t refusal_time = RAMIE_SECOND;

/* The counters guard no other memory, so they are relaxed. */
static bool count_in(_Atomic size_t *counter, size_t amount, size_t limit)
{
    size_t used = ramie_load(counter, relaxed);
    do
        if (used > limit || amount > limit - used)
            return false;
    while (!ramie_cas(counter, &used, used + amount, relaxed));
    return true;
}

bool ramie_service_reserve(ramie_service *service, size_t size)
{
    return count_in(&service->buffered, size, service->options.max_buffered);
}

void ramie_service_unreserve(ramie_service *service, size_t size)
{
    ramie_fetch_sub(&service->buffered, size, relaxed);
}

bool ramie_service_begin_wait(ramie_service *service)
{
    return count_in(&service->waits, 1, service->options.max_waits);
}

void ramie_service_end_wait(ramie_service *service)
{
    ramie_fetch_sub(&service->waits, 1, relaxed);
}

void ramie_hang_up_gently(ramie_io connection, ramie_time deadline)
{
    char ignored[1024];
    ramie_shutdown(connection, SHUT_WR);
    while (ramie_read(connection, ignored, sizeof ignored, deadline) > 0 && ramie_now() < deadline)
        continue;
}

static void refuse(const ramie_endpoint *endpoint, ramie_io connection, const char *reason)
{
    ramie_service *service = endpoint->service;
    if (!count_in(&service->refusals, 1, MOST_REFUSALS))
        return;
    ramie_time deadline = ramie_after(refusal_time);
    endpoint->protocol->refuse(connection, reason, deadline);
    ramie_hang_up_gently(connection, deadline);
    ramie_fetch_sub(&service->refusals, 1, relaxed);
}

static bool is_allowed(const ramie_service *service, ramie_io connection)
{
    ramie_address peer;
    return ramie_peer_address(connection, &peer) == 0 &&
           (ramie_address_is_local(&peer) || ramie_networks_contain(&service->allowed, &peer));
}

static ramie_serve_next admit(ramie_connection *connection)
{
    ramie_endpoint *endpoint = connection->context;
    ramie_service *service = endpoint->service;
    if (!endpoint->protocol->has_token && !is_allowed(service, connection->io)) {
        refuse(endpoint, connection->io, "this address is not in the server's allowed networks");
    } else if (!count_in(&service->connections, 1, service->options.max_connections)) {
        refuse(endpoint, connection->io, "the server has reached its limit of connections");
    } else {
        endpoint->protocol->converse(endpoint, connection->io);
        ramie_fetch_sub(&service->connections, 1, relaxed);
    }
    return RAMIE_SERVE_CLOSE;
}

/* A client whose machine has died sends no hang-up, and its waits would swallow tuples. With these,
 * which connections inherit, the kernel finds out within a minute. */
static void probe_silent_clients(ramie_io listener)
{
    static const struct {
        int level, name, value;
    } settings[] = {
        {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 30},
        {IPPROTO_TCP, TCP_KEEPINTVL, 10},
        {IPPROTO_TCP, TCP_KEEPCNT, 3},
    };
    for (size_t i = 0; i < RAMIE_COUNT_OF(settings); i++)
        ramie_set_option(listener, settings[i].level, settings[i].name, &settings[i].value,
                         sizeof settings[i].value);
}

static in_port_t *port_of(ramie_address *address)
{
    return address->as.any.sa_family == AF_INET ? &address->as.ipv4.sin_port
                                                : &address->as.ipv6.sin6_port;
}

static void close_all(const ramie_io *listeners, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ramie_close(listeners[i]);
}

/* Listens on one port of each address that this machine has, so that a name works whichever address
 * a client takes it for. Returns how many. */
static int bind_each(ramie_url *url, const ramie_address *addresses, size_t count,
                     ramie_io *listeners)
{
    int bound = 0, port = url->port, result = -EADDRNOTAVAIL;
    for (size_t i = 0; i < count; i++) {
        ramie_address address = addresses[i];
        bool is_tcp = address.as.any.sa_family != AF_UNIX;
        if (is_tcp)
            *port_of(&address) = htons((uint16_t)port);
        char text[RAMIE_ADDRESS_TEXT];
        result = ramie_listen(&listeners[bound], ramie_address_text(&address, text), NULL);
        if (result == -EADDRNOTAVAIL || result == -EAFNOSUPPORT)
            continue;
        if (result < 0) {
            close_all(listeners, bound);
            return result;
        }
        if (is_tcp && ramie_local_address(listeners[bound], &address) == 0) {
            port = ntohs(*port_of(&address));
            probe_silent_clients(listeners[bound]);
        }
        bound++;
        if (address.as.any.sa_family == AF_INET6 &&
            IN6_IS_ADDR_UNSPECIFIED(&address.as.ipv6.sin6_addr))
            break; /* it takes IPv4 too */
    }
    url->port = port;
    return bound ? bound : result;
}

static int check_guard(const ramie_endpoint *endpoint, const ramie_address *addresses, size_t count,
                       ramie_problem *problem)
{
    const ramie_service *service = endpoint->service;
    bool by_token = endpoint->protocol->has_token;
    if (by_token ? *service->token.text != 0 : service->allowed.count > 0)
        return 0;
    for (size_t i = 0; i < count; i++)
        if (!ramie_address_is_local(&addresses[i]))
            return ramie_fail(problem, -EACCES, "%.120s is open to other machines, so it needs %s",
                              endpoint->text,
                              by_token ? "a token (--token-file, RAMIE_TOKEN_FILE or RAMIE_TOKEN)"
                                       : "a list of allowed networks (--allow)");
    return 0;
}

static int bind_endpoint(ramie_endpoint *endpoint, ramie_io *listeners, ramie_problem *problem)
{
    ramie_url *url = &endpoint->url;
    ramie_url_text(url, endpoint->text);
    if (!ramie_url_is_bare(url))
        return ramie_fail(problem, -EINVAL, "a URL to serve has no password, path or query");
    ramie_address addresses[RAMIE_MAX_ADDRESSES];
    int count = ramie_url_resolve(url, addresses, RAMIE_FOREVER);
    int result = count;
    if (count > 0) {
        if (check_guard(endpoint, addresses, count, problem) < 0)
            return -EACCES;
        int tries = url->port == 0 ? PORT_TRIES : 1;
        do
            result = bind_each(url, addresses, count, listeners);
        while (result == -EADDRINUSE && --tries > 0);
    }
    if (result < 0)
        return ramie_fail(problem, result, "cannot listen on %.150s: %s", endpoint->text,
                          result == -ENXIO ? "the name has no address" : strerrordesc_np(-result));
    ramie_url_text(url, endpoint->text);
    return result;
}

static void remove_socket_file(const ramie_url *url)
{
    if (ramie_url_is_unix(url) && url->path[0] != '@')
        (void)ramie_syscall(unlinkat, AT_FDCWD, url->path, 0);
}

static int end_endpoint(ramie_endpoint *endpoint, ramie_time deadline)
{
    int first_error = 0;
    for (size_t i = 0; i < endpoint->server_count; i++) {
        int result = ramie_server_drain(endpoint->servers[i], deadline);
        first_error = first_error ? first_error : result;
    }
    if (endpoint->protocol->close)
        endpoint->protocol->close(endpoint);
    return first_error;
}

static int start_endpoint(ramie_endpoint *endpoint, ramie_problem *problem)
{
    ramie_io listeners[RAMIE_MAX_ADDRESSES];
    int count = bind_endpoint(endpoint, listeners, problem);
    if (count < 0)
        return count;
    int result = endpoint->protocol->open ? endpoint->protocol->open(endpoint, problem) : 0;
    const ramie_serve_options options = {.handler = admit, .context = endpoint};
    size_t *started = &endpoint->server_count;
    while (result == 0 && *started < (size_t)count) {
        result = ramie_serve(&endpoint->servers[*started], listeners[*started], &options);
        if (result == 0) {
            ++*started;
        } else {
            ramie_problem_set(problem, "cannot serve: %s", strerrordesc_np(-result));
            end_endpoint(endpoint, RAMIE_NOWAIT);
        }
    }
    if (result < 0) {
        remove_socket_file(&endpoint->url);
        close_all(listeners + *started, count - *started);
    }
    return result;
}

int ramie_service_listen(ramie_service *service, const char *url, const char **bound,
                         ramie_problem *problem)
{
    ramie_endpoint *endpoint = ramie_alloc_zeroed(sizeof *endpoint);
    if (!endpoint)
        return ramie_fail(problem, -ENOMEM, "out of memory");
    const ramie_scheme *scheme;
    int result = ramie_scheme_find(url, &endpoint->url, &scheme, problem);
    if (result == 0 && !scheme->protocol)
        result = ramie_fail(problem, -EPROTONOSUPPORT,
                            "%s:// cannot be served; to keep the tuples there, use --store",
                            scheme->name);
    if (result == 0) {
        endpoint->service = service;
        endpoint->protocol = scheme->protocol;
        result = start_endpoint(endpoint, problem);
    }
    if (result < 0) {
        ramie_free(endpoint, sizeof *endpoint);
        return result;
    }
    endpoint->next = service->endpoints;
    service->endpoints = endpoint;
    if (bound)
        *bound = endpoint->text;
    return 0;
}

static size_t or_default(size_t value, size_t fallback)
{
    return value ? value : fallback;
}

int ramie_service_new(ramie_service **service, ramie_space *space,
                      const ramie_service_options *options, ramie_problem *problem)
{
    if (!service || !space)
        return ramie_fail(problem, -EINVAL, "a service needs a space");
    const ramie_service_options given = options ? *options : (ramie_service_options){};
    ramie_service *made = ramie_alloc_zeroed(sizeof *made);
    if (!made)
        return ramie_fail(problem, -ENOMEM, "out of memory");
    made->space = space;
    made->is_relay = !space->operations->make_case;
    made->options = (ramie_service_options){
        .max_connections = or_default(given.max_connections, RAMIE_DEFAULT_MAX_CONNECTIONS),
        .max_frame = or_default(given.max_frame, RAMIE_DEFAULT_MAX_FRAME),
        .max_buffered = or_default(given.max_buffered, RAMIE_DEFAULT_MAX_BUFFERED),
        .max_waits = or_default(given.max_waits, RAMIE_DEFAULT_MAX_WAITS),
    };
    int result = ramie_token_find(&made->token, given.token, problem);
    if (result == 0 && given.allowed_networks)
        result = ramie_networks_parse(&made->allowed, given.allowed_networks, problem);
    if (result < 0)
        ramie_free(made, sizeof *made);
    else
        *service = made;
    return result;
}

int ramie_service_drain(ramie_service *service, ramie_time deadline)
{
    if (!service)
        return 0;
    /* Relaxed: a handler learns of the drain from its socket, and reads this for the wording. */
    ramie_store(&service->draining, true, relaxed);
    for (ramie_endpoint *endpoint = service->endpoints; endpoint; endpoint = endpoint->next) {
        /* First, while the file cannot yet be a successor's. */
        remove_socket_file(&endpoint->url);
        for (size_t i = 0; i < endpoint->server_count; i++)
            ramie_server_stop(endpoint->servers[i]);
    }
    int first_error = 0;
    while (service->endpoints) {
        ramie_endpoint *endpoint = service->endpoints;
        service->endpoints = endpoint->next;
        int result = end_endpoint(endpoint, deadline);
        first_error = first_error ? first_error : result;
        ramie_free(endpoint, sizeof *endpoint);
    }
    ramie_free(service, sizeof *service);
    return first_error;
}
