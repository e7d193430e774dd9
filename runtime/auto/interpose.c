#include "auto/interpose.h"

#include <dlfcn.h>
#include <string.h>

/* The linker defines these around the section. */
RAMIE_HIDDEN extern ramie_auto_hidden __start_ramie_hidden[], __stop_ramie_hidden[];

static void *look_up(ramie_auto_hidden *hidden)
{
    void *function = dlsym(RTLD_NEXT, hidden->name);
    ramie_store(&hidden->function, function, relaxed);
    return function;
}

void *ramie_auto_find(ramie_auto_hidden *hidden)
{
    void *function = look_up(hidden);
    /* The C++ library may have come with a plug-in, out of the search order, or have been dropped
     * by a linker that found all that it needed here. */
    if (!function && !strncmp(hidden->name, "__cxa_", strlen("__cxa_"))) {
        void *library = dlopen("libstdc++.so.6", RTLD_LAZY);
        function = library ? dlsym(library, hidden->name) : NULL;
        ramie_store(&hidden->function, function, relaxed);
    }
    if (!function)
        ramie_panic("no library after libramie-auto defines %s", hidden->name);
    return function;
}

/* dlsym() takes the loader's lock, which a signal handler or an allocator must not wait for. */
__attribute__((constructor)) static void look_up_all(void)
{
    for (ramie_auto_hidden *hidden = __start_ramie_hidden; hidden != __stop_ramie_hidden; hidden++)
        look_up(hidden);
    dlerror();
}
