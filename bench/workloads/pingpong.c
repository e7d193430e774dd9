/* A number goes back and forth over two channels of capacity 1.
 *
 * size: 1,000,000
 * metric: time ns/trip
 * target: 3x tokio
 * scaling: 1.2
 */
#include "rally.h"

static ramie_time receive_deadline(void)
{
    return RAMIE_FOREVER;
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, rally);
}
