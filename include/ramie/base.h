/* What every other header needs: the version, linkage, and an errno that follows its fiber. */
#ifndef RAMIE_BASE_H
#define RAMIE_BASE_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RAMIE_VERSION "0.1.0"

#if __has_attribute(noplt)
#define RAMIE_API __attribute__((visibility("default"), noplt))
#else
#define RAMIE_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
#define RAMIE_BEGIN_DECLS extern "C" {
#define RAMIE_END_DECLS }
#else
#define RAMIE_BEGIN_DECLS
#define RAMIE_END_DECLS
#endif

RAMIE_BEGIN_DECLS

/* The version of the library that is loaded; RAMIE_VERSION is that of the headers. */
RAMIE_API const char *ramie_version(void);

/* A wait may move a fiber to another thread, and compilers keep the address of libc's errno
 * across calls. This accessor is not marked const, so they ask again each time. */
RAMIE_API int *ramie_errno_location(void);
#undef errno
#define errno (*ramie_errno_location())

RAMIE_END_DECLS

#endif
