/* Addresses to and from text. Numeric ones are parsed on the spot, and names on the offload pool.
 */
#include "sys/memory.h"

#include <ramie/offload.h>
#include <ramie/socket.h>

#include <arpa/inet.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define UNIX_PREFIX "unix:"
#define PATH_OFFSET offsetof(struct sockaddr_un, sun_path)

typedef struct lookup {
    char host[256];
    uint16_t port; /* in network order */
    int count;     /* or an error */
    ramie_address found[RAMIE_MAX_ADDRESSES];
} lookup;

static int parse_unix(const char *path, ramie_address *address)
{
    *address = (ramie_address){.as.local.sun_family = AF_UNIX};
    size_t size = strlen(path);
    bool abstract = *path == '@';
    if (size == abstract)
        return -EINVAL;
    if (size + !abstract > sizeof address->as.local.sun_path)
        return -ENAMETOOLONG;
    memcpy(address->as.local.sun_path + abstract, path + abstract, size - abstract);
    address->size = (socklen_t)(PATH_OFFSET + size + !abstract);
    return 1;
}

/* Returns whether the host was in brackets, or an error. */
static int split(const char *text, lookup *name)
{
    const char *colon = strrchr(text, ':');
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")])
        return -EINVAL;
    unsigned long port = strtoul(colon + 1, NULL, 10);
    size_t size = (size_t)(colon - text);
    bool bracketed = size > 2 && *text == '[' && colon[-1] == ']';
    if (bracketed) {
        text++;
        size -= 2;
    }
    if (port > UINT16_MAX || size >= sizeof name->host)
        return -EINVAL;
    memcpy(name->host, text, size);
    name->host[size] = '\0';
    name->port = htons((uint16_t)port);
    return strpbrk(name->host, bracketed ? "[]/ \t\r\n" : "[]/ \t\r\n:") ? -EINVAL : bracketed;
}

static void add(lookup *name, const void *address, socklen_t size)
{
    ramie_address *added = &name->found[name->count];
    *added = (ramie_address){.size = size};
    memcpy(&added->as, address, size);
    added->as.ipv4.sin_port = name->port; /* IPv6 has it in the same place */
    for (const ramie_address *other = name->found; other < added; other++)
        if (other->size == size && !memcmp(&other->as.any, &added->as.any, size))
            return;
    name->count++;
}

static void ask_libc(lookup *name, int family, int flags)
{
    struct addrinfo hints = {.ai_flags = flags, .ai_family = family, .ai_socktype = SOCK_STREAM};
    struct addrinfo *list;
    errno = 0;
    switch (getaddrinfo(name->host, NULL, &hints, &list)) {
    case 0:
        for (struct addrinfo *at = list; at && name->count < RAMIE_MAX_ADDRESSES; at = at->ai_next)
            add(name, at->ai_addr, at->ai_addrlen);
        freeaddrinfo(list);
        break;
    case EAI_AGAIN:
        name->count = -EAGAIN;
        break;
    case EAI_MEMORY:
        name->count = -ENOMEM;
        break;
    case EAI_SYSTEM:
        name->count = errno ? -errno : -EIO;
        break;
    default:
        /* glibc says "no such name" when it could not open /etc/hosts. */
        name->count = errno == EMFILE || errno == ENFILE ? -errno : -ENXIO;
    }
}

static void *look_up(void *name)
{
    ask_libc(name, AF_UNSPEC, 0);
    return NULL;
}

static void discard_lookup(void *name, void *)
{
    ramie_free(name, sizeof(lookup));
}

/* Leaves `count` at zero if the host is a name. */
static void parse_numeric(const char *text, lookup *name)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};
    int bracketed = split(text, name);
    name->count = 0;
    if (bracketed < 0) {
        name->count = bracketed;
    } else if (bracketed) {
        ask_libc(name, AF_INET6, AI_NUMERICHOST); /* which also reads a "%zone" */
        name->count = name->count == -ENXIO ? -EINVAL : name->count;
    } else if (!*name->host || !strcmp(name->host, "*")) {
        add(name, &ipv6, sizeof ipv6);
        add(name, &ipv4, sizeof ipv4);
    } else if (inet_pton(AF_INET, name->host, &ipv4.sin_addr) == 1) {
        add(name, &ipv4, sizeof ipv4);
    } else if (!name->host[strspn(name->host, "0123456789.")]) {
        name->count = -EINVAL; /* libc would read "010.0.0.1" as octal */
    }
}

int ramie_resolve(const char *address, ramie_address *found, size_t capacity, ramie_time deadline)
{
    if (!address || !capacity)
        return -EINVAL;
    if (!strncmp(address, UNIX_PREFIX, strlen(UNIX_PREFIX)))
        return parse_unix(address + strlen(UNIX_PREFIX), found);

    lookup *name = ramie_alloc(sizeof *name);
    if (!name)
        return -ENOMEM;
    parse_numeric(address, name);
    if (!name->count) {
        int error = ramie_offload_or_abandon(look_up, name, NULL, discard_lookup, deadline);
        if (error)
            return error;
    }
    int count = name->count;
    if (count > 0) {
        count = (size_t)count < capacity ? count : (int)capacity;
        memcpy(found, name->found, (size_t)count * sizeof *found);
    }
    discard_lookup(name, NULL);
    return count;
}

static void format_ipv4(char *text, const void *host, uint16_t port)
{
    char digits[INET_ADDRSTRLEN];
    snprintf(text, RAMIE_ADDRESS_TEXT, "%s:%u", inet_ntop(AF_INET, host, digits, sizeof digits),
             ntohs(port));
}

static void format_ipv6(char *text, const struct sockaddr_in6 *address)
{
    char digits[INET6_ADDRSTRLEN], zone[12] = "";
    if (IN6_IS_ADDR_V4MAPPED(&address->sin6_addr)) {
        format_ipv4(text, &address->sin6_addr.s6_addr[12], address->sin6_port);
        return;
    }
    if (address->sin6_scope_id)
        snprintf(zone, sizeof zone, "%%%u", address->sin6_scope_id);
    snprintf(text, RAMIE_ADDRESS_TEXT, "[%s%s]:%u",
             inet_ntop(AF_INET6, &address->sin6_addr, digits, sizeof digits), zone,
             ntohs(address->sin6_port));
}

static void format_unix(char *text, const ramie_address *address)
{
    const char *path = address->as.local.sun_path;
    size_t end =
        address->size < sizeof address->as.local ? address->size : sizeof address->as.local;
    int size = end > PATH_OFFSET ? (int)(end - PATH_OFFSET) : 0;
    bool abstract = size && !*path;
    snprintf(text, RAMIE_ADDRESS_TEXT, UNIX_PREFIX "%s%.*s", abstract ? "@" : "", size - abstract,
             path + abstract);
}

const char *ramie_address_text(const ramie_address *address, char text[RAMIE_ADDRESS_TEXT])
{
    *text = '\0';
    if (address->as.any.sa_family == AF_INET)
        format_ipv4(text, &address->as.ipv4.sin_addr, address->as.ipv4.sin_port);
    else if (address->as.any.sa_family == AF_INET6)
        format_ipv6(text, &address->as.ipv6);
    else if (address->as.any.sa_family == AF_UNIX)
        format_unix(text, address);
    return text;
}
