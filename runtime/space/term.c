/* A deadline is sequentially consistent: a renewal is ordered with the keeper's reading of it by
 * way of the term's news. */
#include "space/term.h"

#include "space/claim.h"

static ramie_time after(ramie_time now, int64_t duration)
{
    return duration < RAMIE_FOREVER - now ? now + duration : RAMIE_FOREVER;
}

ramie_id ramie_term_next_id(ramie_engine *engine)
{
    return ramie_fetch_add(&engine->last_id, 1, relaxed) + 1;
}

void ramie_term_destroy(ramie_garbage *garbage)
{
    ramie_term *term = (ramie_term *)garbage;
    ramie_place place = ramie_load(&term->place, relaxed);
    if (place && !term->is_lease)
        ramie_chunk_unpin(ramie_chunk_of(place));
    ramie_pool_free(term, sizeof *term);
}

int ramie_term_new(ramie_engine *engine, int64_t duration, bool is_lease, ramie_term **result)
{
    int error = ramie_keeper_prepare(&engine->keeper);
    ramie_term *term = error ? NULL : ramie_pool_alloc(sizeof *term);
    if (!term)
        return error ? error : -ENOMEM;
    *term = (ramie_term){.id = ramie_term_next_id(engine),
                         .deadline =
                             duration == RAMIE_FOREVER ? duration : after(ramie_now(), duration),
                         .is_lease = is_lease};
    if ((error = ramie_table_swap(&engine->terms, ramie_table_spread(term->id), NULL, term)))
        ramie_term_destroy(&term->garbage);
    else
        *result = term;
    return error;
}

void ramie_term_begin(ramie_engine *engine, ramie_term *term, ramie_place place)
{
    if (!term->is_lease)
        ramie_chunk_pin(ramie_chunk_of(place));
    /* Release: pairs with running(), and publishes the pin or the leased slot. */
    ramie_store(&term->place, place, release);
    ramie_time deadline = ramie_load(&term->deadline, seq_cst);
    if (deadline != RAMIE_FOREVER)
        ramie_keeper_watch(&engine->keeper, term, deadline);
}

void ramie_term_finish(ramie_engine *engine, ramie_term *term)
{
    if (!term->is_lease)
        ramie_store(&term->deadline, RAMIE_ENDED, seq_cst);
    /* If memory runs out here, the keeper tries again. */
    (void)ramie_table_swap(&engine->terms, ramie_table_spread(term->id), term, NULL);
    ramie_keeper_forget(&engine->keeper, term);
}

/* Returns whether the caller has ended it. */
static bool end_if_due(ramie_term *term)
{
    ramie_time deadline = ramie_load(&term->deadline, seq_cst);
    if (deadline == RAMIE_FOREVER)
        return false;
    for (ramie_time now = ramie_now(); deadline != RAMIE_ENDED && deadline <= now;) {
        if (ramie_cas(&term->deadline, &deadline, RAMIE_ENDED, seq_cst))
            return true;
    }
    return false;
}

bool ramie_term_is_over(ramie_term *term)
{
    return end_if_due(term) || ramie_load(&term->deadline, seq_cst) == RAMIE_ENDED;
}

void ramie_term_check(ramie_engine *engine, ramie_term *term)
{
    ramie_place place = ramie_load(&term->place, acquire);
    if (!end_if_due(term))
        return;
    if (!term->is_lease) {
        ramie_lapse(engine, place);
        return;
    }
    ramie_term_finish(engine, term);
    ramie_end_lease(engine, place, RAMIE_RELEASE);
}

int ramie_term_lease(ramie_engine *engine, ramie_place place, const ramie_request *request)
{
    ramie_term *term;
    int error = ramie_term_new(engine, request->duration, true, &term);
    if (error) {
        ramie_end_lease(engine, place, RAMIE_UNLEASE);
        return error;
    }
    const ramie_tuple *tuple = ramie_tuple_in(ramie_load(ramie_slot_at(place), seq_cst));
    *request->lease = (ramie_lease){term->id, tuple->attempts + 1};
    ramie_term_begin(engine, term, place);
    return 0;
}

/* The term named `id`, if it has begun and has not run out. */
static ramie_term *running(ramie_engine *engine, ramie_id id)
{
    ramie_term *term = ramie_table_find(&engine->terms, ramie_table_spread(id));
    if (!term || !ramie_load(&term->place, acquire))
        return NULL;
    ramie_term_check(engine, term);
    return ramie_load(&term->deadline, seq_cst) == RAMIE_ENDED ? NULL : term;
}

/* Returns the deadline that it had, which stays if it is RAMIE_ENDED. */
static ramie_time move_deadline(ramie_term *term, ramie_time deadline)
{
    ramie_time before = ramie_load(&term->deadline, seq_cst);
    while (before != RAMIE_ENDED && !ramie_cas(&term->deadline, &before, deadline, seq_cst))
        continue;
    return before;
}

ramie_place ramie_term_end_lease(ramie_engine *engine, ramie_id id)
{
    ramie_term *term = running(engine, id);
    if (!term || !term->is_lease || move_deadline(term, RAMIE_ENDED) == RAMIE_ENDED)
        return 0;
    ramie_term_finish(engine, term);
    return ramie_load(&term->place, relaxed);
}

int ramie_term_renew(ramie_engine *engine, ramie_id id, int64_t duration)
{
    ramie_term *term = running(engine, id);
    ramie_time deadline = after(ramie_now(), duration);
    ramie_time before = term ? move_deadline(term, deadline) : RAMIE_ENDED;
    /* The keeper learns of a later deadline when the earlier one comes. */
    if (deadline < before)
        ramie_keeper_watch(&engine->keeper, term, deadline);
    return before == RAMIE_ENDED ? -ESTALE : 0;
}

int ramie_term_cancel(ramie_engine *engine, ramie_id id)
{
    ramie_term *term = running(engine, id);
    if (!term || term->is_lease || !ramie_lapse(engine, ramie_load(&term->place, relaxed)))
        return -ESTALE;
    ramie_store(&term->deadline, RAMIE_ENDED, seq_cst);
    return 0;
}
