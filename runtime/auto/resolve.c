/* getaddrinfo(), on the offload pool. A cancelled fiber leaves the look-up behind, so that works on
 * its own copy of the arguments. */
#include "auto/park.h"
#include "sys/memory.h"

#include <ramie/offload.h>

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

typedef struct lookup {
    size_t size;
    const char *name, *service;
    const struct addrinfo *hints;
    struct addrinfo hints_copy, *found;
    int result, error;
    char text[];
} lookup;

static void *look_up(void *argument)
{
    lookup *call = argument;
    call->result = RAMIE_NEXT(getaddrinfo)(call->name, call->service, call->hints, &call->found);
    call->error = errno;
    return call->result ? NULL : call->found;
}

static void discard(void *argument, void *found)
{
    if (found)
        freeaddrinfo(found);
    ramie_free(argument, ((lookup *)argument)->size);
}

static lookup *copy_arguments(const char *name, const char *service, const struct addrinfo *hints)
{
    size_t name_size = strlen(name) + 1, service_size = service ? strlen(service) + 1 : 0;
    size_t size = sizeof(lookup) + name_size + service_size;
    lookup *call = ramie_alloc(size);
    if (!call)
        return NULL;
    *call = (lookup){.size = size, .hints = hints ? &call->hints_copy : NULL};
    call->name = memcpy(call->text, name, name_size);
    if (service)
        call->service = memcpy(call->text + name_size, service, service_size);
    if (hints)
        call->hints_copy = *hints;
    return call;
}

static bool needs_no_server(const char *name, const struct addrinfo *hints)
{
    struct in6_addr address;
    return !name || (hints && hints->ai_flags & AI_NUMERICHOST) ||
           inet_pton(AF_INET, name, &address) == 1 || inet_pton(AF_INET6, name, &address) == 1;
}

RAMIE_INTERPOSED int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                                 struct addrinfo **pai)
{
    int saved_errno = errno;
    lookup *call = ramie_auto_parks() && !needs_no_server(name, req)
                       ? copy_arguments(name, service, req)
                       : NULL;
    int error = call ? ramie_auto_in_place(
                           ramie_offload_or_abandon(look_up, call, NULL, discard, RAMIE_FOREVER))
                     : -ENOMEM;
    errno = error == -ECANCELED ? ECANCELED : saved_errno;
    if (error)
        return error == -ECANCELED ? EAI_SYSTEM : RAMIE_NEXT(getaddrinfo)(name, service, req, pai);
    int result = call->result;
    if (!result)
        *pai = call->found;
    if (result == EAI_SYSTEM)
        errno = call->error;
    discard(call, NULL);
    return result;
}
