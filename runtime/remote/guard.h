/* Who may come in: tokens and networks. */
#pragma once

#include "remote/problem.h"

#include <ramie/socket.h>

#define RAMIE_MAX_TOKEN 512

/* Padded with zeros, and all zeros if there is none. */
typedef struct ramie_token {
    char text[RAMIE_MAX_TOKEN + 1];
} ramie_token;

/* Each takes the token without the white space around it. The first takes `given` unless that is
 * NULL, else $RAMIE_TOKEN, else the file that $RAMIE_TOKEN_FILE names, else none. A token that is
 * given or in a file must not be empty, lest a mistake leave a server open. */
int ramie_token_find(ramie_token *token, const char *given, ramie_problem *problem);
int ramie_token_read(ramie_token *token, const char *path, ramie_problem *problem);

/* Takes the same time wherever the two differ, and whatever the token's length. */
bool ramie_token_matches(const ramie_token *token, const char *offered, size_t size);

#define RAMIE_MAX_NETWORKS 64

typedef struct ramie_networks {
    size_t count;
    struct ramie_network {
        struct in6_addr address; /* IPv4 is mapped */
        unsigned bits;
    } list[RAMIE_MAX_NETWORKS];
} ramie_networks;

/* Adds the networks of "10.0.0.0/8,192.168.1.7,fd00::/8". Returns 0 or -EINVAL. */
int ramie_networks_parse(ramie_networks *networks, const char *text, ramie_problem *problem);
bool ramie_networks_contain(const ramie_networks *networks, const ramie_address *address);

/* Loopback or a Unix socket. */
bool ramie_address_is_local(const ramie_address *address);
