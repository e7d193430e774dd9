#include "remote/url.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static bool copy(char *to, size_t capacity, const char *start, const char *end)
{
    size_t size = (size_t)(end - start);
    if (size >= capacity)
        return false;
    memcpy(to, start, size);
    to[size] = 0;
    return true;
}

/* Fails if the result is too long or has a NUL, or an escape is cut short. */
static bool decode(char *to, size_t capacity, const char *start, const char *end)
{
    size_t size = 0;
    while (start < end) {
        char byte = *start++;
        if (byte == '%') {
            if (end - start < 2 || !isxdigit((unsigned char)start[0]) ||
                !isxdigit((unsigned char)start[1]))
                return false;
            byte = (char)strtol((char[]){start[0], start[1], 0}, NULL, 16);
            start += 2;
        }
        if (!byte || size + 1 >= capacity)
            return false;
        to[size++] = byte;
    }
    to[size] = 0;
    return true;
}

static const char *find(const char *start, const char *end, char byte)
{
    const char *found = memchr(start, byte, (size_t)(end - start));
    return found ? found : end;
}

static int parse_authority(ramie_url *url, const char *start, const char *end,
                           ramie_problem *problem)
{
    const char *at = memrchr(start, '@', (size_t)(end - start));
    if (at) {
        const char *colon = find(start, at, ':');
        if (!decode(url->user, sizeof url->user, start, colon) ||
            (colon < at && !decode(url->password, sizeof url->password, colon + 1, at)))
            return ramie_fail(problem, -EINVAL,
                              "the URL's user or password is too long or has a bad %% escape");
        start = at + 1;
    }
    bool bracketed = start < end && *start == '[';
    const char *host_end = find(start, end, bracketed ? ']' : ':');
    if ((bracketed && host_end == end) ||
        !copy(url->host, sizeof url->host, start + bracketed, host_end) ||
        strpbrk(url->host, "[] "))
        return ramie_fail(problem, -EINVAL, "the URL's host is malformed");
    const char *colon = host_end + bracketed;
    if (colon == end)
        return 0;
    char *digits_end = NULL;
    long port = isdigit((unsigned char)colon[1]) ? strtol(colon + 1, &digits_end, 10) : -1;
    if (*colon != ':' || digits_end != end || port > UINT16_MAX)
        return ramie_fail(problem, -EINVAL,
                          "the URL's port must be a number up to 65535 (an IPv6 host goes in "
                          "brackets; / and ? in a password are written %%2F and %%3F)");
    url->port = (int)port;
    return 0;
}

int ramie_url_parse(ramie_url *url, const char *text, ramie_problem *problem)
{
    *url = (ramie_url){.port = -1};
    if (!text || strnlen(text, RAMIE_MAX_URL + 1) > RAMIE_MAX_URL)
        return ramie_fail(problem, -EINVAL, "a URL of at most %d bytes is needed", RAMIE_MAX_URL);
    const char *end = text + strlen(text), *colon = find(text, end, ':');
    for (const char *at = text; at < end; at++)
        if (iscntrl((unsigned char)*at))
            return ramie_fail(problem, -EINVAL, "the URL has a line end or control character");
    bool named = colon > text && colon < end && copy(url->scheme, sizeof url->scheme, text, colon);
    for (char *at = url->scheme; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    bool slashes = named && strncmp(colon, "://", 3) == 0;
    if (!slashes && !(named && ramie_url_is_unix(url)))
        return ramie_fail(problem, -EINVAL, "a URL looks like ramie://HOST:PORT or unix:///PATH");

    const char *rest = colon + (slashes ? 3 : 1), *question = find(rest, end, '?');
    const char *path = ramie_url_is_unix(url) ? rest : find(rest, question, '/');
    int result = parse_authority(url, rest, path, problem);
    if (result < 0)
        return result;
    if (!decode(url->path, sizeof url->path, path, question) ||
        (question < end && !copy(url->query, sizeof url->query, question + 1, end)))
        return ramie_fail(problem, -EINVAL,
                          "the URL's path or query is too long or has a bad %% escape");
    if (ramie_url_is_unix(url) && !*url->path)
        return ramie_fail(problem, -EINVAL, "the URL has no path, as in unix:///run/ramie.sock");
    return 0;
}

int ramie_url_parameter(const ramie_url *url, const char *name, char *value, size_t capacity)
{
    size_t size = strlen(name);
    const char *end = url->query + strlen(url->query);
    for (const char *at = url->query; at < end; at = find(at, end, '&') + 1)
        if (strncmp(at, name, size) == 0 && at[size] == '=')
            return decode(value, capacity, at + size + 1, find(at, end, '&')) ? 1 : -EINVAL;
    return 0;
}

const char *ramie_url_address(const ramie_url *url, char text[RAMIE_URL_TEXT])
{
    if (ramie_url_is_unix(url))
        (void)snprintf(text, RAMIE_URL_TEXT, "unix:%s", url->path);
    else
        (void)snprintf(text, RAMIE_URL_TEXT, strchr(url->host, ':') ? "[%s]:%d" : "%s:%d",
                       *url->host ? url->host : "localhost", url->port);
    return text;
}

int ramie_url_resolve(const ramie_url *url, ramie_address found[RAMIE_MAX_ADDRESSES],
                      ramie_time deadline)
{
    char text[RAMIE_URL_TEXT];
    if (ramie_url_is_unix(url) || (*url->host && strcasecmp(url->host, "localhost") != 0))
        return ramie_resolve(ramie_url_address(url, text), found, RAMIE_MAX_ADDRESSES, deadline);
    in_port_t port = htons((uint16_t)url->port);
    found[0] = (ramie_address){sizeof(struct sockaddr_in),
                               {.ipv4 = {AF_INET, port, {htonl(INADDR_LOOPBACK)}, {}}}};
    found[1] = (ramie_address){sizeof(struct sockaddr_in6),
                               {.ipv6 = {AF_INET6, port, 0, IN6ADDR_LOOPBACK_INIT, 0}}};
    return 2;
}

const char *ramie_url_text(const ramie_url *url, char text[RAMIE_URL_TEXT])
{
    char address[RAMIE_URL_TEXT] = "";
    if (!ramie_url_is_unix(url))
        ramie_url_address(url, address);
    int size = snprintf(text, RAMIE_URL_TEXT, "%s://%.280s", url->scheme, address);
    for (const char *at = url->path; *at && size < RAMIE_URL_TEXT - 4; at++) {
        bool escaped = *at == '%' || *at == '?' || iscntrl((unsigned char)*at);
        size += snprintf(text + size, 4, escaped ? "%%%02X" : "%c", (unsigned char)*at);
    }
    return text;
}
