/* 500 pairs of fibers make round trips with plain read() and write(), under libramie-auto.
 *
 * size: 50,000
 * libraries: ramie-auto
 * metric: cpu ns/trip
 */
#include "blocking.h"
#include "crowd.h"

int main(int argc, char **argv)
{
    return bench_conversations(bench_size(argc, argv), bench_fibers);
}
