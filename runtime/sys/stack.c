/* Stacks are cut from arenas: large mappings that reserve no swap and use no huge pages.
 *
 *   one slot:  | guard | stack, growing downwards | one page, in which the top is staggered |
 *
 * The extra page makes the stride odd, which spreads the tops over the TLB's sets; the stagger
 * spreads them over the cache's. A slot is in use, warm (in the pool, with its pages) or cold (a
 * bit in its arena, with none). An arena whose slots are all cold is unmapped.
 *
 * One lock protects the pools and arenas, and no system call is made under it. */
#include "sys/stack.h"

#include "sys/checkers.h"
#include "sys/guard.h"
#include "sys/memory.h"
#include "sys/spinlock.h"
#include "sys/syscall.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>

enum {
    ARENA_SLOTS = 64,
    ARENA_BYTES = 32 << 20, /* unless one stack is larger */
    STAGGERS = 16,
    UNTENDED_WARM = 64,
    TRIM_BATCH = 128,
};

typedef struct ramie_stack_arena {
    LIST_ENTRY(ramie_stack_arena) with_cold, among_all;
    char *base;
    size_t stride;
    uint64_t all, cold;
    _Atomic uint64_t guarded; /* a slot's holder sets its bit; the lock orders the holders */
} ramie_stack_arena;

typedef struct pool {
    ramie_stack *warm;
    size_t count;
    size_t untouched; /* the lowest count since the last ageing */
    size_t condemned;
    LIST_HEAD(, ramie_stack_arena) with_cold;
} pool;

static ramie_spinlock lock;
static pool pools[RAMIE_MAX_STACK_ORDER - RAMIE_MIN_STACK_ORDER + 1];
static LIST_HEAD(, ramie_stack_arena) arenas;
static bool tended;

static pool *pool_of(uint8_t order)
{
    return &pools[order - RAMIE_MIN_STACK_ORDER];
}

static size_t arena_bytes(const ramie_stack_arena *arena)
{
    return arena->stride * (size_t)__builtin_popcountll(arena->all);
}

