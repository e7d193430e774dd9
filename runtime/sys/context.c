#include "sys/context.h"

__asm__(RAMIE_MACHINE_STACK_ROOT);

__attribute__((used)) thread_local void *ramie_latest_caller;

void *ramie_context_jump_with_exceptions(ramie_context *from, ramie_context *to, void *sp,
                                         void *message)
{
    ramie_thread_settle(ramie_this_thread());
    ramie_exceptions *exceptions = ramie_this_thread()->exceptions;
    ramie_exceptions own = *exceptions;
    if (!own.caught && !own.uncaught)
        return ramie_context_jump(from, to, sp, message);
    *exceptions = (ramie_exceptions){};
    message = ramie_context_jump(from, to, sp, message);
    *ramie_this_thread()->exceptions = own;
    return message;
}
