/* Tells LeakSanitizer and Valgrind where the stacks are. sanitizer.c tells of the switches. */
#pragma once

#include "sys/stack.h"

#if RAMIE_ASAN
#include <sanitizer/lsan_interface.h>
#else
#define __lsan_register_root_region(start, size) ((void)0)
#define __lsan_unregister_root_region(start, size) ((void)0)
#endif

/* Its requests are a few instructions that do nothing elsewhere. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(start, end) ((void)(end), 0U)
#define VALGRIND_STACK_DEREGISTER(id) ((void)(id))
#endif

static inline bool ramie_under_valgrind(void)
{
    return RUNNING_ON_VALGRIND;
}

/* `size` leaves out the guard, on which LeakSanitizer would crash. */
static inline void ramie_checkers_note_stack(ramie_stack *stack, size_t size)
{
    __lsan_register_root_region(stack->bottom, size);
    stack->valgrind_id = VALGRIND_STACK_REGISTER(stack->bottom, stack->bottom + size - 1);
}

static inline void ramie_checkers_forget_stack(const ramie_stack *stack, size_t size)
{
    (void)size;
    __lsan_unregister_root_region(stack->bottom, size);
    VALGRIND_STACK_DEREGISTER(stack->valgrind_id);
}
