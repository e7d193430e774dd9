/* Coroutines on a plain thread. This file is compiled with -fexceptions. */
#include <ramie.h>

#include <criterion/criterion.h>

#include <string.h>

static ramie_coro *make(void *(*fn)(void *))
{
    ramie_coro *coro;
    cr_assert_eq(ramie_coro_new(&coro, fn), 0);
    return coro;
}

static intptr_t next(ramie_coro *coro)
{
    void *out;
    cr_assert_eq(ramie_coro_resume(coro, NULL, &out), 1);
    return (intptr_t)out;
}

static bool started;

static void *multiply(void *first)
{
    started = true;
    void *second = ramie_coro_yield("hello");
    return (void *)((intptr_t)first * (intptr_t)second);
}

Test(coro, values_pass_both_ways)
{
    ramie_coro *coro = make(multiply);
    cr_assert_not(started);
    void *out;
    cr_assert_eq(ramie_coro_resume(coro, (void *)6, &out), 1);
    cr_assert_str_eq(out, "hello");
    cr_assert_not(ramie_coro_finished(coro));
    cr_assert_eq(ramie_coro_resume(coro, (void *)7, &out), 0);
    cr_assert_eq((intptr_t)out, 42);
    cr_assert(ramie_coro_finished(coro));
    cr_assert_eq(ramie_coro_resume(coro, NULL, &out), -ESRCH);
    cr_assert_eq((intptr_t)out, 42);
    cr_assert_eq(ramie_coro_free(coro), 0);
}

Test(coro, starts_no_runtime)
{
    ramie_coro *coro = make(multiply);
    next(coro);
    ramie_coro_free(coro);
    cr_assert_eq(ramie_start(NULL), 0);
    cr_assert_eq(ramie_stop(RAMIE_FOREVER), 0);
}

Test(coro, one_that_is_freed_unstarted_never_runs)
{
    cr_assert_eq(ramie_coro_free(make(multiply)), 0);
    cr_assert_not(started);
    cr_assert_eq(ramie_coro_free(NULL), 0);
}

Test(coro, refuses_bad_arguments)
{
    ramie_coro *coro;
    cr_assert_eq(ramie_coro_new(&coro, NULL), -EINVAL);
    cr_assert_eq(ramie_coro_new_sized(&coro, multiply, SIZE_MAX), -EINVAL);
}

static void *touch_outer(void *outer)
{
    cr_assert_neq(ramie_coro_current(), outer);
    cr_assert_eq(ramie_coro_resume(outer, NULL, NULL), -EBUSY);
    cr_assert_eq(ramie_coro_free(outer), -EBUSY);
    return NULL;
}

static void *touch_self(void *self)
{
    cr_assert_eq(ramie_coro_resume(self, NULL, NULL), -EBUSY);
    ramie_coro *inner = make(touch_outer);
    cr_assert_eq(ramie_coro_resume(inner, self, NULL), 0);
    cr_assert_eq(ramie_coro_current(), self);
    ramie_coro_free(inner);
    return NULL;
}

Test(coro, a_running_one_cannot_be_resumed_or_freed)
{
    ramie_coro *coro = make(touch_self);
    cr_assert_eq(ramie_coro_resume(coro, coro, NULL), 0);
    cr_assert_null(ramie_coro_current());
    ramie_coro_free(coro);
}

static int levels_freed;

static void free_level(ramie_coro **coro)
{
    levels_freed += ramie_coro_free(*coro) == 0;
}

/* Yields depth, depth + 1 and so on, through a chain of that many coroutines. */
static void *count_from(void *depth)
{
    if (!depth)
        for (intptr_t i = 0;; i++)
            ramie_coro_yield((void *)i);
    __attribute__((cleanup(free_level))) ramie_coro *inner = make(count_from);
    for (void *out; ramie_coro_resume(inner, (void *)((intptr_t)depth - 1), &out) == 1;)
        ramie_coro_yield((void *)((intptr_t)out + 1));
    return NULL;
}

Test(coro, nested_ones_yield_and_unwind_level_by_level)
{
    ramie_coro *coro = make(count_from);
    cr_assert_eq(ramie_coro_resume(coro, (void *)50, NULL), 1);
    cr_assert_eq(next(coro), 51);
    cr_assert_eq(next(coro), 52);
    cr_assert_eq(ramie_coro_free(coro), 0);
    cr_assert_eq(levels_freed, 50);
}

static int refusals;

static void *clean_up_by_hand(void *unused)
{
    void *in = unused;
    while (ramie_coro_yield_checked(in, &in) == 0)
        ;
    refusals = 1 + (ramie_coro_yield_checked(NULL, NULL) == -ECANCELED);
    ramie_coro_yield(NULL);
    refusals = 0;
    return NULL;
}

Test(coro, a_checked_yield_learns_of_the_free)
{
    ramie_coro *coro = make(clean_up_by_hand);
    for (intptr_t i = 0; i < 3; i++) {
        void *out;
        cr_assert_eq(ramie_coro_resume(coro, (void *)i, &out), 1);
        cr_assert_eq((intptr_t)out, i);
    }
    cr_assert_eq(ramie_coro_free(coro), 0);
    cr_assert_eq(refusals, 2);
}

static void *use_megabytes(void *unused)
{
    char large[4 << 20];
    memset(large, 1, sizeof large);
    ramie_coro_yield(large);
    return unused;
}

Test(coro, gets_the_stack_that_it_asks_for)
{
    ramie_coro *coro;
    cr_assert_eq(ramie_coro_new_sized(&coro, use_megabytes, 5 << 20), 0);
    cr_assert_eq(((char *)next(coro))[0], 1);
    ramie_coro_free(coro);
}
