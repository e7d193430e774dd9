/* Waiting on any file descriptor. */
#ifndef RAMIE_DESCRIPTOR_H
#define RAMIE_DESCRIPTOR_H

#include <ramie/select.h>

#include <poll.h>

RAMIE_BEGIN_DECLS

/* Waits until `fd` is ready for one of `poll_events` (POLLIN, POLLOUT, POLLPRI, POLLRDHUP), and
 * returns the ready events as poll() would, POLLERR and POLLHUP included. Returns -EBADF if it is
 * not open. The descriptor's flags are left alone, and several callers may wait on one.
 *
 * The kernel tells nobody of a close(): end the waits on a descriptor before you close it. */
RAMIE_API int ramie_wait_fd(int fd, int poll_events, ramie_time deadline);

/* ramie_wait_fd() as a case of select. */
RAMIE_API ramie_case ramie_case_fd(int fd, int poll_events);

RAMIE_END_DECLS

#endif
