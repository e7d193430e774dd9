/* Ping-pong in which each receive has a deadline, 10 s away, that never comes.
 *
 * size: 1,000,000
 * metric: time ns/trip
 * target: 2.5x tokio
 * scaling: 1.2
 */
#include "rally.h"

static ramie_time receive_deadline(void)
{
    return ramie_after(INT64_C(10000000000));
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, rally);
}
