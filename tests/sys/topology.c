#include "sys/topology.h"

#include <criterion/criterion.h>
#include <stdlib.h>

Test(topology, orders_workers_by_core_then_cache)
{
    setenv("HWLOC_SYNTHETIC", "package:2 l3:2 core:4 pu:2", 1);
    cr_assert_eq(ramie_topology_load(NULL), 32);
    /* The first 16 workers have a core each, and 3 others that share their cache. */
    for (unsigned worker = 0; worker < 16; worker++) {
        int nearest = 0, at_nearest = 0, nearer = 0;
        for (unsigned other = 0; other < 16; other++) {
            int nearness = other == worker ? 0 : ramie_topology_nearness(worker, other);
            at_nearest = nearness > nearest ? 1 : at_nearest + (nearness == nearest);
            nearest = nearness > nearest ? nearness : nearest;
        }
        for (unsigned other = 16; other < 32; other++)
            nearer += ramie_topology_nearness(worker, other) > nearest;
        cr_assert_eq(at_nearest, 3);
        cr_assert_eq(nearer, 1);
    }
    ramie_topology_unload();
}

Test(topology, keeps_to_the_mask_when_the_machine_claims_more_cpus)
{
    setenv("HWLOC_SYNTHETIC", "core:512 pu:1", 1);
    setenv("HWLOC_THISSYSTEM", "1", 1);
    cpu_set_t allowed;
    cr_assert_eq(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    cr_assert_eq(ramie_topology_load(NULL), CPU_COUNT(&allowed));
    ramie_topology_unload();
}
