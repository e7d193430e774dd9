/* How a tuple leaves its slot. Each step is one compare-and-swap of the slot.
 *
 *   live -> DEAD               a taker that is not filed; expiry; cancellation
 *   live -> LEASED             the same taker, for a lease
 *   live -> OFFERED            whoever has a filed taker for it
 *   OFFERED -> DEAD, LEASED    anyone, once the offer has claimed the taker's waiter
 *   OFFERED -> live            anyone, once something else has
 *   LEASED -> DOOMED           expiry or cancellation, which must await the end of the lease
 *   LEASED -> live             the end of a lease that was not acknowledged
 *   LEASED, DOOMED -> DEAD     the end of a lease otherwise
 *
 * Invariant: whoever meets an offer finishes it, so nobody waits for its maker. The one who kills
 * a slot, or whose offer claimed the waiter, calls ramie_depart(). All in a section. */
#pragma once

#include "space/audience.h"
#include "space/term.h"

/* Added to the address of a tuple or, for the first, of an offer. */
enum {
    RAMIE_OFFERED = 1,
    RAMIE_LEASED = 2,
    RAMIE_DOOMED = 4, /* only with RAMIE_LEASED */
    RAMIE_TAGS = 7
};

typedef struct ramie_offer {
    ramie_garbage garbage;
    ramie_tuple *tuple;
    ramie_seeker *taker;
    ramie_place filed_at;
} ramie_offer;

/* The tuple that a slot's word stands for, or NULL if it is dead. */
RAMIE_INLINE ramie_tuple *ramie_tuple_in(uintptr_t word)
{
    void *address = (void *)(word & ~(uintptr_t)RAMIE_TAGS);
    if (word == RAMIE_DEAD)
        return NULL;
    return ramie_unlikely(word & RAMIE_OFFERED) ? ((ramie_offer *)address)->tuple : address;
}

uintptr_t ramie_settle_slowly(ramie_engine *engine, ramie_place place, uintptr_t word);

/* Given what a slot held, finishes any offer or overdue expiry there. Returns what it holds then.
 */
RAMIE_INLINE uintptr_t ramie_settle(ramie_engine *engine, ramie_place place, uintptr_t word)
{
    if (word == RAMIE_DEAD || word & RAMIE_LEASED ||
        ramie_likely(!(word & RAMIE_OFFERED) && !((ramie_tuple *)word)->lifetime))
        return word;
    return ramie_settle_slowly(engine, place, word);
}

void ramie_depart_slowly(ramie_engine *engine, ramie_lane *lane, ramie_tuple *tuple,
                         ramie_change change);
void ramie_lane_shrank(ramie_lane *lane);

/* All that follows the death of a tuple's slot. The tuple lasts to the end of the section. */
RAMIE_INLINE void ramie_depart(ramie_engine *engine, ramie_place place, ramie_tuple *tuple,
                               ramie_change change)
{
    ramie_lane *lane = ramie_lane_of(place);
    /* NOLINTNEXTLINE(clang-analyzer-core.FixedAddressDereference): a leased slot is not dead */
    if (ramie_unlikely(tuple->lifetime || engine->capped ||
                       ramie_group_has(lane->group, RAMIE_WATCHERS)))
        ramie_depart_slowly(engine, lane, tuple, change);
    if (ramie_unlikely(ramie_log_vacate(place)))
        ramie_lane_shrank(lane);
    if (ramie_lane_needs_keeping(lane))
        ramie_engine_keep_lane(place, tuple);
    ramie_retire(&tuple->garbage, ramie_tuple_weight(tuple), ramie_tuple_discard);
}

/* Takes or leases a live tuple for a caller that is not filed. False if it is live no longer. */
RAMIE_INLINE bool ramie_claim(ramie_engine *engine, ramie_place place, ramie_tuple *tuple,
                              ramie_intent intent)
{
    uintptr_t live = (uintptr_t)tuple;
    bool leases = intent == RAMIE_TO_LEASE;
    if (!ramie_cas(ramie_slot_at(place), &live, leases ? live | RAMIE_LEASED : RAMIE_DEAD,
                   seq_cst)) {
        ramie_note_collision();
        return false;
    }
    if (!leases)
        ramie_depart(engine, place, tuple, RAMIE_TAKEN);
    return true;
}

/* Tries to hand a live tuple to a filed taker. Afterwards the tuple is not live, or was not at some
 * moment, or the taker's wait is over. */
void ramie_offer_tuple(ramie_engine *engine, ramie_place place, ramie_tuple *tuple,
                       ramie_seeker *taker, ramie_place filed_at);

/* Removes a tuple whose time is up, or dooms it if it is leased. False if it was gone already. */
bool ramie_lapse(ramie_engine *engine, ramie_place place);

/* For the holder of a leased tuple. */
void ramie_end_lease(ramie_engine *engine, ramie_place place, ramie_settlement how);
