/* Fiber-local storage: a pointer for each fiber, which follows it from thread to thread. A plain
 * thread has its own too, and a coroutine uses that of whoever resumed it. */
#ifndef RAMIE_LOCAL_H
#define RAMIE_LOCAL_H

#include <ramie/base.h>

RAMIE_BEGIN_DECLS

/* A key, with static storage: static ramie_local buffer = RAMIE_LOCAL(free);
 *
 * As a fiber or thread ends, and before a join of it returns, `destroy` gets its value unless
 * either is NULL. It may wait, also on a cancelled fiber, and may set values, which are destroyed
 * in turn. */
typedef struct ramie_local {
    void (*destroy)(void *value);
    uint32_t opaque;
} ramie_local;

#define RAMIE_LOCAL(destroy) {(destroy), 0}

/* The most keys that a process can use. */
#define RAMIE_MAX_LOCALS 65536

/* The caller's value; NULL until it sets one. */
RAMIE_API void *ramie_local_get(ramie_local *key);

/* Replaces the caller's value, and does not destroy the old one. Returns -ENOMEM, -ENOSPC (too many
 * keys), or -ENOTSUP in a stackless task. */
RAMIE_API int ramie_local_set(ramie_local *key, void *value);

RAMIE_END_DECLS

#endif
