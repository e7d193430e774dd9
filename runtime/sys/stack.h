/* Guarded stacks, in sizes that are powers of two; `order` is the exponent. */
#pragma once

#include "sys/base.h"

#include <ramie/runtime.h>

enum {
    RAMIE_MIN_STACK_ORDER = 14,
    RAMIE_DEFAULT_STACK_ORDER = 18,
    RAMIE_MAX_STACK_ORDER = 30
};
#define RAMIE_GUARD_SIZE ((size_t)64 << 10)

/* Lives at the top of the stack that it describes: its address is where the frames begin. */
typedef struct ramie_stack {
    alignas(16) struct ramie_stack *next; /* in the pool or in its holder's list */
    struct ramie_stack_arena *arena;
    struct ramie_fiber *fiber; /* that runs on it, for a dump */
    char *bottom;              /* the lowest usable byte; the guard is below it */
    unsigned valgrind_id;
    uint8_t order;
    _Atomic bool keeps_forks; /* a hint: its fiber will soon get to its forks itself */
} ramie_stack;

/* `size` is at most RAMIE_MAX_STACK_SIZE. */
static inline uint8_t ramie_stack_order(size_t size)
{
    return size <= RAMIE_MIN_STACK_SIZE ? RAMIE_MIN_STACK_ORDER
                                        : (uint8_t)(64 - __builtin_clzl(size - 1));
}

/* Returns NULL when address space, memory or the kernel's count of mappings has run out. */
ramie_stack *ramie_stack_acquire(uint8_t order);

/* Returns a list of stacks of one order, linked by `next`, that nobody stands on. */
void ramie_stack_release(ramie_stack *list);

/* Condemns the stacks that have lain in the pool since the last call. */
void ramie_stack_age(void);

/* Gives the kernel back some condemned stacks, and returns whether more are left. */
bool ramie_stack_trim(void);

/* Whether released stacks lie in the pool. */
bool ramie_stack_pooled(void);

/* Says whether somebody calls the three above. While nobody does, the pool keeps only a few. */
void ramie_stack_set_tended(bool tended);

/* Gives the kernel back the whole pool. */
void ramie_stack_purge(void);

/* Returns how many stacks have pages, and stores the first `room` of them. They may be gone at
 * once. */
size_t ramie_stack_list(const ramie_stack **stacks, size_t room);

static inline bool ramie_stack_guards(const ramie_stack *stack, const void *address)
{
    return (uintptr_t)stack->bottom - (uintptr_t)address - 1 < RAMIE_GUARD_SIZE;
}
