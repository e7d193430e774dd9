#include "sys/thread.h"

#include "sys/clock.h"

#include <dlfcn.h>

__attribute__((used)) thread_local ramie_thread ramie_thread_local;

void ramie_thread_prepare(ramie_thread *thread)
{
    static ramie_exceptions never_any;
    ramie_exceptions *(*of_cxx)(void);
    *(void **)&of_cxx = dlsym(RTLD_DEFAULT, "__cxa_get_globals");
    thread->exceptions = of_cxx ? of_cxx() : &never_any;
    thread->errno_at = &errno;
    thread->random = ((uintptr_t)thread ^ (uint64_t)ramie_clock()) * 0x9E3779B97F4A7C15U | 1;
}
