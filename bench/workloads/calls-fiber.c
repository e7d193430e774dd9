/* A fiber makes each call of calls.h.
 *
 * size: 200,000
 * metric: join,named,cancel,scope,coroutine,local,once,permit,channel,batch,race,reduce ns/call
 * metric: lifetime,large-tuple,many-tuples,read,read-all,eval ns/call
 * metric: offload,file-open,file-read,file-write,sendfile,lines,connect,process ns/call
 */
#include "calls.h"

int main(int argc, char **argv)
{
    return bench_main(argc, argv, run_calls);
}
