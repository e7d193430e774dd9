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

/* Of some results, -ESTALE only if there is no other error. */
static int worst_of(const int *results, size_t count)
{
    int worst = 0;
    for (size_t i = 0; i < count; i++)
        if (results[i] && (worst == 0 || worst == -ESTALE))
            worst = results[i];
    return worst;
}

static int renew(ramie_tenure *tenure)
{
    int results[RAMIE_TENURE_MOST];
    int renewed = ramie_space_renew_many(tenure->space, tenure->leases, tenure->count,
                                         tenure->duration, results);
    int worst = worst_of(results, tenure->count);
    return renewed > 0 && worst == -ESTALE ? 0 : worst;
}

static void *keep(void *argument)
{
    ramie_tenure *tenure = argument;
    int result = 0;
    while (result != -ESTALE &&
           ramie_sleep(result == 0 ? tenure->duration / RENEWAL_PARTS : retry_pause) == 0) {
        ramie_time end = end_from_now(tenure);
        result = renew(tenure);
        /* Relaxed: it publishes nothing else to ramie_tenure_end(). */
        if (result == 0)
            ramie_store(&tenure->end, end, relaxed);
    }
    if (result == -ESTALE)
        ramie_event_set(&tenure->lost);
    return NULL;
}

static void free_tuples(ramie_tenure *tenure)
{
    for (size_t i = 0; i < tenure->count; i++)
        ramie_tuple_free(tenure->tuples[i]);
}

int ramie_tenure_begin(ramie_tenure *tenure, ramie_space *space, ramie_fields pattern,
                       int64_t duration, ramie_time deadline)
{
    int result = ramie_space_lease_many(space, pattern, duration, tenure->leases, tenure->tuples,
                                        tenure->count, deadline);
    if (result < 0)
        return result;
    tenure->count = (size_t)result;
    tenure->space = space;
    tenure->duration = duration;
    ramie_store(&tenure->end, end_from_now(tenure), relaxed);
    result = ramie_spawn(&tenure->keeper, keep, tenure);
    if (result < 0) {
        ramie_tenure_give_back(tenure, 0);
        free_tuples(tenure);
    }
    return result;
}

ramie_time ramie_tenure_end(ramie_tenure *tenure)
{
    return ramie_load(&tenure->end, relaxed);
}

int ramie_tenure_acknowledge(ramie_tenure *tenure, size_t count, const ramie_fields *result)
{
    /* A lease succeeds once, however often it is sent. */
    size_t acknowledged = 0;
    bool in_doubt = false;
    for (;;) {
        int results[RAMIE_TENURE_MOST] = {};
        if (result)
            *results = ramie_space_acknowledge_with(tenure->space, tenure->leases->id, *result);
        else
            ramie_space_acknowledge_many(tenure->space, tenure->leases, count, results);
        for (size_t i = 0; i < count; i++) {
            acknowledged += results[i] == 0;
            in_doubt |= results[i] == -RAMIE_EUNKNOWN;
        }
        if (acknowledged == count)
            return 0;
        int error = worst_of(results, count);
        if ((error != -ENOTCONN && error != -RAMIE_EUNKNOWN) ||
            ramie_now() >= ramie_tenure_end(tenure) || ramie_sleep(retry_pause) < 0)
            return in_doubt ? -RAMIE_EUNKNOWN : error;
    }
}

void ramie_tenure_give_back(ramie_tenure *tenure, size_t first)
{
    /* After a failure, which may have been slow, the rest come back by running out. */
    int result = 0;
    for (size_t i = first; i < tenure->count && (result == 0 || result == -ESTALE); i++)
        result = ramie_space_unlease(tenure->space, tenure->leases[i].id);
}

void ramie_tenure_free(ramie_tenure *tenure)
{
    ramie_cancel_and_join(tenure->keeper, NULL);
    free_tuples(tenure);
}
