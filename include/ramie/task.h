/* Tasks: futures that the workers poll, from the same queues as fibers. A task has no stack. */
#ifndef RAMIE_TASK_H
#define RAMIE_TASK_H

#include <ramie/future.h>

RAMIE_BEGIN_DECLS

typedef struct ramie_task ramie_task;

#define RAMIE_MAX_TASK_SIZE ((size_t)1 << 30)

/* Queues `future`, which must last until the task ends. Join or detach `*task` exactly once; with
 * `task` NULL it is detached from the start. Returns -EINVAL, -ENOMEM or an error of ramie_start(),
 * and has then not touched the future. */
RAMIE_API int ramie_task_spawn(ramie_task **task, ramie_future *future);

/* The same for a copy of the struct of `size` bytes that begins with `future`, which has not been
 * polled. The task owns the copy, which is aligned as malloc() aligns; forget the original. */
RAMIE_API int ramie_task_spawn_copy(ramie_task **task, const ramie_future *future, size_t size);

/* Waits for the task's end, stores its future's result if `result` is not NULL, frees the handle
 * and returns 0. The handle stays valid after -ETIMEDOUT, -ECANCELED and -EINVAL (someone else is
 * joining it). */
RAMIE_API int ramie_task_join(ramie_task *task, int *result, ramie_time deadline);
RAMIE_API ramie_case ramie_case_task(ramie_task *task, int *result);

/* Gives up the handle; the task runs on. */
RAMIE_API void ramie_task_detach(ramie_task *task);

/* Has a worker drop the future in place of its next poll. The task's result is what that gives. */
RAMIE_API void ramie_task_cancel(ramie_task *task);

RAMIE_END_DECLS

#endif
