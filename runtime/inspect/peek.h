/* Reading memory that another thread may be changing or freeing. The kernel does the copying, so a
 * bad address is an error and not a fault. What is read may be torn: check it afterwards. */
#pragma once

#include "sys/syscall.h"

#include <sys/uio.h>

static inline bool ramie_peek_bytes(void *copy, const void *original, size_t size)
{
    struct iovec to = {copy, size}, from = {(void *)original, size};
    return ramie_syscall(process_vm_readv, getpid(), &to, 1, &from, 1, 0) == (long)size;
}

#define ramie_peek(copy, original) ramie_peek_bytes(copy, original, sizeof *(copy))

/* These add as integers, since `original` may be garbage. */
#define ramie_peek_member(copy, original, member)                                                  \
    ramie_peek(copy,                                                                               \
               (const void *)((uintptr_t)(original) + offsetof(__typeof__(*(original)), member)))
#define ramie_peek_item(copy, original, index)                                                     \
    ramie_peek(copy, (const void *)((uintptr_t)(original) + (index) * sizeof *(copy)))
