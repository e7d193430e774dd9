#include "space/claim.h"

static void finish_offer(ramie_engine *engine, ramie_place place, ramie_offer *offer)
{
    ramie_seeker *taker = offer->taker;
    ramie_waiter *waiter = taker->filing.waiter;
    uintptr_t token = (uintptr_t)offer, offered = token | RAMIE_OFFERED;
    uintptr_t outcome = (uintptr_t)offer->tuple;
    bool claimed = ramie_waiter_claim_ticket(waiter, taker->filing.ticket, token);
    /* The token stays in the waiter's word until after the wake, and the claimer sends that only
     * once the slot is settled. So whoever misses the token here comes too late to undo it. */
    if (claimed || ramie_load(&waiter->word, seq_cst) == token)
        outcome = taker->intent == RAMIE_TO_LEASE ? outcome | RAMIE_LEASED : RAMIE_DEAD;
    ramie_cas(ramie_slot_at(place), &offered, outcome, seq_cst);
    if (!claimed)
        return;
    if (outcome == RAMIE_DEAD)
        ramie_depart(engine, place, offer->tuple, RAMIE_TAKEN);
    taker->found_at = place;
    ramie_audience_deliver(engine, taker, offer->filed_at, offer->tuple, 0);
}

static void destroy_offer(ramie_garbage *garbage)
{
    ramie_pool_free(garbage, sizeof(ramie_offer));
}

void ramie_offer_tuple(ramie_engine *engine, ramie_place place, ramie_tuple *tuple,
                       ramie_seeker *taker, ramie_place filed_at)
{
    ramie_offer *offer = ramie_pool_alloc(sizeof *offer);
    if (!offer) {
        if (ramie_filing_claim(&taker->filing))
            ramie_audience_deliver(engine, taker, filed_at, NULL, -ENOMEM);
        return;
    }
    *offer = (ramie_offer){.tuple = tuple, .taker = taker, .filed_at = filed_at};
    uintptr_t live = (uintptr_t)tuple;
    if (!ramie_cas(ramie_slot_at(place), &live, (uintptr_t)offer | RAMIE_OFFERED, seq_cst)) {
        destroy_offer(&offer->garbage);
        return;
    }
    finish_offer(engine, place, offer);
    ramie_retire(&offer->garbage, sizeof *offer, destroy_offer);
}

/* Returns what the slot holds once it holds no offer. */
static uintptr_t finish_offers(ramie_engine *engine, ramie_place place, uintptr_t word)
{
    for (; word & RAMIE_OFFERED; word = ramie_load(ramie_slot_at(place), seq_cst))
        finish_offer(engine, place, (ramie_offer *)(word - RAMIE_OFFERED));
    return word;
}

uintptr_t ramie_settle_slowly(ramie_engine *engine, ramie_place place, uintptr_t word)
{
    word = finish_offers(engine, place, word);
    ramie_term *lifetime = word == RAMIE_DEAD ? NULL : ramie_tuple_in(word)->lifetime;
    if (!lifetime || !ramie_term_is_over(lifetime))
        return word;
    ramie_lapse(engine, place);
    return ramie_load(ramie_slot_at(place), seq_cst);
}

bool ramie_lapse(ramie_engine *engine, ramie_place place)
{
    for (uintptr_t word = ramie_load(ramie_slot_at(place), seq_cst);;) {
        word = finish_offers(engine, place, word);
        if (word == RAMIE_DEAD || word & RAMIE_DOOMED)
            return false;
        uintptr_t outcome = word & RAMIE_LEASED ? word | RAMIE_DOOMED : RAMIE_DEAD;
        if (!ramie_cas(ramie_slot_at(place), &word, outcome, seq_cst))
            continue;
        if (outcome == RAMIE_DEAD)
            ramie_depart(engine, place, (ramie_tuple *)word, RAMIE_LAPSED);
        return true;
    }
}

void ramie_end_lease(ramie_engine *engine, ramie_place place, ramie_settlement how)
{
    uintptr_t word = ramie_load(ramie_slot_at(place), seq_cst), outcome;
    ramie_tuple *tuple = ramie_tuple_in(word);
    ramie_lane *lane = ramie_lane_of(place);
    uint64_t readers = ramie_audience_readers(lane->group);
    tuple->attempts += how == RAMIE_RELEASE && tuple->attempts < UINT32_MAX - 1;
    do
        outcome = how == RAMIE_ACKNOWLEDGE || word & RAMIE_DOOMED ? RAMIE_DEAD : (uintptr_t)tuple;
    while (!ramie_cas(ramie_slot_at(place), &word, outcome, seq_cst));
    if (outcome == RAMIE_DEAD) {
        ramie_depart(engine, place, tuple, how == RAMIE_ACKNOWLEDGE ? RAMIE_TAKEN : RAMIE_LAPSED);
        return;
    }
    /* Sequentially consistent: a waiter's second search sees these, or this sees the waiter. */
    ramie_fetch_add(&lane->indexes.returns, 1, seq_cst);
    ramie_fetch_add(&lane->group->indexes.returns, 1, seq_cst);
    ramie_audience_serve(engine, place, tuple, readers);
}

void ramie_depart_slowly(ramie_engine *engine, ramie_lane *lane, ramie_tuple *tuple,
                         ramie_change change)
{
    if (tuple->lifetime)
        ramie_term_finish(engine, tuple->lifetime);
    if (change == RAMIE_LAPSED)
        ramie_fetch_add(&lane->lapsed, 1, relaxed);
    if (engine->capped)
        ramie_room_give(&engine->room, ramie_room_cost(&engine->room, tuple));
    if (ramie_group_has(lane->group, RAMIE_WATCHERS))
        ramie_audience_announce_end(lane->group, lane->key, tuple, change);
}

void ramie_lane_shrank(ramie_lane *lane)
{
    ramie_indexes_age(&lane->indexes);
    ramie_indexes_age(&lane->group->indexes);
}
