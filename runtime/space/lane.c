#include "space/lane.h"

static_assert(sizeof(ramie_lane) % RAMIE_CACHE_LINE == 0, "its first chunk follows it");

void ramie_lane_free(ramie_lane *lane)
{
    ramie_indexes_clear(&lane->indexes);
    ramie_log_clear(&lane->log);
    ramie_chunk_unpin((ramie_chunk *)(lane + 1));
}

static void retire_lane(ramie_lanes *lanes, ramie_lane *lane)
{
    lanes->close(lane, true);
    /* Four times its block, so that scattered lanes are freed before the TLB has forgotten them. */
    ramie_retire(&lane->garbage, 12 * sizeof *lane, lanes->destroy);
}

static ramie_lane *new_lane(ramie_lanes *lanes, ramie_table *table, uint64_t key, void *item,
                            void *context)
{
    ramie_lane *lane = ramie_log_new_within(sizeof *lane, offsetof(ramie_lane, log));
    if (!lane)
        return NULL;
    lane->key = key;
    lane->table = table;
    if (!lanes->open(lane, item, context))
        return lane;
    ramie_lane_free(lane);
    return NULL;
}

int ramie_lanes_append_slowly(ramie_lanes *lanes, ramie_table *table, uint64_t key, void *item,
                              void *context, ramie_place *place)
{
    int result;
    do {
        ramie_lane *found = ramie_table_find(table, key);
        if (found && (result = ramie_log_append(&found->log, (uintptr_t)item, place)) != -EPIPE)
            return result;
        ramie_lane *made = new_lane(lanes, table, key, item, context);
        if (!made)
            return -ENOMEM;
        /* A new log has room. */
        (void)ramie_log_append(&made->log, (uintptr_t)item, place);
        if ((result = ramie_table_swap(table, key, found, made))) {
            ramie_store(ramie_slot_at(*place), RAMIE_DEAD, relaxed);
            lanes->close(made, false);
            lanes->destroy(&made->garbage);
        } else if (found) {
            retire_lane(lanes, found);
        }
    } while (result == -EEXIST);
    return result;
}

/* For a lane that is kept but not in the ring. False if it is not empty, and so stays. */
static bool evict(ramie_lanes *lanes, ramie_lane *lane)
{
    ramie_store(&lane->leaving, true, seq_cst);
    if (ramie_log_seal(&lane->log)) {
        if (!ramie_table_swap(lane->table, lane->key, lane, NULL))
            retire_lane(lanes, lane);
        return true;
    }
    ramie_store(&lane->leaving, false, relaxed);
    ramie_store(&lane->kept, false, seq_cst);
    return false;
}

void ramie_lanes_keep(ramie_lanes *lanes, ramie_lane *lane, bool worth_it)
{
    while (!ramie_exchange(&lane->kept, true, seq_cst)) {
        if (worth_it) {
            uint64_t turn = ramie_fetch_add(&lanes->turn, 1, relaxed);
            /* Acquire and release: the lane passes from one holder to the next. */
            lane = ramie_exchange(&lanes->kept[turn % RAMIE_KEPT_LANES], lane, acq_rel);
        }
        if (!lane || evict(lanes, lane) || !ramie_log_is_empty(&lane->log))
            return;
        worth_it = true;
    }
}
