/* Compiler hints, and the way to die. */
#pragma once

#include <ramie/base.h>

#if defined(__clang__) ? __clang_major__ < 22 : __GNUC__ < 16
#error "Ramie is built with GCC 16 or clang 22, or later. Set CC and CXX."
#endif

#define RAMIE_INLINE static inline __attribute__((always_inline))
#define RAMIE_COLD __attribute__((cold, noinline))
#define ramie_likely(condition) __builtin_expect(!!(condition), 1)
#define ramie_unlikely(condition) __builtin_expect(!!(condition), 0)
#define ramie_assume(condition) ((condition) ? (void)0 : unreachable())

/* Marks an internal symbol that a companion library uses. List it in runtime/exports.map too. */
#define RAMIE_SHARED __attribute__((visibility("default")))
/* Marks the declaration of an internal variable, so that it is reached without the GOT. */
#define RAMIE_HIDDEN __attribute__((visibility("hidden")))

#define RAMIE_CACHE_LINE 64
#define RAMIE_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define ramie_container_of(pointer, type, member)                                                  \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

#define RAMIE_ASAN __has_feature(address_sanitizer)
#define RAMIE_TSAN __has_feature(thread_sanitizer)

/* Write "ramie: " and the message as one line to standard error; the second then aborts. */
RAMIE_COLD void ramie_warn(const char *format, ...) __attribute__((format(printf, 1, 2)));
[[noreturn]] RAMIE_SHARED RAMIE_COLD void ramie_panic(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

/* For the runtime's own invariants, and absent from a release build. Misuse by the caller gets an
 * error or ramie_panic(). */
#ifdef NDEBUG
#define ramie_assert(condition) ((void)sizeof(condition))
#else
#define ramie_assert(condition)                                                                    \
    ((condition) ? (void)0 : ramie_panic("%s:%d: broken: %s", __FILE__, __LINE__, #condition))
#endif
