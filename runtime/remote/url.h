/* scheme://[user[:password]@]host[:port][/path][?name=value&...], and unix:///path */
#pragma once

#include "remote/problem.h"

#include <ramie/socket.h>

#define RAMIE_MAX_URL 1024

/* Each part is "" if it is absent. */
typedef struct ramie_url {
    char scheme[16];               /* in lower case */
    char user[256], password[512]; /* these two and the path are percent-decoded */
    char host[256];                /* as written, without brackets */
    int port;                      /* -1 if absent */
    char path[256];                /* with its leading slash */
    char query[512];               /* as written, without the question mark */
} ramie_url;

/* Returns 0 or -EINVAL. The problem never quotes the URL, which may hold a password. */
int ramie_url_parse(ramie_url *url, const char *text, ramie_problem *problem);

/* Finds and decodes a parameter of the query. Returns 1, 0 if there is none, or -EINVAL. */
int ramie_url_parameter(const ramie_url *url, const char *name, char *value, size_t capacity);

/* Room for the results of the two calls that return `text`. */
#define RAMIE_URL_TEXT 600

/* What ramie_connect() and ramie_listen() take. */
const char *ramie_url_address(const ramie_url *url, char text[RAMIE_URL_TEXT]);

/* As ramie_resolve(). Localhost is both loopback addresses, whatever /etc/hosts says of it. */
int ramie_url_resolve(const ramie_url *url, ramie_address found[RAMIE_MAX_ADDRESSES],
                      ramie_time deadline);

/* Fit to be shown: without user, password and query. */
const char *ramie_url_text(const ramie_url *url, char text[RAMIE_URL_TEXT]);

static inline bool ramie_url_is_unix(const ramie_url *url)
{
    return strcmp(url->scheme, "unix") == 0;
}

/* Whether it says where a server is, and nothing more. */
static inline bool ramie_url_is_bare(const ramie_url *url)
{
    return !*url->user && !*url->password && !*url->query &&
           (ramie_url_is_unix(url) || !*url->path || strcmp(url->path, "/") == 0);
}
