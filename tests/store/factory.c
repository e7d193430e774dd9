/* The conformance suite's spaces, each under a new name in the store at $RAMIE_TEST_STORE. */
#include "space/conformance.h"

#include <ramie/remote.h>

#include <stdio.h>
#include <unistd.h>

const bool conformance_is_local = false;

ramie_space *conformance_space(const ramie_space_options *options)
{
    const char *store = getenv("RAMIE_TEST_STORE");
    cr_assert_not_null(store, "tests/store/server.test runs this, with a store of its own");
    if (options)
        return NULL;
    char url[256];
    (void)snprintf(url, sizeof url, "%s?space=%d-%lld", store, getpid(), (long long)ramie_now());
    ramie_space *connected;
    ramie_problem problem;
    int error = ramie_space_connect_with(&connected, url, NULL, &problem);
    cr_assert_eq(error, 0, "%s", problem.text);
    return connected;
}
