/* Suspended computations, and the switch between them, as libc, C++ and the sanitizers need it.
 *
 * Invariant: a context's `sp` is NULL except while it is suspended and nobody stands on its stack.
 * A fiber can therefore be queued before it has finished switching out. */
#pragma once

#include "sys/atomic.h"
#include "sys/stack.h"
#include "sys/thread.h"

#define RAMIE_SANITIZED (RAMIE_ASAN || RAMIE_TSAN)

typedef struct ramie_context {
    _Atomic(void *) sp;
#if RAMIE_SANITIZED
    struct ramie_sanitized {
        const void *bottom;
        size_t size;
        void *tsan_fiber;
    } sanitized;
#endif
} ramie_context;

#if RAMIE_SANITIZED
void ramie_sanitizer_prepare(ramie_context *context, const ramie_stack *stack);
/* `from` is NULL for a context that will never go on. */
void ramie_sanitizer_depart(ramie_context *from, ramie_context *to, void **fake_stack);
void ramie_sanitizer_arrive(void *fake_stack);
#else
#define ramie_sanitizer_prepare(context, stack) ((void)(context))
#define ramie_sanitizer_depart(from, to, fake_stack) ((void)(to), (void)(fake_stack))
#define ramie_sanitizer_arrive(fake_stack) ((void)(fake_stack))
#endif

/* Returns the stack pointer at which a switch to `context` calls entry(message). `entry` begins
 * with ramie_context_enter() and ends with ramie_context_leave(). */
RAMIE_INLINE void *ramie_context_prepare(ramie_context *context, ramie_stack *stack,
                                         void (*entry)(void *))
{
    ramie_sanitizer_prepare(context, stack);
    return ramie_machine_prepare(stack, entry);
}

/* Returns the stack pointer at which to resume `context`, which the caller now must do, or NULL if
 * it has not started or has not finished switching out. */
RAMIE_INLINE void *ramie_context_take(ramie_context *context)
{
    /* Acquire: pairs with the store in ramie_machine_switch(), which publishes the stack. */
    void *sp = ramie_load(&context->sp, acquire);
    if (ramie_likely(sp))
        ramie_store(&context->sp, NULL, relaxed);
    return sp;
}

RAMIE_INLINE void *ramie_context_jump(ramie_context *from, ramie_context *to, void *sp,
                                      void *message)
{
    void *fake_stack = NULL;
    ramie_sanitizer_depart(from, to, &fake_stack);
    message = ramie_machine_switch(&from->sp, sp, message);
    ramie_sanitizer_arrive(fake_stack);
    return message;
}

/* The switch for a caller that is throwing or handling a C++ exception. */
RAMIE_COLD void *ramie_context_jump_with_exceptions(ramie_context *from, ramie_context *to,
                                                    void *sp, void *message);

/* Suspends the caller in `from` and resumes `to` at `sp`, with `thread` as the message. Returns the
 * thread on which the caller goes on. Every context finds its thread free of C++ exceptions. */
RAMIE_INLINE ramie_thread *ramie_context_switch(ramie_thread *thread, ramie_context *from,
                                                ramie_context *to, void *sp)
{
    int saved_errno = *thread->errno_at;
    if (ramie_unlikely((uintptr_t)thread->exceptions->caught | thread->exceptions->uncaught))
        thread = ramie_context_jump_with_exceptions(from, to, sp, thread);
    else
        thread = ramie_context_jump(from, to, sp, thread);
    *thread->errno_at = saved_errno;
    return thread;
}

RAMIE_INLINE void ramie_context_enter(void)
{
    ramie_sanitizer_arrive(NULL);
}

/* Abandons the caller's stack. */
[[noreturn]] RAMIE_INLINE void ramie_context_leave(ramie_context *to, void *sp, void *message)
{
    ramie_sanitizer_depart(NULL, to, NULL);
    ramie_machine_leave(sp, message);
}
