/* Whether a server is fit to hold tuples, and what it needs before it does. */
#pragma once

#include "remote/store/connection.h"

/* What a connection for batches has learnt of its server. */
typedef struct store_admission {
    bool is_cluster, is_replica;
    /* The script's digests. A store that is out of memory runs only the second. */
    char strict[41], lenient[41];
} store_admission;

/* Dials, checks the server, selects the database and loads the script. Returns an error of
 * ramie_redis_dial() or ramie_redis_explain(), or -ENOTSUP for a server that is too old or would
 * evict tuples. The connection is closed after an error. */
int ramie_redis_admit(store_connection *connection, const ramie_url *url, unsigned database,
                      int64_t silence, store_admission *admission, ramie_problem *problem);
