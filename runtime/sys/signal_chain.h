/* For a handler that Ramie has put in front of the host's. */
#pragma once

#include <signal.h>

/* Calls the host's handler, and returns whether there is one. */
static inline bool ramie_signal_pass_on(const struct sigaction *hosts, int number, siginfo_t *info,
                                        void *context)
{
    if (hosts->sa_handler == SIG_DFL || hosts->sa_handler == SIG_IGN)
        return false;
    if (hosts->sa_flags & SA_SIGINFO)
        hosts->sa_sigaction(number, info, context);
    else
        hosts->sa_handler(number);
    return true;
}
