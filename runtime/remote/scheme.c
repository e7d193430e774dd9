#include "remote/scheme.h"

#include "remote/client.h"
#include "remote/drb/session.h"
#include "remote/session.h"
#include "remote/store/store.h"

enum {
    RAMIE_PORT = 7647
};

static const int64_t default_patience = 10 * RAMIE_SECOND;

static const ramie_scheme schemes[] = {
    {"ramie", RAMIE_PORT, ramie_client_connect, &ramie_resp_protocol},
    {"redis", 6379, ramie_redis_connect, NULL},
    {"unix", 0, ramie_client_connect, &ramie_resp_protocol},
    {"druby", 0, NULL, &ramie_drb_protocol},
};

int ramie_scheme_find(const char *text, ramie_url *url, const ramie_scheme **scheme,
                      ramie_problem *problem)
{
    int result = ramie_url_parse(url, text, problem);
    if (result < 0)
        return result;
    for (size_t i = 0; i < RAMIE_COUNT_OF(schemes); i++) {
        if (strcmp(schemes[i].name, url->scheme) != 0)
            continue;
        if (url->port < 0 && !ramie_url_is_unix(url)) {
            if (!schemes[i].default_port)
                return ramie_fail(problem, -EINVAL, "a %s:// URL needs a port", url->scheme);
            url->port = schemes[i].default_port;
        }
        *scheme = &schemes[i];
        return 0;
    }
    return ramie_fail(problem, -EPROTONOSUPPORT,
                      "unknown scheme %s://; there are ramie, unix, druby and redis", url->scheme);
}

int ramie_space_connect_with(ramie_space **space, const char *url,
                             const ramie_connect_options *options, ramie_problem *problem)
{
    ramie_connect_options settings = options ? *options : (ramie_connect_options){};
    if (!space || settings.patience < 0)
        return ramie_fail(problem, -EINVAL, "no place for the space, or a negative patience");
    if (!settings.patience)
        settings.patience = default_patience;
    ramie_url parsed;
    const ramie_scheme *scheme;
    int result = ramie_scheme_find(url, &parsed, &scheme, problem);
    if (result < 0)
        return result;
    if (!scheme->connect)
        return ramie_fail(problem, -EPROTONOSUPPORT,
                          "%s:// is only served; give the server a ramie:// URL too, and use that",
                          scheme->name);
    return scheme->connect(space, &parsed, &settings, problem);
}

int ramie_space_connect(ramie_space **space, const char *url)
{
    return ramie_space_connect_with(space, url, NULL, NULL);
}
