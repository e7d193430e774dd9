/* For scenarios on the store at $RAMIE_TEST_STORE. */
#pragma once

#include "support/scenario.h"

#include <ramie/remote.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define SOON ramie_after(60 * RAMIE_SECOND)
#define LONG (600 * RAMIE_SECOND)

/* Handles with one name share a space, which no other run has used. */
static inline ramie_space *connect_to(const char *name)
{
    CHECK(getenv("RAMIE_TEST_STORE"));
    char url[256];
    (void)snprintf(url, sizeof url, "%s?space=%s-%d", getenv("RAMIE_TEST_STORE"), name, getpid());
    ramie_space *space;
    CHECK_OK(ramie_space_connect(&space, url));
    return space;
}
