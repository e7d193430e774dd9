/* A fixed reply with no parsing, to wrk on 100 connections. A bare epoll loop is the floor.
 *
 * size: 100
 * workers: 1
 * driver: wrk
 * metric: cpu us/request
 * target: 0.97x epoll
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
