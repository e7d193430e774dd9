/* Ramie: fibers for C on Linux.
 *
 * Unless a comment says otherwise, any fiber or plain thread may make any call, a result is 0 or
 * a count or else a negative errno value, and a wait that returns -ETIMEDOUT or -ECANCELED took
 * and sent nothing. On a fiber a wait parks the fiber; on a plain thread it blocks the thread. */
#ifndef RAMIE_H
#define RAMIE_H

#include <ramie/auto.h>
#include <ramie/base.h>
#include <ramie/channel.h>
#include <ramie/coro.h>
#include <ramie/descriptor.h>
#include <ramie/fiber.h>
#include <ramie/file.h>
#include <ramie/fork_join.h>
#include <ramie/future.h>
#include <ramie/inspect.h>
#include <ramie/io.h>
#include <ramie/local.h>
#include <ramie/lock.h>
#include <ramie/offload.h>
#include <ramie/parallel.h>
#include <ramie/process.h>
#include <ramie/remote.h>
#include <ramie/runtime.h>
#include <ramie/scheduler.h>
#include <ramie/scope.h>
#include <ramie/select.h>
#include <ramie/server.h>
#include <ramie/signal.h>
#include <ramie/simulation.h>
#include <ramie/socket.h>
#include <ramie/space.h>
#include <ramie/stream.h>
#include <ramie/sync.h>
#include <ramie/task.h>
#include <ramie/time.h>

#endif