static ramie_stack_arena *map_arena(uint8_t order)
{
    ramie_stack_arena *arena = ramie_alloc_zeroed(sizeof *arena);
    if (!arena)
        return NULL;
    arena->stride = RAMIE_GUARD_SIZE + ((size_t)1 << order) + (size_t)getpagesize();
    size_t slots = (ARENA_BYTES + arena->stride - 1) / arena->stride;
    arena->all = arena->cold = slots >= ARENA_SLOTS ? UINT64_MAX : (UINT64_C(1) << slots) - 1;
    /* Through libc, since sanitizers must see a mapping come and go. */
    arena->base = ramie_steer_allocation()
                      ? MAP_FAILED
                      : mmap(NULL, arena_bytes(arena), PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (arena->base == MAP_FAILED) {
        ramie_free(arena, sizeof *arena);
        return NULL;
    }
    (void)ramie_syscall(madvise, arena->base, arena_bytes(arena), MADV_NOHUGEPAGE);
    return arena;
}

static void mark_cold(ramie_stack_arena *arena, unsigned slot, uint8_t order)
{
    ramie_spin_lock(&lock);
    if (!arena->cold)
        LIST_INSERT_HEAD(&pool_of(order)->with_cold, arena, with_cold);
    arena->cold |= UINT64_C(1) << slot;
    bool empty = arena->cold == arena->all;
    if (empty) {
        LIST_REMOVE(arena, with_cold);
        LIST_REMOVE(arena, among_all);
    }
    ramie_spin_unlock(&lock);
    if (empty) {
        munmap(arena->base, arena_bytes(arena));
        ramie_free(arena, sizeof *arena);
    }
}

/* docs/ramie-gdb.py does the same sum. */
static ramie_stack *stack_in(const ramie_stack_arena *arena, unsigned slot)
{
    char *top = arena->base + (slot + 1) * arena->stride - slot % STAGGERS * 2 * RAMIE_CACHE_LINE;
    return (ramie_stack *)(void *)top - 1;
}

static ramie_stack *warm_up(ramie_stack_arena *arena, unsigned slot, uint8_t order)
{
    char *guard = arena->base + slot * arena->stride;
    uint64_t bit = UINT64_C(1) << slot;
    if (!(ramie_load(&arena->guarded, relaxed) & bit)) {
        if (ramie_guard_install(guard, RAMIE_GUARD_SIZE)) {
            mark_cold(arena, slot, order);
            return NULL;
        }
        ramie_fetch_or(&arena->guarded, bit, relaxed);
    }
    ramie_stack *stack = stack_in(arena, slot);
    *stack = (ramie_stack){.arena = arena, .bottom = guard + RAMIE_GUARD_SIZE, .order = order};
    ramie_checkers_note_stack(stack, arena->stride - RAMIE_GUARD_SIZE);
    return stack;
}

static void cool(ramie_stack *stack)
{
    ramie_stack was = *stack;
    size_t size = was.arena->stride - RAMIE_GUARD_SIZE;
    ramie_checkers_forget_stack(stack, size);
    (void)ramie_syscall(madvise, was.bottom, size, MADV_DONTNEED);
    size_t slot = (size_t)(was.bottom - was.arena->base) / was.arena->stride;
    mark_cold(was.arena, (unsigned)slot, was.order);
}

/* Under the lock. */
static ramie_stack *pop_warm(pool *from)
{
    ramie_stack *stack = from->warm;
    if (!stack)
        return NULL;
    from->warm = stack->next;
    stack->next = NULL;
    from->count--;
    if (from->untouched > from->count)
        from->untouched = from->count;
    if (from->condemned > from->count)
        from->condemned = from->count;
    return stack;
}

ramie_stack *ramie_stack_acquire(uint8_t order)
{
    pool *from = pool_of(order);
    ramie_spin_lock(&lock);
    ramie_stack *stack = pop_warm(from);
    if (stack) {
        ramie_spin_unlock(&lock);
        return stack;
    }
    ramie_stack_arena *arena = LIST_FIRST(&from->with_cold);
    if (!arena) {
        ramie_spin_unlock(&lock);
        if (!(arena = map_arena(order)))
            return NULL;
        ramie_spin_lock(&lock);
        LIST_INSERT_HEAD(&from->with_cold, arena, with_cold);
        LIST_INSERT_HEAD(&arenas, arena, among_all);
    }
    unsigned slot = (unsigned)__builtin_ctzll(arena->cold);
    arena->cold &= arena->cold - 1;
    if (!arena->cold)
        LIST_REMOVE(arena, with_cold);
    ramie_spin_unlock(&lock);
    return warm_up(arena, slot, order);
}

void ramie_stack_release(ramie_stack *list)
{
    if (!list)
        return;
    pool *to = pool_of(list->order);
    ramie_spin_lock(&lock);
    while (list && (tended || to->count < UNTENDED_WARM)) {
        ramie_stack *stack = list;
        list = stack->next;
        stack->next = to->warm;
        to->warm = stack;
        to->count++;
    }
    ramie_spin_unlock(&lock);
    for (ramie_stack *next; list; list = next) {
        next = list->next;
        cool(list);
    }
}

static void condemn(bool all)
{
    ramie_spin_lock(&lock);
    for (pool *each = pools; each < pools + RAMIE_COUNT_OF(pools); each++) {
        each->condemned = all ? each->count : each->untouched;
        each->untouched = each->count;
    }
    ramie_spin_unlock(&lock);
}

void ramie_stack_age(void)
{
    condemn(false);
}

static ramie_stack *pop_condemned(void)
{
    ramie_stack *stack = NULL;
    ramie_spin_lock(&lock);
    for (pool *each = pools; !stack && each < pools + RAMIE_COUNT_OF(pools); each++) {
        if (each->condemned) {
            each->condemned--;
            stack = pop_warm(each);
        }
    }
    ramie_spin_unlock(&lock);
    return stack;
}

bool ramie_stack_trim(void)
{
    for (unsigned done = 0; done < TRIM_BATCH; done++) {
        ramie_stack *stack = pop_condemned();
        if (!stack)
            return false;
        cool(stack);
    }
    return true;
}

void ramie_stack_purge(void)
{
    condemn(true);
    while (ramie_stack_trim())
        ;
}

bool ramie_stack_pooled(void)
{
    bool any = false;
    ramie_spin_lock(&lock);
    for (pool *each = pools; each < pools + RAMIE_COUNT_OF(pools); each++)
        any |= each->count > 0;
    ramie_spin_unlock(&lock);
    return any;
}

size_t ramie_stack_list(const ramie_stack **stacks, size_t room)
{
    size_t count = 0;
    ramie_spin_lock(&lock);
    for (ramie_stack_arena *arena = LIST_FIRST(&arenas); arena;
         arena = LIST_NEXT(arena, among_all)) {
        uint64_t slots = arena->all & ~arena->cold;
        for (; slots && count < room; slots &= slots - 1)
            stacks[count++] = stack_in(arena, (unsigned)__builtin_ctzll(slots));
        count += (size_t)__builtin_popcountll(slots);
    }
    ramie_spin_unlock(&lock);
    return count;
}

void ramie_stack_set_tended(bool now_tended)
{
    ramie_spin_lock(&lock);
    tended = now_tended;
    ramie_spin_unlock(&lock);
}

static void before_fork(void)
{
    ramie_spin_lock(&lock);
}

static void in_parent(void)
{
    ramie_spin_unlock(&lock);
}

static void in_child(void)
{
    tended = false;
    ramie_spin_unlock(&lock);
}

__attribute__((constructor)) static void survive_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
