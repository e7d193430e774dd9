/* Linda's eval: a fiber whose result is written. */
#include "space/tuple.h"

#include "sched/fiber.h"
#include "sys/pool.h"

typedef struct evaluation {
    ramie_space *space;
    ramie_tuple *(*fn)(void *);
    void *arg;
} evaluation;

static void *evaluate(void *argument)
{
    const evaluation *self = argument;
    ramie_tuple *tuple = self->fn(self->arg);
    if (!tuple)
        return NULL;
    ramie_value attachment = ramie_tuple_attachment(tuple);
    ramie_write_options options = {.attachment = attachment.as.text,
                                   .attachment_size = attachment.size};
    int result =
        ramie_space_write_with(self->space, ramie_tuple_fields(tuple), &options, RAMIE_FOREVER);
    ramie_tuple_free(tuple);
    return (void *)(intptr_t)result;
}

/* Also runs for a fiber that never got a stack. */
static void ended(ramie_fiber *fiber, int)
{
    evaluation *self = fiber->extra->supervisor;
    ramie_space_unreference(self->space);
    ramie_pool_free(self, sizeof *self);
}

int ramie_space_eval(ramie_space *space, ramie_fiber **fiber, ramie_tuple *(*fn)(void *), void *arg)
{
    if (!space || !fn)
        return -EINVAL;
    evaluation *self = ramie_pool_alloc(sizeof *self);
    if (!self)
        return -ENOMEM;
    ramie_fiber *created;
    int error = ramie_fiber_create_supervised(&created, evaluate, self, ended, NULL);
    if (error) {
        ramie_pool_free(self, sizeof *self);
        return error;
    }
    *self = (evaluation){ramie_space_retain(space), fn, arg};
    if (fiber)
        *fiber = created;
    ramie_fiber_launch(created, !fiber);
    return 0;
}
