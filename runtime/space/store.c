#include "space/store.h"

int ramie_store_with(ramie_engine *engine, ramie_tuple *tuple, const ramie_write_options *options)
{
    int error = 0;
    if (options && (options->lifetime || options->id))
        error = ramie_term_new(engine, options->lifetime ? options->lifetime : RAMIE_FOREVER, false,
                               &tuple->lifetime);
    if (!error && !(error = ramie_store_tuple(engine, tuple))) {
        if (options && options->id)
            *options->id = tuple->lifetime->id;
        return 0;
    }
    if (tuple->lifetime)
        ramie_term_finish(engine, tuple->lifetime);
    if (engine->capped)
        ramie_room_give(&engine->room, ramie_room_cost(&engine->room, tuple));
    ramie_retire(&tuple->garbage, ramie_tuple_weight(tuple), ramie_tuple_discard);
    return error;
}

void ramie_store_fleeting(ramie_engine *engine, ramie_tuple *tuple,
                          const ramie_write_options *options)
{
    /* Without a group of its own, it can interest only those who want everything. */
    ramie_group *group =
        ramie_engine_group(engine, ramie_group_number(tuple->kind, tuple->length), false);
    uint64_t key = ramie_head_hash(tuple->columns, tuple->length, engine->seed);
    if (!group)
        group = &engine->everything;
    atomic_init(&tuple->herald, RAMIE_LAPSED);
    ramie_audience_announce_write(group, key, tuple);
    ramie_audience_show(group, key, 0, tuple, ramie_audience_readers(group));
    ramie_retire(&tuple->garbage, ramie_tuple_weight(tuple), ramie_tuple_discard);
    if (options->id)
        *options->id = ramie_term_next_id(engine);
}
