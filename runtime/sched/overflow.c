#include "sched/overflow.h"

#include "sched/fiber.h"
#include "sys/memory.h"
#include "sys/signal_chain.h"

#include <pthread.h>
#include <signal.h>

/* Room for the host's handler too. Untouched, it takes no memory. */
enum {
    SIGNAL_STACK_SIZE = 128 << 10
};

static struct sigaction hosts_action;
static pthread_key_t signal_stack_key;
static bool has_key;

static bool report_overflow(const void *address)
{
    const ramie_fiber *self = ramie_this_thread()->fiber;
    if (!self)
        return false;
    bool nested = self->nested && ramie_stack_guards(self->nested->stack, address);
    const ramie_stack *stack = nested ? self->nested->stack : self->stack;
    if (!stack || !ramie_stack_guards(stack, address))
        return false;
    const char *name = ramie_fiber_name(self);
    ramie_warn(
        "stack overflow in %s%s \"%s\" (%p): its stack is %zu KiB; give it a larger stack_size",
        nested ? "a coroutine of " : "", self->fn ? "fiber" : "thread", *name ? name : "unnamed",
        (const void *)self, ((size_t)1 << stack->order) >> 10);
    return true;
}

static void on_fault(int number, siginfo_t *info, void *context)
{
    bool from_kernel = info->si_code > 0;
    bool overflowed = from_kernel && report_overflow(info->si_addr);
    bool handled = ramie_signal_pass_on(&hosts_action, number, info, context);
    if (!overflowed && (handled || (!from_kernel && hosts_action.sa_handler == SIG_IGN)))
        return;
    /* A fault happens again on return, and then kills with its own address in the core. */
    signal(number, SIG_DFL);
    if (!from_kernel)
        raise(number);
}

static void drop_signal_stack(void *memory)
{
    stack_t in_use;
    if (!sigaltstack(NULL, &in_use) && in_use.ss_sp == memory)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL);
    ramie_free(memory, SIGNAL_STACK_SIZE);
}

static void install(void)
{
    has_key = !pthread_key_create(&signal_stack_key, drop_signal_stack);
    sigaction(SIGSEGV, NULL, &hosts_action);
    /* The host's mask and flags still apply to its handler. */
    struct sigaction action = hosts_action;
    action.sa_sigaction = on_fault;
    action.sa_flags |= SA_SIGINFO | SA_ONSTACK;
    sigaction(SIGSEGV, &action, NULL);
}

void ramie_overflow_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static thread_local bool watched;
    if (watched)
        return;
    watched = true;
    pthread_once(&once, install);
    stack_t stack;
    if (!has_key || sigaltstack(NULL, &stack) || !(stack.ss_flags & SS_DISABLE))
        return;
    /* Without it the guard still kills, only with no message. */
    stack = (stack_t){.ss_sp = ramie_alloc(SIGNAL_STACK_SIZE), .ss_size = SIGNAL_STACK_SIZE};
    if (stack.ss_sp) {
        pthread_setspecific(signal_stack_key, stack.ss_sp);
        sigaltstack(&stack, NULL);
    }
}
