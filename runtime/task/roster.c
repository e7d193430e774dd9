/* Invariant: a member is in `woken` or `due` exactly while its RAMIE_WAKER_WOKEN is set, but for
 * the moment between the two steps of a wake. The roster lasts as long as any member's waker. */
#include "task/roster.h"

#include "sched/job.h"
#include "sys/memory.h"
#include "task/waker.h"

typedef struct member {
    ramie_relay relay;
    ramie_job link;
    ramie_roster *roster;
} member;

struct ramie_roster {
    ramie_inbox woken;
    ramie_bell bell;
    ramie_job *due; /* the poller's */
    _Atomic size_t alive;
    size_t count;
    member members[];
};

static void wake(ramie_relay *relay)
{
    member *self = (member *)relay;
    ramie_inbox_push(&self->roster->woken, &self->link);
    ramie_bell_ring(&self->roster->bell);
}

static void destroy(ramie_relay *relay)
{
    /* Acquire and release: every member's use comes before the last one frees it. */
    ramie_roster *roster = ((member *)relay)->roster;
    if (ramie_fetch_sub(&roster->alive, 1, acq_rel) == 1)
        ramie_free(roster, sizeof *roster + roster->count * sizeof(member));
}

ramie_roster *ramie_roster_new(size_t count)
{
    static const struct ramie_relay_kind kind = {.wake = wake, .destroy = destroy};
    if (count > PTRDIFF_MAX / 2 / sizeof(member))
        return NULL;
    ramie_roster *roster = ramie_alloc(sizeof *roster + count * sizeof(member));
    if (!roster)
        return NULL;
    *roster = (ramie_roster){.alive = count, .count = count};
    while (count--) {
        roster->members[count] = (member){
            .relay = {.waker.word = RAMIE_WAKER_WOKEN | RAMIE_WAKER_REFERENCE, .kind = &kind},
            .link.next = roster->due,
            .roster = roster,
        };
        roster->due = &roster->members[count].link;
    }
    return roster;
}

void ramie_roster_listen(ramie_roster *roster, ramie_waker *waker)
{
    ramie_bell_reset(&roster->bell, waker);
    if (!roster->due)
        roster->due = ramie_inbox_take(&roster->woken).first;
    else if (ramie_inbox_holds(&roster->woken))
        ramie_waker_wake(waker);
}

ramie_waker *ramie_roster_next(ramie_roster *roster, size_t *index)
{
    if (!roster->due)
        return NULL;
    member *self = ramie_container_of(roster->due, member, link);
    roster->due = self->link.next;
    ramie_waker_rearm(&self->relay.waker);
    *index = (size_t)(self - roster->members);
    return &self->relay.waker;
}

void ramie_roster_free(ramie_roster *roster)
{
    ramie_bell_reset(&roster->bell, NULL);
    for (size_t i = roster->count; i--;)
        ramie_waker_release(&roster->members[i].relay.waker);
}
