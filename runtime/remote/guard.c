#include "remote/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static int keep_token(ramie_token *token, const char *text, size_t size, const char *source,
                      ramie_problem *problem)
{
    for (; size > 0 && isspace((unsigned char)*text); size--)
        text++;
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    if (size == 0 || size > RAMIE_MAX_TOKEN || memchr(text, 0, size) || memchr(text, '\n', size))
        return ramie_fail(problem, -EINVAL, "%.150s must hold one line of 1 to %d bytes", source,
                          RAMIE_MAX_TOKEN);
    *token = (ramie_token){};
    memcpy(token->text, text, size);
    return 0;
}

int ramie_token_read(ramie_token *token, const char *path, ramie_problem *problem)
{
    char text[2 * RAMIE_MAX_TOKEN];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    int error = !file || ferror(file) ? -errno : 0;
    if (file)
        (void)fclose(file);
    if (error)
        return ramie_fail(problem, error, "cannot read the token in %.150s: %s", path,
                          strerrordesc_np(-error));
    return keep_token(token, text, size, path, problem);
}

int ramie_token_find(ramie_token *token, const char *given, ramie_problem *problem)
{
    *token = (ramie_token){};
    if (given)
        return keep_token(token, given, strlen(given), "the token", problem);
    const char *text = secure_getenv("RAMIE_TOKEN"), *path = secure_getenv("RAMIE_TOKEN_FILE");
    if (text && *text)
        return keep_token(token, text, strlen(text), "RAMIE_TOKEN", problem);
    return path && *path ? ramie_token_read(token, path, problem) : 0;
}

bool ramie_token_matches(const ramie_token *token, const char *offered, size_t size)
{
    if (size == 0 || size > RAMIE_MAX_TOKEN || memchr(offered, 0, size))
        return false;
    ramie_token padded = {};
    memcpy(padded.text, offered, size);
    volatile unsigned char difference = 0;
    for (size_t i = 0; i < sizeof padded.text; i++)
        difference |= (unsigned char)(padded.text[i] ^ token->text[i]);
    return difference == 0;
}

enum {
    MAPPED_BITS = 96,
    ALL_BITS = 128
};

static struct in6_addr mapped(struct in_addr address)
{
    return (struct in6_addr){.s6_addr32 = {0, 0, htonl(0xffff), address.s_addr}};
}

static bool parse_network(struct ramie_network *network, char *text)
{
    char *slash = strchr(text, '/'), *end = NULL;
    if (slash)
        *slash++ = 0;
    struct in_addr ipv4;
    unsigned skipped = 0;
    if (inet_pton(AF_INET, text, &ipv4) == 1) {
        network->address = mapped(ipv4);
        skipped = MAPPED_BITS;
    } else if (inet_pton(AF_INET6, text, &network->address) != 1) {
        return false;
    }
    unsigned long bits = slash ? strtoul(slash, &end, 10) : ALL_BITS - skipped;
    network->bits = skipped + (unsigned)bits;
    return bits <= ALL_BITS - skipped && (!slash || (isdigit((unsigned char)*slash) && !*end));
}

int ramie_networks_parse(ramie_networks *networks, const char *text, ramie_problem *problem)
{
    static const char separators[] = ", \t\r\n";
    while (*(text += strspn(text, separators))) {
        char one[64];
        int size = (int)strcspn(text, separators);
        if (networks->count == RAMIE_MAX_NETWORKS)
            return ramie_fail(problem, -EINVAL, "at most %d networks can be allowed",
                              RAMIE_MAX_NETWORKS);
        if (snprintf(one, sizeof one, "%.*s", size, text) >= (int)sizeof one ||
            !parse_network(&networks->list[networks->count], one))
            return ramie_fail(problem, -EINVAL, "%.*s is not a network such as 10.0.0.0/8", size,
                              text);
        networks->count++;
        text += size;
    }
    return 0;
}

static struct in6_addr widened(const ramie_address *address)
{
    return address->as.any.sa_family == AF_INET ? mapped(address->as.ipv4.sin_addr)
                                                : address->as.ipv6.sin6_addr;
}

static bool contains(const struct ramie_network *network, const struct in6_addr *address)
{
    /* ::/0 does not stand for IPv4 too. */
    if (IN6_IS_ADDR_V4MAPPED(address) && network->bits < MAPPED_BITS)
        return false;
    unsigned whole = network->bits / 8, rest = network->bits % 8;
    return memcmp(&network->address, address, whole) == 0 &&
           (!rest ||
            (network->address.s6_addr[whole] ^ address->s6_addr[whole]) >> (8 - rest) == 0);
}

bool ramie_networks_contain(const ramie_networks *networks, const ramie_address *address)
{
    if (address->as.any.sa_family == AF_UNIX)
        return false;
    struct in6_addr wide = widened(address);
    for (size_t i = 0; i < networks->count; i++)
        if (contains(&networks->list[i], &wide))
            return true;
    return false;
}

bool ramie_address_is_local(const ramie_address *address)
{
    if (address->as.any.sa_family == AF_UNIX)
        return true;
    struct in6_addr wide = widened(address);
    return IN6_IS_ADDR_LOOPBACK(&wide) ||
           (IN6_IS_ADDR_V4MAPPED(&wide) && wide.s6_addr[12] == IN_LOOPBACKNET);
}
