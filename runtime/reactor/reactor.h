/* The epoll set that the workers and the reactor thread share. */
#pragma once

#include "sys/base.h"

/* epoll_ctl() on it, with `key` as the event's data. The caller holds the runtime, or is told
 * -EBADF while it is stopped. */
int ramie_reactor_control(int operation, int fd, uint32_t events, uint64_t key);
