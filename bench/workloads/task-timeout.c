/* As timeout, between two stackless tasks.
 *
 * size: 1,000,000
 * peers: timeout
 * metric: time ns/trip
 */
#include "task_rally.h"

static ramie_future *receive(player *self)
{
    ramie_future *ball = ramie_future_case(&self->wait, ramie_case_recv(self->in, &self->ball));
    return ramie_future_timeout(&self->limit, ball, ramie_after(10 * RAMIE_SECOND));
}

int main(int argc, char **argv)
{
    return bench_main(argc, argv, rally);
}
