/* An uneven tree, after the binomial trees of the Unbalanced Tree Search benchmark. A node's number
 * decides whether it has children, so most subtrees are one leaf and a few are huge. */
#ifndef BENCH_TREE_H
#define BENCH_TREE_H

#include "work.h"

enum {
    TREE_FAN_OUT = 8,
    TREE_WORK = 100 /* steps for each node */
};

static inline uint64_t tree_child(uint64_t node, int64_t index)
{
    return bench_churn(node + (uint64_t)index, TREE_WORK);
}

/* A node has 0.98 children on average. */
static inline bool tree_branches(uint64_t node)
{
    return (node >> 32) % 10000 < 9800 / TREE_FAN_OUT;
}

static inline int64_t tree_count(uint64_t node)
{
    int64_t count = 1;
    for (int i = 0; tree_branches(node) && i < TREE_FAN_OUT; i++)
        count += tree_count(tree_child(node, i));
    return count;
}

/* Reports the time since `start` for a forest of `roots` trees that was found to have `nodes`. */
static inline void tree_report(int64_t start, int64_t roots, int64_t nodes)
{
    bench_report_time("time", start, nodes);
    for (int64_t i = 0; i < roots; i++)
        nodes -= tree_count(tree_child(0, i));
    BENCH_CHECK(nodes == 0);
}

#endif
