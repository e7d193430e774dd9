/* The fixed reply on one connection, where the server sleeps between requests.
 *
 * size: 1
 * workers: 1
 * driver: wrk
 * peers: reply
 * pairs: 3
 * metric: cpu us/request
 * metric: p50 us
 * metric: p90 us
 * metric: p99 us
 * metric: p99.9 us
 */
#include "reply.h"

int main(int argc, char **argv)
{
    return serve_replies(argc, argv, answer_at_once);
}
