/* Takes jemalloc's place in a steered program, so as to know what is allocated. Nothing is reused.
 */
#pragma once

#include <stddef.h>

/* Whether `address` lies in a block that has been freed. */
bool heap_was_freed(const volatile void *address);

/* The bytes allocated and not freed. */
size_t heap_in_use(void);
