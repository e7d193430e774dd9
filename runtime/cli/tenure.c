#include "cli/tenure.h"

#include <ramie/remote.h>

/* Parts of a lease: after which it is renewed, and by which its holder stays on the safe side. */
enum {
    RENEWAL_PARTS = 3,
    MARGIN_PARTS = 10
};

static const int64_t retry_pause = 100 * RAMIE_MILLISECOND;

static ramie_time end_from_now(const ramie_tenure *tenure)
{
    return ramie_after(tenure->duration - tenure->duration / MARGIN_PARTS);
}

static void *keep(void *argument)
{
    ramie_tenure *tenure = argument;
    int result = 0;
    while (result != -ESTALE &&
           ramie_sleep(result == 0 ? tenure->duration / RENEWAL_PARTS : retry_pause) == 0) {
        ramie_time end = end_from_now(tenure);
        result = ramie_space_renew(tenure->space, tenure->lease.id, tenure->duration);
        /* Relaxed: it publishes nothing else to ramie_tenure_end(). */
        if (result == 0)
            ramie_store(&tenure->end, end, relaxed);
    }
    if (result == -ESTALE)
        ramie_event_set(&tenure->lost);
    return NULL;
}

int ramie_tenure_begin(ramie_tenure *tenure, ramie_space *space, ramie_fields pattern,
                       int64_t duration, ramie_time deadline)
{
    *tenure = (ramie_tenure){.space = space, .duration = duration};
    int result =
        ramie_space_lease_tuple(space, pattern, duration, &tenure->lease, &tenure->tuple, deadline);
    if (result < 0)
        return result;
    ramie_store(&tenure->end, end_from_now(tenure), relaxed);
    result = ramie_spawn(&tenure->keeper, keep, tenure);
    if (result < 0) {
        ramie_space_unlease(space, tenure->lease.id);
        ramie_tuple_free(tenure->tuple);
    }
    return result;
}

ramie_time ramie_tenure_end(ramie_tenure *tenure)
{
    return ramie_load(&tenure->end, relaxed);
}

int ramie_tenure_acknowledge(ramie_tenure *tenure, const ramie_fields *result)
{
    bool in_doubt = false;
    for (;;) {
        int error = result ? ramie_space_acknowledge_with(tenure->space, tenure->lease.id, *result)
                           : ramie_space_acknowledge(tenure->space, tenure->lease.id);
        in_doubt |= error == -RAMIE_EUNKNOWN;
        if ((error != -ENOTCONN && error != -RAMIE_EUNKNOWN) ||
            ramie_now() >= ramie_tenure_end(tenure) || ramie_sleep(retry_pause) < 0)
            return error < 0 && in_doubt ? -RAMIE_EUNKNOWN : error;
    }
}

void ramie_tenure_free(ramie_tenure *tenure)
{
    ramie_cancel_and_join(tenure->keeper, NULL);
    ramie_tuple_free(tenure->tuple);
}
