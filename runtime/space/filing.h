/* A case, as it stands in a log for others to find without a lock.
 *
 * Others may still hold a filing when its wait is over, so it lives on the heap and retains its
 * waiter, and only the one that claims its ticket touches the case. That one, or else the owner as
 * it disarms, kills its slot. The owner retires it. All but the first call are made in a section.
 */
#pragma once

#include "space/log.h"

#include "sched/wait.h"

typedef struct ramie_filing {
    ramie_garbage garbage;
    ramie_waiter *waiter; /* NULL for a watcher */
    uintptr_t ticket;
    ramie_case *c;
    ramie_place place; /* only for the owner: others may find it before this is written */
    size_t size;
} ramie_filing;

/* Allocates `size` bytes that begin with the filing of `c`, which may be NULL. Returns NULL when
 * memory runs out. */
void *ramie_filing_new(ramie_case *c, size_t size);
void ramie_filing_destroy(ramie_garbage *garbage);

RAMIE_INLINE void *ramie_filing_of(const ramie_case *c)
{
    return c->next;
}

RAMIE_INLINE bool ramie_filing_is_open(const ramie_filing *filing)
{
    /* Sequentially consistent: a search made after this falls within the wait. */
    return ramie_load(&filing->waiter->word, seq_cst) == filing->ticket;
}

RAMIE_INLINE bool ramie_filing_claim(const ramie_filing *filing)
{
    return ramie_waiter_claim_ticket(filing->waiter, filing->ticket, RAMIE_CLAIMED);
}

/* ---- Lines: logs of filings that are not lanes ---- */

/* Files `c`, and returns NULL when memory runs out. The rest of the `size` bytes come from `rest`.
 */
ramie_filing *ramie_line_join(ramie_log *line, ramie_case *c, const void *rest, size_t size);

/* The first filing that is open, or NULL. */
ramie_filing *ramie_line_first(ramie_log *line, ramie_place *place);

/* Claims a filing and ends its wait. False if it was not open. */
bool ramie_line_complete(ramie_filing *filing, ramie_place place, int result);
void ramie_line_complete_all(ramie_log *line, int result);

/* A kind's `disarm` and `collect`. They need no section. */
void ramie_line_disarm(ramie_case *c);
int ramie_line_collect(ramie_case *c);
