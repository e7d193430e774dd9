/* Coroutines. The scheduler knows nothing of them: a fiber that waits inside one is suspended on
 * the coroutine's stack, and `nested` in its record says which coroutine a yield leaves.
 *
 * Invariant: `own.sp` is set exactly while the coroutine can be resumed, and `remains` once it has
 * ended; each is stored after its stack has been left. The side that departs does all the work of
 * a switch, so that the switch can be its tail call. */
#include "sched/overflow.h"
#include "sched/stock.h"
#include "sys/pool.h"

#include <ramie/coro.h>

#include <unwind.h>

/* A program that has anything to run while it unwinds has linked the unwinder. */
#pragma weak _Unwind_ForcedUnwind

__asm__(RAMIE_MACHINE_TRANSFER(ramie_machine_transfer));
__asm__(RAMIE_MACHINE_TRANSFER(ramie_machine_transfer_int));

struct ramie_coro {
    struct ramie_nested nested;
    ramie_context own, resumer;
    struct ramie_nested *outer; /* the resumer's `nested` */
    bool attentive;             /* on being resumed it looks at `doomed` by itself */
    bool doomed;                /* it is being freed */
    void **out;                 /* the resumer's */
    _Atomic(void *) remains;
    void *(*fn)(void *);
    struct _Unwind_Exception unwinding;
};

enum {
    RETURNED = 0,
    YIELDED = 1
};

static ramie_coro *coro_of(struct ramie_nested *nested)
{
    return ramie_container_of(nested, ramie_coro, nested);
}

RAMIE_INLINE bool has_exceptions(const ramie_thread *thread)
{
    return (uintptr_t)thread->exceptions->caught | thread->exceptions->uncaught;
}

/* The switch that is no tail call: it tells the sanitizers, and keeps C++ exceptions to each side.
 */
static __attribute__((noinline)) void *transfer_carefully(ramie_context *from, ramie_context *to,
                                                          void *sp, void *message)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_thread_settle(thread);
    ramie_exceptions own = *thread->exceptions;
    bool carries = has_exceptions(thread);
    if (carries)
        *thread->exceptions = (ramie_exceptions){};
    void *fake_stack = NULL;
    ramie_sanitizer_depart(from, to, &fake_stack);
    message = ramie_machine_transfer(&from->sp, sp, message);
    ramie_sanitizer_arrive(fake_stack);
    if (carries)
        *ramie_this_thread()->exceptions = own;
    return message;
}

/* Does the resumer's part of a yield or return, and returns its stack pointer. */
RAMIE_INLINE void *hand_back(ramie_fiber *self, ramie_coro *coro, void *out)
{
    self->nested = coro->outer;
    if (coro->out)
        *coro->out = out;
    return ramie_load(&coro->resumer.sp, relaxed);
}

[[noreturn]] static void finish(void *result)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_coro *coro = coro_of(thread->fiber->nested);
    /* C++ counts a rethrown unwinding as uncaught for ever. */
    if (has_exceptions(thread))
        *thread->exceptions = (ramie_exceptions){};
    void *sp = hand_back(thread->fiber, coro, result);
    ramie_sanitizer_depart(NULL, &coro->resumer, NULL);
    ramie_machine_transfer(&coro->remains, sp, (void *)RETURNED);
    unreachable();
}

static void begin(void *in)
{
    ramie_context_enter();
    ramie_coro *coro = ramie_coro_current();
    coro->attentive = false;
    finish(coro->doomed ? NULL : coro->fn(in));
}

static _Unwind_Reason_Code finish_at_root(int, _Unwind_Action actions, _Unwind_Exception_Class,
                                          struct _Unwind_Exception *, struct _Unwind_Context *,
                                          void *)
{
    if (actions & _UA_END_OF_STACK)
        finish(NULL);
    return _URC_NO_REASON;
}

static void refuse_catch(_Unwind_Reason_Code, struct _Unwind_Exception *)
{
    ramie_panic("ramie_coro_free: a catch (...) in the coroutine did not rethrow");
}

[[noreturn]] static void unwind(void *doomed)
{
    ramie_coro *coro = doomed;
    coro->unwinding = (struct _Unwind_Exception){.exception_cleanup = refuse_catch};
    if (_Unwind_ForcedUnwind)
        _Unwind_ForcedUnwind(&coro->unwinding, finish_at_root, NULL);
    finish(NULL);
}

