/* Tells AddressSanitizer and ThreadSanitizer of each switch. */
#include "sys/context.h"

#if RAMIE_SANITIZED

#include <pthread.h>
#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>

/* These change fibers between their entry and their exit, and are reached from several threads by
 * one caller: they must be neither instrumented nor inlined. */
#if __has_attribute(disable_sanitizer_instrumentation) && RAMIE_TSAN
#define UNSEEN __attribute__((noinline, disable_sanitizer_instrumentation))
#else
#define UNSEEN __attribute__((noinline, no_sanitize("address", "thread")))
#endif

static thread_local struct ramie_sanitized running;

void ramie_sanitizer_prepare(ramie_context *context, const ramie_stack *stack)
{
    context->sanitized = (struct ramie_sanitized){
        .bottom = stack->bottom, .size = (size_t)((const char *)stack - stack->bottom)};
#if RAMIE_TSAN
    context->sanitized.tsan_fiber = __tsan_create_fiber(0);
#endif
}

static void describe_own_stack(void)
{
    pthread_attr_t attributes;
    void *bottom = NULL;
    if (pthread_getattr_np(pthread_self(), &attributes))
        ramie_panic("cannot find this thread's stack");
    pthread_attr_getstack(&attributes, &bottom, &running.size);
    pthread_attr_destroy(&attributes);
    running.bottom = bottom;
#if RAMIE_TSAN
    running.tsan_fiber = __tsan_get_current_fiber();
#endif
}

UNSEEN void ramie_sanitizer_depart(ramie_context *from, ramie_context *to, void **fake_stack)
{
    if (!running.bottom)
        describe_own_stack();
    struct ramie_sanitized left = running;
    running = to->sanitized;
    if (from)
        from->sanitized = left;
#if RAMIE_ASAN
    if (!from)
        __asan_handle_no_return();
    __sanitizer_start_switch_fiber(fake_stack, running.bottom, running.size);
#else
    (void)fake_stack;
    if (from)
        __tsan_release(&from->sp);
    __tsan_switch_to_fiber(running.tsan_fiber, 0);
    if (!from)
        __tsan_destroy_fiber(left.tsan_fiber);
#endif
}

UNSEEN void ramie_sanitizer_arrive(void *fake_stack)
{
#if RAMIE_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
#else
    (void)fake_stack;
#endif
}

#endif
