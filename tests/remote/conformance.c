/* The conformance suite, against a space that is served on loopback by the same process. */
#include "space/conformance.h"

#include <stdlib.h>

const bool conformance_is_local = false;

static struct {
    ramie_space *space;
    ramie_service *service;
} served[8];
static size_t served_count;

static void stop_serving(void)
{
    for (size_t i = 0; i < served_count; i++) {
        if (ramie_service_drain(served[i].service, SOON) != 0)
            abort();
        ramie_space_free(served[i].space);
    }
}

ramie_space *conformance_space(const ramie_space_options *options)
{
    EXPECT(served_count < sizeof served / sizeof *served, true);
    size_t index = served_count++;
    const char *url;
    ramie_space *connected;
    OK(ramie_space_new_with(&served[index].space, options));
    OK(ramie_service_new(&served[index].service, served[index].space, NULL, NULL));
    OK(ramie_service_listen(served[index].service, "ramie://127.0.0.1:0", &url, NULL));
    OK(ramie_space_connect(&connected, url));
    if (index == 0)
        OK(atexit(stop_serving));
    return connected;
}
