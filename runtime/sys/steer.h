/* The points at which a test can steer the runtime: every atomic access, spin, allocation and
 * system call. They exist only in a build with RAMIE_STEERED, whose program defines them. */
#pragma once

#ifdef RAMIE_STEERED

/* Comes before an atomic access, and returns `address`. */
void *ramie_steer_atomic(const volatile void *address, bool writes);
/* The caller cannot go on until another thread has moved. */
void ramie_steer_spin(void);
/* Whether this allocation is to fail. */
bool ramie_steer_allocation(void);
/* Stands in for syscall(). */
long ramie_steer_syscall(long number, ...);

#define RAMIE_STEER(pointer, writes) ((typeof(&*(pointer)))ramie_steer_atomic(pointer, writes))

#else

#define RAMIE_STEER(pointer, writes) (pointer)
#define ramie_steer_spin() ((void)0)
#define ramie_steer_allocation() false
#define ramie_steer_syscall syscall

#endif
