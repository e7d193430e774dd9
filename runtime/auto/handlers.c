/* A signal handler may call read(), sleep() or waitpid(), and may have interrupted the scheduler in
 * the middle of a switch. So each handler runs inside a wrapper that makes its calls pass through.
 * The program never sees the wrapper: a query gets its own handler back. */
#include "auto/interpose.h"

#include <signal.h>

typedef void (*informed_handler)(int, siginfo_t *, void *);

thread_local ramie_fiber *ramie_auto_interrupted;

/* Relaxed: the system call that installs a wrapper comes after the store. */
static _Atomic(sighandler_t) plain[NSIG];
static _Atomic(informed_handler) informed[NSIG];

static void run_plain(int number)
{
    ramie_fiber *outer = ramie_auto_interrupted;
    ramie_auto_interrupted = ramie_this_thread()->fiber;
    ramie_load(&plain[number], relaxed)(number);
    ramie_auto_interrupted = outer;
}

static void run_informed(int number, siginfo_t *info, void *context)
{
    ramie_fiber *outer = ramie_auto_interrupted;
    ramie_auto_interrupted = ramie_this_thread()->fiber;
    ramie_load(&informed[number], relaxed)(number, info, context);
    ramie_auto_interrupted = outer;
}

/* What the wrappers of one signal stood for before a call. */
typedef struct wrapped {
    sighandler_t plain;
    informed_handler informed;
} wrapped;

/* A call that is not interposed, such as sigset(), may have shown the program a wrapper. */
static wrapped wrap(int number, struct sigaction *action)
{
    wrapped before = {ramie_load(&plain[number], relaxed), ramie_load(&informed[number], relaxed)};
    sighandler_t handler = action->sa_handler;
    if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_ERR || handler == run_plain ||
        action->sa_sigaction == run_informed)
        return before;
    if (action->sa_flags & SA_SIGINFO) {
        ramie_store(&informed[number], action->sa_sigaction, relaxed);
        action->sa_sigaction = run_informed;
    } else {
        ramie_store(&plain[number], handler, relaxed);
        action->sa_handler = run_plain;
    }
    return before;
}

static void unwrap(struct sigaction *action, wrapped before)
{
    if (action->sa_handler == run_plain)
        action->sa_handler = before.plain;
    else if (action->sa_sigaction == run_informed)
        action->sa_sigaction = before.informed;
}

RAMIE_INTERPOSED int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    if (sig <= 0 || sig >= NSIG)
        return RAMIE_NEXT(sigaction)(sig, act, oact);
    struct sigaction action = act ? *act : (struct sigaction){};
    wrapped before = wrap(sig, &action);
    int failed = RAMIE_NEXT(sigaction)(sig, act ? &action : NULL, oact);
    if (!failed && oact)
        unwrap(oact, before);
    return failed;
}

static sighandler_t install(sighandler_t (*next)(int, sighandler_t), int number,
                            sighandler_t handler)
{
    if (number <= 0 || number >= NSIG)
        return next(number, handler);
    struct sigaction action = {.sa_handler = handler};
    wrapped before = wrap(number, &action);
    action.sa_handler = next(number, action.sa_handler);
    unwrap(&action, before);
    return action.sa_handler;
}

RAMIE_INTERPOSED sighandler_t signal(int sig, sighandler_t handler)
{
    return install(RAMIE_NEXT(signal), sig, handler);
}

/* What signal() is in a program compiled as strict ISO C. */
RAMIE_INTERPOSED sighandler_t __sysv_signal(int sig, sighandler_t handler)
{
    return install(RAMIE_NEXT(__sysv_signal), sig, handler);
}
