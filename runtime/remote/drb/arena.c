#include "remote/drb/arena.h"

#include "remote/service.h"

enum {
    CREDIT_STEP = 64 * 1024
};

ramie_drb_arena ramie_drb_arena_for(ramie_service *service)
{
    size_t frame = service->options.max_frame;
    frame = frame > RAMIE_DEFAULT_MAX_FRAME ? frame : RAMIE_DEFAULT_MAX_FRAME;
    return (ramie_drb_arena){.allowance = 2 * (frame < UINT32_MAX ? frame : UINT32_MAX),
                             .credit = CREDIT_STEP,
                             .service = service};
}

bool ramie_drb_raise_credit(ramie_drb_arena *arena, size_t size)
{
    size_t step = size - arena->credit;
    if (step > arena->allowance) {
        arena->error = -E2BIG;
        return false;
    }
    if (arena->allowance - step > CREDIT_STEP)
        step += CREDIT_STEP;
    if (arena->service) {
        if (!ramie_service_reserve(arena->service, step)) {
            arena->error = -ENOBUFS;
            return false;
        }
        arena->reserved += step;
    }
    arena->allowance -= step;
    arena->credit += step;
    return true;
}

void *ramie_drb_copy(ramie_drb_arena *arena, const void *bytes, size_t kept, size_t size)
{
    void *block = ramie_drb_allocate(arena, size);
    if (block && kept)
        memcpy(block, bytes, kept);
    return block;
}

void ramie_drb_arena_free(ramie_drb_arena *arena)
{
    ramie_arena_free(&arena->blocks);
    if (arena->reserved)
        ramie_service_unreserve(arena->service, arena->reserved);
    arena->reserved = 0;
}
