/* Reading memory that another thread may be changing or freeing. The kernel does the copying, so a
 * bad address is an error and not a fault. What is read may be torn: check it afterwards. */
#pragma once

#include "sys/syscall.h"

#include <string.h>
#include <sys/uio.h>

/* Set while all that the thread reads stands still, as in a simulation. That needs no system call,
 * which emulators and some sandboxes lack. */
RAMIE_HIDDEN extern thread_local bool ramie_peeks_directly;

static inline bool ramie_peek_bytes(void *copy, const void *original, size_t size)
{
    if (ramie_peeks_directly)
        return memcpy(copy, original, size);
    struct iovec to = {copy, size}, from = {(void *)original, size};
    return ramie_syscall(process_vm_readv, getpid(), &to, 1, &from, 1, 0) == (long)size;
}

/* The first `size` bytes of a string, and whatever follows a shorter one. */
static inline bool ramie_peek_string(char *copy, const char *original, size_t size)
{
    return ramie_peek_bytes(copy, original, ramie_peeks_directly ? strnlen(original, size) : size);
}

#define ramie_peek(copy, original) ramie_peek_bytes(copy, original, sizeof *(copy))

/* These add as integers, since `original` may be garbage. */
#define ramie_peek_member(copy, original, member)                                                  \
    ramie_peek(copy, (const void *)((uintptr_t)(original) + offsetof(typeof(*(original)), member)))
#define ramie_peek_item(copy, original, index)                                                     \
    ramie_peek(copy, (const void *)((uintptr_t)(original) + (index) * sizeof *(copy)))
