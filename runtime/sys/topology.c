#include "sys/topology.h"

#include "sys/atomic.h"
#include "sys/memory.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <signal.h>
#include <string.h>

enum {
    MAX_CPUS = 8192
};

/* Written only while no worker exists. */
static hwloc_topology_t topology;
static hwloc_obj_t *places; /* the CPUs, in the order in which workers get them */
static unsigned place_count;
static char *list;
static cpu_set_t original[MAX_CPUS / CPU_SETSIZE];
static _Atomic bool original_known;

static int parse_list(hwloc_bitmap_t set, const char *cpus)
{
    /* hwloc stops quietly at some text that it does not understand. */
    return cpus[strspn(cpus, "0123456789,- ")] || hwloc_bitmap_list_sscanf(set, cpus) ? -EINVAL : 0;
}

static int restrict_to(hwloc_bitmap_t allowed, hwloc_bitmap_t wanted, const char *cpus)
{
    if (hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_PROCESS))
        hwloc_bitmap_copy(allowed, hwloc_topology_get_allowed_cpuset(topology));
    if (hwloc_topology_is_thissystem(topology)) {
        hwloc_cpuset_to_glibc_sched_affinity(topology, allowed, original, sizeof original);
        /* Release: pairs with ramie_original_cpus(). */
        ramie_store(&original_known, true, release);
    }
    if (cpus && (parse_list(wanted, cpus) || hwloc_bitmap_and(allowed, allowed, wanted)))
        return -EINVAL;
    return hwloc_topology_restrict(topology, allowed, 0) ? -errno : 0;
}

/* Every core gets a worker before any gets two, starting from the caller's. */
static int choose_places(void)
{
    unsigned count = (unsigned)hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    if (!(places = ramie_alloc(count * sizeof *places)))
        return -ENOMEM;
    hwloc_obj_t here = hwloc_get_pu_obj_by_os_index(topology, (unsigned)sched_getcpu());
    unsigned start = here ? here->logical_index : 0;
    for (unsigned rank = 0; place_count < count; rank++) {
        for (unsigned i = 0; i < count; i++) {
            hwloc_obj_t cpu = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, (start + i) % count);
            if ((cpu->parent->type == HWLOC_OBJ_CORE ? cpu->sibling_rank : 0) == rank)
                places[place_count++] = cpu;
        }
    }
    return 0;
}

static int discover(const char *cpus)
{
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if (hwloc_topology_load(topology))
        return -errno;
    hwloc_bitmap_t allowed = hwloc_bitmap_alloc(), wanted = hwloc_bitmap_alloc();
    int error = allowed && wanted ? restrict_to(allowed, wanted, cpus) : -ENOMEM;
    hwloc_bitmap_free(allowed);
    hwloc_bitmap_free(wanted);
    if (error)
        return error;
    if (hwloc_bitmap_list_asprintf(&list, hwloc_get_root_obj(topology)->cpuset) < 0)
        return -ENOMEM;
    return choose_places();
}

int ramie_topology_load(const char *cpus)
{
    list = NULL;
    places = NULL;
    place_count = 0;
    if (hwloc_topology_init(&topology))
        return -ENOMEM;
    int error = discover(cpus);
    if (error)
        ramie_topology_unload();
    return error ? error : (int)place_count;
}

void ramie_topology_unload(void)
{
    ramie_store(&original_known, false, relaxed);
    free(list);
    ramie_free(places, place_count * sizeof *places);
    hwloc_topology_destroy(topology);
}

const char *ramie_topology_cpus(void)
{
    return list;
}

/* The largest cache above `cpu` if several cores share it, else the machine. */
static hwloc_obj_t domain_of(hwloc_obj_t cpu)
{
    hwloc_obj_t domain = hwloc_get_root_obj(topology);
    for (hwloc_obj_t above = cpu; above; above = above->parent)
        if (hwloc_obj_type_is_cache(above->type) &&
            hwloc_get_nbobjs_inside_cpuset_by_type(topology, above->cpuset, HWLOC_OBJ_CORE) > 1)
            domain = above;
    return domain;
}

void ramie_topology_pin(unsigned index, unsigned workers)
{
    hwloc_obj_t cpu = places[index % place_count];
    hwloc_set_cpubind(topology, (workers == place_count ? cpu : domain_of(cpu))->cpuset,
                      HWLOC_CPUBIND_THREAD);
}

void ramie_topology_unpin(void)
{
    hwloc_set_cpubind(topology, hwloc_get_root_obj(topology)->cpuset, HWLOC_CPUBIND_THREAD);
}

int ramie_topology_nearness(unsigned first, unsigned second)
{
    return hwloc_get_common_ancestor_obj(topology, places[first % place_count],
                                         places[second % place_count])
        ->depth;
}

const cpu_set_t *ramie_original_cpus(size_t *size)
{
    *size = sizeof original;
    return ramie_load(&original_known, acquire) ? original : NULL;
}

static int create(pthread_t *thread, const cpu_set_t *cpus, void *(*fn)(void *), void *arg)
{
    pthread_attr_t attributes;
    sigset_t signals;
    sigfillset(&signals);
    pthread_attr_init(&attributes);
    int error = pthread_attr_setsigmask_np(&attributes, &signals);
    if (!error && cpus)
        error = pthread_attr_setaffinity_np(&attributes, sizeof original, cpus);
    if (!error)
        error = pthread_create(thread, &attributes, fn, arg);
    pthread_attr_destroy(&attributes);
    return -error;
}

int ramie_thread_start(pthread_t *thread, const char *name, void *(*fn)(void *), void *arg)
{
    if (ramie_steer_allocation())
        return -EAGAIN;
    size_t size;
    int error = create(thread, ramie_original_cpus(&size), fn, arg);
    /* A sandbox may forbid masks, and the process's cpuset may have moved away from this one. */
    if (error && error != -EAGAIN)
        error = create(thread, NULL, fn, arg);
    if (!error && name)
        pthread_setname_np(*thread, name);
    return error;
}
