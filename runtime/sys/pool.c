#include "sys/pool.h"

#include <pthread.h>

static pthread_key_t exit_key;
static bool has_exit_key;

/* Other destructors may free blocks after ours has run. */
static void close_pools(void *own)
{
    ramie_pools *pools = own;
    ramie_this_thread()->pools = NULL;
    ramie_this_thread()->pools_closed = true;
    for (size_t i = 0; i < RAMIE_COUNT_OF(pools->blocks); i++) {
        for (void *block; (block = ramie_cache_take(&pools->blocks[i]));)
            ramie_free(block, (i + 1) * RAMIE_POOL_STEP);
    }
    for (size_t i = 0; i < RAMIE_COUNT_OF(pools->lines); i++)
        ramie_cache_clear(&pools->lines[i], (i + 1) * RAMIE_CACHE_LINE);
    ramie_free_lines(pools, sizeof *pools);
}

static void make_exit_key(void)
{
    has_exit_key = !pthread_key_create(&exit_key, close_pools);
}

static void open_pools(ramie_thread *thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    ramie_pools *pools = has_exit_key ? ramie_alloc_lines(sizeof *pools) : NULL;
    if (!pools)
        return;
    *pools = (ramie_pools){};
    if (pthread_setspecific(exit_key, pools))
        ramie_free_lines(pools, sizeof *pools);
    else
        thread->pools = pools;
}

void ramie_pool_overflow(void *block, size_t size, bool lines)
{
    (lines ? ramie_free_lines : ramie_free)(block, size);
    ramie_thread *thread = ramie_this_thread();
    if (RAMIE_POOL_LIMIT > 0 && ramie_unlikely(!thread->pools && !thread->pools_closed))
        open_pools(thread);
}
