/* Finds entries by the references that Ruby holds.
 *
 * Every write returns a reference, few are ever used, and no client says when it drops one. So a
 * reference's id is a ticket that tells all there is to know of an unchanged tuple, and the
 * registry has an entry for a tuple only once a client has used its ticket. */
#pragma once

#include "remote/drb/entry.h"
#include "remote/service.h"

/* One for each URL served. */
typedef struct ramie_drb_registry {
    ramie_service *service;
    uint64_t nonce; /* tells this server's tickets from an earlier one's */
    _Atomic uint64_t own_keys;
    ramie_wait_group keepers;

    ramie_mutex lock;     /* guards the rest, and comes before an entry's */
    void *swept, *others; /* trees of tsearch(); the first has the tuples and the waits */
    size_t swept_count, watcher_count;
    size_t sweep_at; /* a value of `swept_count` */
    ramie_time last_sweep;
    ramie_time forgotten; /* the latest birth of a tuple whose entry was dropped */
} ramie_drb_registry;

/* A reference's id is these bytes, and then the tuple's Marshal stream unless that is large. A
 * client can forge any of it, and gains nothing that a take would not give it. */
typedef struct ramie_drb_ticket {
    uint64_t nonce, key;
    ramie_time born;
    ramie_drb_term term;
    uint64_t hash;   /* of a large tuple's fields */
    uint32_t kind;   /* a ramie_drb_kind */
    uint32_t length; /* of a large tuple that is a list */
} ramie_drb_ticket;

/* Returns -ENOMEM or an error of getrandom(). */
int ramie_drb_registry_new(ramie_drb_registry **registry, ramie_service *service);

/* Ends every keeper. No request may be running. */
void ramie_drb_registry_free(ramie_drb_registry *registry);

uint64_t ramie_drb_new_key(ramie_drb_registry *registry);

ramie_drb_ticket ramie_drb_ticket_of(const ramie_drb_entry *entry);

/* Lets tickets find it, with a reference of the registry's own. Beyond the limit of watchers, the
 * one that has been idle longest goes. Returns RAMIE_DRB_CROWDED or -ENOMEM. */
int ramie_drb_register(ramie_drb_entry *entry);

/* For a collector, which the registry never drops by itself. */
void ramie_drb_unregister(ramie_drb_entry *entry);

/* Gives a reference. Returns RAMIE_DRB_NO_OBJECT, or an error of ramie_drb_register(). */
int ramie_drb_find_entry(ramie_drb_registry *registry, const ramie_drb_ticket *ticket,
                         ramie_drb_entry **entry);
