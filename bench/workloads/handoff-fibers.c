/* Two fibers take turns, through each thing that one can wait for. `large`
 * is a channel of 4 KiB items.
 *
 * size: 200,000
 * metric: channel,large,semaphore,event,group,cond,park,promise ns/turn
 * metric: tuple,notice,pipe,socket,datagram,descriptor,signal ns/turn
 */
#include "handoff.h"

int main(int argc, char **argv)
{
    return run_handoffs(argc, argv, FIBER, FIBER);
}
