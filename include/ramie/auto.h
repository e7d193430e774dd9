/* In a program that links libramie-auto, libc's blocking calls park the fiber that makes them.
 * docs/auto.md lists the calls. These functions are in libramie, and work with or without it. */
#ifndef RAMIE_AUTO_H
#define RAMIE_AUTO_H

#include <ramie/base.h>

RAMIE_BEGIN_DECLS

/* Whether libc's calls reach libramie-auto. False if the linker dropped it, or if it was loaded
 * after libc, as by dlopen(). */
RAMIE_API bool ramie_auto_active(void);

/* Between these two, the calling fiber's calls to libc block its thread as usual. Ramie's own waits
 * still park. They nest. The first returns 0, or -ENOMEM and then needs no end. */
RAMIE_API int ramie_blocking_begin(void);
RAMIE_API void ramie_blocking_end(void);

RAMIE_END_DECLS

#endif
