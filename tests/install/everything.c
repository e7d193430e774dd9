/* A user's program, in C or C++, that shows each installed library to be in force. */
#include <ramie.h>
#include <ramie/auto.h>
#include <ramie/remote.h>

#include <jemalloc/jemalloc.h>

#pragma weak mallocx

static void *write_job(void *space)
{
    ramie_space_write((ramie_space *)space, RAMIE_TUPLE("job", 7), RAMIE_FOREVER);
    return NULL;
}

int main(void)
{
    ramie_space *space;
    int64_t number = 0;
    if (!mallocx || !ramie_auto_active() ||
        ramie_space_connect(&space, "no such scheme") != -EINVAL)
        return 1;
    if (ramie_space_new(&space) || ramie_spawn(NULL, write_job, space) ||
        ramie_space_take(space, RAMIE_TUPLE("job", &number), RAMIE_FOREVER) ||
        ramie_stop(RAMIE_FOREVER))
        return 2;
    ramie_space_free(space);
    return number == 7 ? 0 : 3;
}
