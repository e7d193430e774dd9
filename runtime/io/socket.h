/* What listening and connecting share. */
#pragma once

#include "io/handle.h"

#include <ramie/socket.h>

/* A new socket of `type` in the family of `address`. */
int ramie_socket_open(ramie_io *socket, const ramie_address *address, int type);

int ramie_socket_set_flag(ramie_io socket, int level, int name, int value);

/* When to try again after a failure whose end the kernel does not announce: 1 ms from now at first,
 * and twice as long each time up to a limit. `*pause` starts at zero. */
ramie_time ramie_next_try(int64_t *pause, ramie_time deadline);
