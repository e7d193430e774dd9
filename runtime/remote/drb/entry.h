/* The server's objects that Ruby holds references to. As in Rinda, each has a term and can be
 * cancelled. */
#pragma once

#include "remote/drb/term.h"
#include "sys/atomic.h"

#include <ramie/lock.h>
#include <ramie/sync.h>

typedef enum ramie_drb_kind {
    RAMIE_DRB_SPACE = 1, /* no entry, but a receiver of calls */
    RAMIE_DRB_TUPLE = 2,
    RAMIE_DRB_WAIT = 4,
    RAMIE_DRB_WATCHER = 8,
    RAMIE_DRB_COLLECTOR = 16 /* a block of the server's */
} ramie_drb_kind;

/* Set in every key but a stored tuple's, which is its id in the space. */
#define RAMIE_DRB_OWN_KEY (UINT64_C(1) << 60)

typedef struct ramie_drb_entry ramie_drb_entry;

struct ramie_drb_entry {
    uint64_t key;
    ramie_drb_kind kind;
    struct ramie_drb_registry *registry;
    _Atomic size_t references;
    ramie_time born;

    /* A larger object that begins with an entry sets these before anyone can find it. */
    size_t size;
    void (*stop)(ramie_drb_entry *entry); /* at its end, under `lock`; optional, as is the next */
    void (*destroy)(ramie_drb_entry *entry);

    ramie_mutex lock; /* guards the following, and is held across calls on the space */
    ramie_drb_term term;
    struct ramie_drb_renewer *renewer;
    bool is_canceled;
    ramie_fiber *keeper;
    ramie_event changed; /* tells the keeper */
    ramie_event ended;   /* it expired or was cancelled; for a tuple, perhaps never set */

    /* The registry's. */
    ramie_time used;
    ramie_drb_entry *next;
};

/* `size` is that of the whole object, which is zeroed. The caller has the one reference. */
ramie_drb_entry *ramie_drb_entry_new(struct ramie_drb_registry *registry, ramie_drb_kind kind,
                                     uint64_t key, size_t size);
void ramie_drb_entry_release(ramie_drb_entry *entry);

/* Gives it a new term, unless it has ended, and a renewer if that has a port. Leaves in `*term` the
 * one in force. Returns -ENOMEM, or an error of the space. */
int ramie_drb_entry_renew(ramie_drb_entry *entry, ramie_drb_term *term,
                          const ramie_drb_remote *renewer, const ramie_address *requester);

/* Returns 0 or an error of the space. */
int ramie_drb_entry_cancel(ramie_drb_entry *entry);

/* Ends its keeper, if it has one. */
void ramie_drb_entry_abandon(ramie_drb_entry *entry);

/* These two need its lock. */
bool ramie_drb_entry_has_expired(const ramie_drb_entry *entry);

/* Whether it is a tuple that the space may still hold. This asks the space. */
bool ramie_drb_entry_is_stored(ramie_drb_entry *entry);
