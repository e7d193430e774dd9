#include "remote/store/scan.h"

#include "remote/packed.h"

enum {
    MAX_PAGE = 1024
};

static store_call *ask_for_page(const store_waiter *waiter, store_partition *partition,
                                store_code code, size_t size, store_bytes cursor)
{
    store_call *call = ramie_redis_call((store_operation){code, .count = size});
    if (call) {
        ramie_output_add(&call->strings, waiter->sieve.strings.data, waiter->sieve.strings.size);
        store_add_string(&call->strings, cursor.data, cursor.size);
    }
    return ramie_redis_submit(partition, call);
}

int ramie_redis_scan(const store_waiter *waiter, store_scan scan, ramie_time deadline)
{
    struct {
        store_partition *partition;
        store_call *call;
    } open[STORE_CLUSTER_PARTITIONS];
    size_t count = waiter->partition_count, size = scan.first_page;
    /* Takers start in different places, so that no partition's tuples are always the last. */
    size_t start = (size_t)ramie_now() / 1000;
    for (size_t i = 0; i < count; i++) {
        open[i].partition = &waiter->partitions[(start + i) % count];
        open[i].call = ask_for_page(waiter, open[i].partition, scan.code, size, store_text(""));
    }
    int result = 0;
    while (count > 0) {
        size_t still_open = 0;
        size = size < MAX_PAGE ? 2 * size : size;
        for (size_t i = 0; i < count; i++) {
            store_partition *partition = open[i].partition;
            if (result) {
                ramie_redis_forsake(open[i].call);
                continue;
            }
            store_limit limit = ramie_redis_limit(partition->store, deadline);
            store_answer page;
            result = ramie_redis_await(open[i].call, &limit, &page);
            result = result ? result : scan.visit(partition, &page, scan.context);
            if (!result && page.status == STORE_MORE) {
                open[still_open].partition = partition;
                open[still_open++].call =
                    ask_for_page(waiter, partition, scan.code, size, page.cursor);
            }
            ramie_redis_free_answer(&page);
        }
        count = still_open;
    }
    return result;
}

int ramie_redis_decode_match(const store_entry *entry, ramie_fields pattern, ramie_tuple **tuple)
{
    int error = ramie_unpack_tuple(entry->bytes.data, entry->bytes.size, tuple);
    if (error)
        return error;
    if (ramie_value_matches(ramie_tuple_fields(*tuple), pattern))
        return 1;
    ramie_tuple_free(*tuple);
    return 0;
}
