/* As pingpong, between two stackless tasks.
 *
 * size: 1,000,000
 * peers: pingpong
 * metric: time ns/trip
 */
#include "task_rally.h"

static ramie_future *receive(player *self)
{
    return ramie_future_case(&self->wait, ramie_case_recv(self->in, &self->ball));
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, rally);
}
