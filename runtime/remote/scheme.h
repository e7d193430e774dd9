/* What each kind of URL can do. A new kind is one row in scheme.c. */
#pragma once

#include "remote/url.h"

/* `url` has its port. `options` is never NULL, and has its `patience`. */
typedef int ramie_connector(ramie_space **space, const ramie_url *url,
                            const ramie_connect_options *options, ramie_problem *problem);

typedef struct ramie_scheme {
    const char *name;
    int default_port;                      /* 0: the URL must give one */
    ramie_connector *connect;              /* NULL if it cannot be connected to */
    const struct ramie_protocol *protocol; /* see service.h; NULL if it cannot be served */
} ramie_scheme;

/* Parses `text`, finds its scheme, and fills in the default port. */
int ramie_scheme_find(const char *text, ramie_url *url, const ramie_scheme **scheme,
                      ramie_problem *problem);