int ramie_coro_new_sized(ramie_coro **coro, void *(*fn)(void *), size_t stack_size)
{
    if (!fn || stack_size > RAMIE_MAX_STACK_SIZE)
        return -EINVAL;
    ramie_coro *made = ramie_pool_alloc_lines(sizeof *made);
    if (!made)
        return -ENOMEM;
    uint8_t order = stack_size ? ramie_stack_order(stack_size) : RAMIE_DEFAULT_STACK_ORDER;
    ramie_stack *stack = ramie_stock_take(ramie_this_thread()->worker, order);
    if (!stack) {
        ramie_pool_free_lines(made, sizeof *made);
        return -ENOMEM;
    }
    *made = (ramie_coro){.nested.stack = stack, .fn = fn, .attentive = true};
    void *sp = ramie_machine_prepare_transfer(ramie_context_prepare(&made->own, stack, begin));
    ramie_store(&made->own.sp, sp, relaxed);
    *coro = made;
    return 0;
}

int ramie_coro_new(ramie_coro **coro, void *(*fn)(void *))
{
    return ramie_coro_new_sized(coro, fn, 0);
}

/* Returns where to resume it, or NULL if it is running or has ended. */
RAMIE_INLINE void *take(ramie_coro *coro)
{
    /* Acquire: pairs with the store in ramie_machine_transfer(), which publishes the stack. */
    return ramie_exchange(&coro->own.sp, NULL, acquire);
}

RAMIE_INLINE void nest(ramie_fiber *self, ramie_coro *coro, void **out)
{
    coro->out = out;
    coro->outer = self->nested;
    self->nested = &coro->nested;
}

static __attribute__((noinline)) int resume_carefully(ramie_coro *coro, void *in, void **out,
                                                      void *sp)
{
    if (!sp)
        return ramie_coro_finished(coro) ? -ESRCH : -EBUSY;
    ramie_fiber *self = ramie_self();
    ramie_overflow_watch();
    ramie_this_thread()->has_resumed = true;
    nest(self, coro, out);
    return (int)(intptr_t)transfer_carefully(&coro->resumer, &coro->own, sp, in);
}

int ramie_coro_resume(ramie_coro *coro, void *in, void **out)
{
    void *sp = take(coro);
    ramie_thread *thread = ramie_this_thread();
    if (RAMIE_SANITIZED ||
        ramie_unlikely(!sp || !thread->fiber || !thread->has_resumed || has_exceptions(thread)))
        return resume_carefully(coro, in, out, sp);
    nest(thread->fiber, coro, out);
    return ramie_machine_transfer_int(&coro->resumer.sp, sp, in);
}

int ramie_coro_yield_checked(void *out, void **in)
{
    ramie_coro *coro = ramie_coro_current();
    if (!coro)
        ramie_panic("ramie_coro_yield: the caller is not in a coroutine");
    if (coro->doomed)
        return -ECANCELED;
    coro->attentive = true;
    void *sp = hand_back(ramie_this_thread()->fiber, coro, out);
    void *message = transfer_carefully(&coro->own, &coro->resumer, sp, (void *)YIELDED);
    coro->attentive = false;
    if (coro->doomed)
        return -ECANCELED;
    if (in)
        *in = message;
    return 0;
}

static __attribute__((noinline)) void *yield_carefully(void *out)
{
    void *in;
    if (ramie_coro_yield_checked(out, &in))
        unwind(ramie_coro_current());
    return in;
}

void *ramie_coro_yield(void *out)
{
    ramie_thread *thread = ramie_this_thread();
    ramie_fiber *self = thread->fiber;
    if (RAMIE_SANITIZED || ramie_unlikely(!self || !self->nested || coro_of(self->nested)->doomed ||
                                          has_exceptions(thread)))
        return yield_carefully(out);
    ramie_coro *coro = coro_of(self->nested);
    return ramie_machine_transfer(&coro->own.sp, hand_back(self, coro, out), (void *)YIELDED);
}

int ramie_coro_free(ramie_coro *coro)
{
    if (!coro)
        return 0;
    void *sp = take(coro);
    if (sp) {
        coro->doomed = true;
        resume_carefully(coro, coro, NULL, coro->attentive ? sp : ramie_machine_divert(sp, unwind));
    } else if (!ramie_coro_finished(coro)) {
        return -EBUSY;
    }
    ramie_stock_return(ramie_this_thread()->worker, coro->nested.stack);
    ramie_pool_free_lines(coro, sizeof *coro);
    return 0;
}

bool ramie_coro_finished(const ramie_coro *coro)
{
    /* Acquire: pairs with the store in ramie_machine_transfer(). */
    return ramie_load(&coro->remains, acquire);
}

ramie_coro *ramie_coro_current(void)
{
    ramie_fiber *self = ramie_this_thread()->fiber;
    return self && self->nested ? coro_of(self->nested) : NULL;
}
