/* The fork-join call. parallel.h says where its functions run. */
#ifndef RAMIE_FORK_JOIN_H
#define RAMIE_FORK_JOIN_H

#include <ramie/base.h>

RAMIE_BEGIN_DECLS

/* Calls left(left_arg) and right(right_arg). If a worker is idle, or `left` waits, `right` gets a
 * fiber and runs meanwhile. If not, or if there is no memory for a fiber, it is a plain call after
 * `left`, and nothing is allocated. Both must return: no exception or longjmp() may leave them. */
static inline void ramie_fork_join(void (*left)(void *), void *left_arg, void (*right)(void *),
                                   void *right_arg);

/* The same, slower, for callers that need a symbol. */
RAMIE_API void ramie_fork_join_call(void (*left)(void *), void *left_arg, void (*right)(void *),
                                    void *right_arg);

/* ---- The rest is private. runtime/task/chain.c has the argument. ---- */

typedef struct ramie_fork_link {
    struct ramie_fork_link *outer;
    void (*fn)(void *);
    void *arg;
    void *opaque[4];
} ramie_fork_link;

/* Each thread has one, named ramie_fork_chain_local. */
typedef struct ramie_fork_chain {
    ramie_fork_link *top;           /* NULL while the chain is closed */
    const unsigned char *attention; /* its lowest bit is the watchdog's tick */
    unsigned char wanted;           /* by another worker */
} ramie_fork_chain;

RAMIE_API __attribute__((cold)) void ramie_fork_chain_attend(ramie_fork_link *link);
RAMIE_API __attribute__((cold)) void ramie_fork_chain_settle(ramie_fork_link *link);

/* Assembly, since a compiler would keep the address across a move to another thread. */
static inline ramie_fork_chain *ramie_fork_chain_here(void)
{
    ramie_fork_chain *chain;
#if defined(__x86_64__)
    __asm__ volatile("movq %%fs:0, %0\n\t"
                     "addq ramie_fork_chain_local@gottpoff(%%rip), %0"
                     : "=r"(chain)
                     :
                     : "cc");
#else
    void *offset;
    __asm__ volatile("mrs %0, tpidr_el0\n\t"
                     "adrp %1, :gottprel:ramie_fork_chain_local\n\t"
                     "ldr %1, [%1, #:gottprel_lo12:ramie_fork_chain_local]\n\t"
                     "add %0, %0, %1"
                     : "=r"(chain), "=r"(offset));
#endif
    return chain;
}

__attribute__((always_inline)) static inline void
ramie_fork_join(void (*left)(void *), void *left_arg, void (*right)(void *), void *right_arg)
{
    ramie_fork_chain *chain = ramie_fork_chain_here();
    ramie_fork_link link;
    link.outer = __atomic_load_n(&chain->top, __ATOMIC_RELAXED);
    if (__builtin_expect(!link.outer, 0)) {
        ramie_fork_join_call(left, left_arg, right, right_arg);
        return;
    }
    link.fn = right;
    link.arg = right_arg;
    __atomic_store_n(&chain->top, &link, __ATOMIC_RELEASE);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect((__atomic_load_n(&chain->wanted, __ATOMIC_RELAXED) |
                          __atomic_load_n(chain->attention, __ATOMIC_RELAXED)) &
                             1,
                         0))
        ramie_fork_chain_attend(&link);

    left(left_arg);

    chain = ramie_fork_chain_here();
    if (__builtin_expect(__atomic_load_n(&chain->top, __ATOMIC_RELAXED) == &link, 1)) {
        __atomic_store_n(&chain->top, link.outer, __ATOMIC_RELEASE);
        __atomic_signal_fence(__ATOMIC_SEQ_CST);
        if (__builtin_expect(!__atomic_load_n(&chain->wanted, __ATOMIC_RELAXED), 1)) {
            right(right_arg);
            return;
        }
    }
    ramie_fork_chain_settle(&link);
}

RAMIE_END_DECLS

#endif
