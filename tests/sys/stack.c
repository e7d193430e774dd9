#include "sys/stack.h"

#include "sys/guard.h"
#include "sys/syscall.h"

#include <criterion/criterion.h>
#include <fcntl.h>
#include <sys/mman.h>

enum {
    COUNT = 200
};

static bool readable(const char *address)
{
    static int ends[2];
    if (!ends[1])
        cr_assert_eq(pipe2(ends, O_CLOEXEC), 0);
    return ramie_syscall(write, ends[1], address, 1) == 1;
}

static void check_guards(void)
{
    ramie_stack *list = NULL;
    for (int i = 0; i < COUNT; i++) {
        ramie_stack *stack = ramie_stack_acquire(RAMIE_DEFAULT_STACK_ORDER);
        cr_assert_geq((char *)stack - stack->bottom, 256 << 10);
        cr_assert(readable(stack->bottom));
        cr_assert(!readable(stack->bottom - 1) && !readable(stack->bottom - RAMIE_GUARD_SIZE));
        stack->next = list;
        list = stack;
    }
    /* One stays, so that its arena's other slots are used again after they have gone cold. */
    ramie_stack_release(list->next);
    ramie_stack_purge();
    ramie_stack *again = ramie_stack_acquire(RAMIE_DEFAULT_STACK_ORDER);
    cr_assert_eq(again->arena, list->arena);
    cr_assert(readable(again->bottom) && !readable(again->bottom - 1));
    list->next = again;
    ramie_stack_release(list);
    ramie_stack_purge();
}

Test(stack, is_guarded)
{
    check_guards();
}

Test(stack, is_guarded_by_mprotect_too)
{
    ramie_guards_force_mprotect();
    check_guards();
}

Test(stack, is_unmapped_once_it_has_been_idle_for_a_whole_period)
{
    ramie_stack_set_tended(true);
    ramie_stack *stack = ramie_stack_acquire(RAMIE_MIN_STACK_ORDER);
    char *bottom = stack->bottom;
    ramie_stack_release(stack);
    ramie_stack_age();
    cr_assert(!ramie_stack_trim() && readable(bottom));
    ramie_stack_release(ramie_stack_acquire(RAMIE_MIN_STACK_ORDER));
    ramie_stack_age();
    cr_assert(!ramie_stack_trim() && readable(bottom));
    ramie_stack_age();
    cr_assert(!ramie_stack_trim() && !ramie_stack_pooled());
    cr_assert_eq(ramie_syscall(msync, bottom, 1, MS_ASYNC), -ENOMEM);
}

Test(stack, sizes_round_up_to_a_power_of_two)
{
    cr_assert_eq(ramie_stack_order(1), RAMIE_MIN_STACK_ORDER);
    cr_assert_eq(ramie_stack_order(65536), 16);
    cr_assert_eq(ramie_stack_order(65537), 17);
    cr_assert_eq(ramie_stack_order(RAMIE_MAX_STACK_SIZE), RAMIE_MAX_STACK_ORDER);
}
