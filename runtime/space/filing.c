#include "space/filing.h"

#include <string.h>

void *ramie_filing_new(ramie_case *c, size_t size)
{
    ramie_filing *filing = ramie_pool_alloc(size);
    if (!filing)
        return NULL;
    if (c && !ramie_waiter_retain(c->waiter)) {
        ramie_pool_free(filing, size);
        return NULL;
    }
    *filing = (ramie_filing){.c = c, .size = size};
    if (c) {
        filing->waiter = c->waiter;
        filing->ticket = c->waiter->ticket;
        c->next = (void *)filing;
    }
    return filing;
}

void ramie_filing_destroy(ramie_garbage *garbage)
{
    ramie_filing *filing = (ramie_filing *)garbage;
    if (filing->waiter)
        ramie_waiter_release(filing->waiter);
    ramie_pool_free(filing, filing->size);
}

ramie_filing *ramie_line_join(ramie_log *line, ramie_case *c, const void *rest, size_t size)
{
    ramie_filing *filing = ramie_filing_new(c, sizeof *filing + size);
    if (!filing)
        return NULL;
    if (size)
        memcpy(filing + 1, rest, size);
    if (!ramie_log_append(line, (uintptr_t)filing, &filing->place))
        return filing;
    ramie_filing_destroy(&filing->garbage);
    return NULL;
}

ramie_filing *ramie_line_first(ramie_log *line, ramie_place *place)
{
    ramie_filing *filing;
    for (*place = ramie_log_start(line); (filing = (void *)ramie_log_peek(place)); ++*place) {
        if (ramie_filing_is_open(filing))
            break;
    }
    return filing;
}

bool ramie_line_complete(ramie_filing *filing, ramie_place place, int result)
{
    if (!ramie_filing_claim(filing))
        return false;
    ramie_log_remove(place);
    ramie_case_complete(filing->c, result);
    return true;
}

void ramie_line_complete_all(ramie_log *line, int result)
{
    ramie_place place;
    for (ramie_filing *filing; (filing = ramie_line_first(line, &place));)
        ramie_line_complete(filing, place, result);
}

static void leave(ramie_case *c, bool won)
{
    ramie_filing *filing = ramie_filing_of(c);
    ramie_participant *self = ramie_epoch_enter();
    if (!won)
        ramie_log_remove(filing->place);
    ramie_retire(&filing->garbage, filing->size, ramie_filing_destroy);
    ramie_epoch_leave(self);
}

void ramie_line_disarm(ramie_case *c)
{
    leave(c, false);
}

int ramie_line_collect(ramie_case *c)
{
    leave(c, true);
    return c->result;
}
