#include "node/topology.h"

#include <string.h>

#include "base/fault.h"
#include "process/probe.h"
#include "proto/message.h"

static bool topology_is_valid(const Topology *topology)
{
    if (!topology || !topology->hardware || topology->n_cpus == 0)
        return false;
    for (size_t i = 0; i < topology->n_cpus; i++)
        if (topology->cpus[i] >= MAX_KERNEL_CPUS)
            return false;
    return !topology->machine || topology_is_valid(topology->machine);
}

Topology *topology_probe(const char *program, uint32_t seconds, GError **error)
{
    g_autoptr(GByteArray) output = g_byte_array_new();
    if (!probe_run((char *[]){ (char *)program, NULL }, seconds, output, error))
        return NULL;
    AUTO_MESSAGE Topology *topology =
        message_unpack(&topology__descriptor, output->data, output->len, NULL);
    if (topology_is_valid(topology))
        return g_steal_pointer(&topology);
    fault_set(error, FAULT__CODE__BAD_MESSAGE, "%s printed no usable topology", program);
    return NULL;
}

size_t topology_threads_per_id(const Topology *topology, const Hardware *size)
{
    if (!size)
        return 1;
    size_t threads = MAX(topology->hardware->threads_per_core, 1);
    bool ids_are_cores = size->cpus <= (uint64_t)size->sockets * size->cores_per_socket;
    return ids_are_cores && size->cpus * threads <= topology->n_cpus ? threads : 1;
}

struct bitmap *topology_alloc_cpus(const Topology *topology, const Hardware *size,
                                   const NodeAlloc *alloc)
{
    g_autoptr(Bitmap) ids = bitmap_unpack(alloc->cpu_ids, alloc->cpu_ids.len * 8);
    if (bitmap_count(ids) == 0)
        return NULL;
    size_t threads = topology_threads_per_id(topology, size);
    struct bitmap *cpus = bitmap_new(MAX_KERNEL_CPUS);
    BITMAP_FOREACH(id, ids) {
        for (size_t thread = 0; thread < threads; thread++)
            bitmap_set(cpus, topology->cpus[(id * threads + thread) % topology->n_cpus]);
    }
    return cpus;
}

static size_t core_count(const Hardware *size)
{
    return CLAMP((size_t)size->sockets * size->cores_per_socket, 1, MAX(size->cpus, 1));
}

/* The kernel's CPUs of each core lie together in Topology.cpus. */
static size_t positions_per_core(const Topology *topology, const Hardware *size)
{
    return MAX(size->cpus / core_count(size), 1) * topology_threads_per_id(topology, size);
}

struct bitmap *topology_cores_cpus(const Topology *topology, const Hardware *size,
                                   const char *cores)
{
    size = size ?: topology->hardware;
    g_autoptr(Bitmap) listed = *cores ? bitmap_parse(cores, MAX_KERNEL_CPUS, NULL) : NULL;
    if (!listed)
        return NULL;
    size_t each = positions_per_core(topology, size);
    struct bitmap *cpus = bitmap_new(MAX_KERNEL_CPUS);
    BITMAP_FOREACH(core, listed) {
        for (size_t position = core * each; position < (core + 1) * each; position++)
            bitmap_set(cpus, topology->cpus[position % topology->n_cpus]);
    }
    return cpus;
}

char *topology_cpus_cores(const Topology *topology, const Hardware *size, const struct bitmap *cpus)
{
    size_t each = positions_per_core(topology, size);
    g_autoptr(Bitmap) cores = bitmap_new(core_count(size));
    for (size_t position = 0; position < cores->size * each; position++)
        if (bitmap_test(cpus, topology->cpus[position % topology->n_cpus]))
            bitmap_set(cores, position / each);
    if (bitmap_count(cores) == 0 || bitmap_count(cores) == cores->size)
        return NULL;
    GString *text = g_string_new(NULL);
    bitmap_format(text, cores);
    return g_string_free(text, false);
}

struct bitmap *topology_lost_ids(const Topology *topology, const Hardware *size,
                                 const struct bitmap *allowed)
{
    size_t threads = topology_threads_per_id(topology, size);
    struct bitmap *ids = bitmap_new(size->cpus);
    for (size_t position = 0; position < size->cpus * threads; position++)
        if (!bitmap_test(allowed, topology->cpus[position % topology->n_cpus]))
            bitmap_set(ids, position / threads);
    return ids;
}
