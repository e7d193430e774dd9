/* A pipeline of three stages whose workers come and go. Each worker does a few jobs and then walks
 * off in the middle of one, as if it had crashed. Its lease runs out, another worker gets the job,
 * and every item comes through exactly once.
 *
 *     build/examples/pipeline
 */
#include <ramie.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    ITEMS = 1000,
    STAGES = 3,
    WORKERS_A_STAGE = 2,
    JOBS_A_SHIFT = 40
};

#define LEASE (20 * RAMIE_MILLISECOND)

static const char *const inputs[STAGES + 1] = {"double", "increment", "square", "done"};
static ramie_space *space;
static _Atomic int retried;

static void check(int error)
{
    if (error) {
        fprintf(stderr, "pipeline: %s\n", strerror(-error));
        exit(EXIT_FAILURE);
    }
}

static int64_t apply(intptr_t stage, int64_t number)
{
    return stage == 0 ? 2 * number : stage == 1 ? number + 1 : number * number;
}

/* Returns true if it left because the space is closed. */
static void *work_a_shift(void *argument)
{
    intptr_t stage = (intptr_t)argument;
    for (int jobs = 0;; jobs++) {
        int64_t number;
        ramie_lease lease;
        int error = ramie_space_lease(space, RAMIE_TUPLE(inputs[stage], &number), LEASE, &lease,
                                      RAMIE_FOREVER);
        if (error == -EPIPE)
            return (void *)true;
        check(error);
        retried += lease.attempt > 1;
        if (jobs == JOBS_A_SHIFT)
            return NULL;
        /* The job goes and its result comes together. If this is late, another worker has it. */
        error = ramie_space_acknowledge_with(space, lease.id,
                                             RAMIE_TUPLE(inputs[stage + 1], apply(stage, number)));
        check(error == -ESTALE ? 0 : error);
    }
}

static int hire_workers(void *stage)
{
    for (void *closed = NULL; !closed;) {
        ramie_fiber *worker;
        check(ramie_spawn(&worker, work_a_shift, stage));
        check(ramie_join(worker, &closed, RAMIE_FOREVER));
    }
    return 0;
}

static int feed(void *)
{
    for (int64_t number = 0; number < ITEMS; number++)
        check(ramie_space_write(space, RAMIE_TUPLE(inputs[0], number), RAMIE_FOREVER));
    return 0;
}

int main(void)
{
    /* The feeder waits while 100 items are on their way. */
    check(ramie_space_new_with(&space, &(ramie_space_options){.max_tuples = 100}));
    ramie_scope *scope;
    check(ramie_scope_open(&scope, NULL));
    check(ramie_scope_spawn(scope, feed, NULL));
    for (intptr_t i = 0; i < STAGES * WORKERS_A_STAGE; i++)
        check(ramie_scope_spawn(scope, hire_workers, (void *)(i % STAGES)));

    int64_t sum = 0;
    for (int64_t i = 0, result; i < ITEMS; i++, sum += result)
        check(ramie_space_take(space, RAMIE_TUPLE(inputs[STAGES], &result), RAMIE_FOREVER));
    ramie_space_close(space);
    check(ramie_scope_close(scope));
    ramie_space_free(space);
    printf("%d jobs were left undone and given to another worker\n", (int)retried);
    printf("sum %" PRId64 "\n", sum);
    return EXIT_SUCCESS;
}
