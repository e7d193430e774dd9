/* A tree of fibers, with a fan-out of 10, sums the numbers of its leaves. The size is its depth.
 *
 * size: 6
 * growth: 10
 * metric: time ns/leaf
 * target: 2x tbb
 * scaling: 0.55
 */
#include "../harness/fibers.h"

enum {
    FAN_OUT = 10
};

struct subtree {
    int64_t first;
    int64_t leaves;
};

static void *skynet(void *argument)
{
    const struct subtree *tree = argument;
    if (tree->leaves == 1)
        return bench_pointer(tree->first);
    int64_t each = tree->leaves / FAN_OUT;
    struct subtree subtrees[FAN_OUT];
    ramie_fiber *children[FAN_OUT];
    for (int i = 0; i < FAN_OUT; i++) {
        subtrees[i] = (struct subtree){.first = tree->first + i * each, .leaves = each};
        children[i] = bench_spawn(skynet, &subtrees[i]);
    }
    int64_t sum = 0;
    for (int i = 0; i < FAN_OUT; i++)
        sum += bench_join(children[i]);
    return bench_pointer(sum);
}

static void *workload(void *depth)
{
    struct subtree tree = {.first = 0, .leaves = 1};
    for (int64_t level = 0; level < bench_integer(depth); level++)
        tree.leaves *= FAN_OUT;
    int64_t start = bench_now();
    BENCH_CHECK(bench_integer(skynet(&tree)) == bench_sum_below(tree.leaves));
    bench_report_time("time", start, tree.leaves);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
