/* The behaviour that every kind of space must show. To run it against one, link the objects in
 * $space_conformance, and Criterion, with definitions of these two. */
#pragma once

#include <ramie.h>

#include <criterion/criterion.h>

/* Returns a new, empty space, which the test frees. `options` is NULL for one without a cap; if no
 * cap can be set, it returns NULL for any other. Each test is a process of its own. */
ramie_space *conformance_space(const ramie_space_options *options);

/* Whether it has predicates, pointers and cases, and whether closing it leaves its tuples within
 * reach. */
extern const bool conformance_is_local;

/* ---- For the tests ---- */

extern ramie_space *space;

void conformance_open(void);
void conformance_close(void);

/* A bound on waits that are sure to end. */
#define SOON ramie_after(60 * RAMIE_SECOND)
#define BRIEF (5 * RAMIE_MILLISECOND)
#define LONG (600 * RAMIE_SECOND)

#define EXPECT(call, expected)                                                                     \
    conformance_expect((int64_t)(call), (int64_t)(expected), #call, __FILE__, __LINE__)
#define OK(call) EXPECT(call, 0)
#define PUT(...) OK(ramie_space_write(space, RAMIE_TUPLE(__VA_ARGS__), SOON))
#define TAKE(...) ramie_space_take(space, RAMIE_TUPLE(__VA_ARGS__), RAMIE_NOWAIT)
#define READ(...) ramie_space_read(space, RAMIE_TUPLE(__VA_ARGS__), RAMIE_NOWAIT)
#define COUNT(...) ramie_space_count(space, RAMIE_TUPLE(__VA_ARGS__))

void conformance_expect(int64_t actual, int64_t expected, const char *call, const char *file,
                        int line);

/* Takes (`head`, n) without waiting, and returns n or the error. */
int64_t take_number(const char *head);

/* The sum of the statistics' rows for `head`, which may be RAMIE_ANY for all. */
ramie_head_stats stats_of(ramie_value head);

/* Runs fn(arg) on a fiber, and returns once the space has one more waiter. */
ramie_fiber *spawn_waiter(void *(*fn)(void *), void *arg);
int64_t join_number(ramie_fiber *fiber);

/* For those fibers: wait for (`head`, n), and return n or the error. */
void *take_numbered(void *head);
void *read_numbered(void *head);
