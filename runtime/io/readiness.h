/* Cases of select that wait on a handle. */
#pragma once

#include "io/handle.h"

/* The fields of a kind whose attempt makes a call that cannot wait, and is made again after each
 * event. */
#define RAMIE_HANDLE_CASE_KIND(doing, attempt_now)                                                 \
    .name = (doing), .attempt = (attempt_now), .arm = ramie_handle_arm,                            \
    .disarm = ramie_handle_disarm, .collect = (attempt_now), .seems_idle = ramie_handle_seems_idle

int ramie_handle_arm(ramie_case *c);
bool ramie_handle_seems_idle(const ramie_case *c);
void ramie_handle_disarm(ramie_case *c);

static inline ramie_case ramie_handle_case(const ramie_case_kind *kind, ramie_io io, int poll_event,
                                           void *data)
{
    return (ramie_case){
        .kind = kind, .object = (void *)(uintptr_t)io.id, .detail = poll_event, .data = data};
}
