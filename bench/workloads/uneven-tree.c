/* A fiber for each node counts the nodes of the trees of kernels/tree.h. The size is their number.
 *
 * size: 20,000
 * metric: time ns/node
 */
#include "../harness/fibers.h"
#include "../kernels/tree.h"

typedef struct branch {
    uint64_t parent;
    int64_t index;
    ramie_fiber *fiber;
} branch;

static void *count(void *argument);

static int64_t count_below(uint64_t node, branch *children, int64_t fan_out)
{
    for (int64_t i = 0; i < fan_out; i++) {
        children[i] = (branch){.parent = node, .index = i};
        children[i].fiber = bench_spawn(count, &children[i]);
    }
    int64_t sum = 0;
    for (int64_t i = 0; i < fan_out; i++)
        sum += bench_join(children[i].fiber);
    return sum;
}

static void *count(void *argument)
{
    const branch *self = argument;
    uint64_t node = tree_child(self->parent, self->index);
    branch children[TREE_FAN_OUT];
    return bench_pointer(1 + (tree_branches(node) ? count_below(node, children, TREE_FAN_OUT) : 0));
}

static void *workload(void *size)
{
    branch *roots = calloc((size_t)bench_integer(size), sizeof *roots);
    BENCH_CHECK(roots != NULL);
    int64_t start = bench_now();
    tree_report(start, bench_integer(size), count_below(0, roots, bench_integer(size)));
    free(roots);
    return NULL;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, workload);
}
