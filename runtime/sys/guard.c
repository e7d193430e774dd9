/* A guard region (Linux 6.13) lives in the page tables. mprotect splits the mapping instead, which
 * stops at about 32,000 stacks under the default vm.max_map_count. */
#include "sys/guard.h"

#include "sys/atomic.h"
#include "sys/checkers.h"
#include "sys/syscall.h"

#include <fcntl.h>
#include <sys/mman.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

typedef enum method {
    UNTRIED,
    ADVICE,
    MPROTECT
} method;

/* Relaxed: every thread that probes finds the same. */
static _Atomic(method) chosen;

/* qemu-user accepts the advice and does nothing. A path that is unguarded zeroes gives ENOENT. */
static bool faults(const void *start)
{
    return ramie_syscall(faccessat, AT_FDCWD, start, F_OK) == -EFAULT;
}

int ramie_guard_install(void *start, size_t size)
{
    method known = ramie_load(&chosen, relaxed);
    /* Valgrind would walk into a guard that /proc/self/maps does not show. */
    if (known == UNTRIED && ramie_under_valgrind())
        ramie_store(&chosen, known = MPROTECT, relaxed);
    if (known != MPROTECT) {
        int error = (int)ramie_syscall(madvise, start, size, MADV_GUARD_INSTALL);
        if (error == -ENOMEM || (!error && known == ADVICE))
            return error;
        /* The advice is also refused in locked memory, which the host may ask for at any time. */
        known = !error && faults(start) ? ADVICE : MPROTECT;
        ramie_store(&chosen, known, relaxed);
    }
    return known == ADVICE ? 0 : (int)ramie_syscall(mprotect, start, size, PROT_NONE);
}

bool ramie_guards_use_mprotect(void)
{
    return ramie_load(&chosen, relaxed) == MPROTECT;
}

void ramie_guards_force_mprotect(void)
{
    ramie_store(&chosen, MPROTECT, relaxed);
}
