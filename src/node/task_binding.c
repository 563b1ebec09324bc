#include "node/task_binding.h"

#include <string.h>

#include "base/fault.h"
#include "base/text.h"

#define MAX_DOMAINS 1024 /* The kernel's own limit. */

enum level { LEVEL_THREAD, LEVEL_CORE, LEVEL_SOCKET, LEVEL_DOMAIN, LEVEL_COUNT };

/* One CPU that the step may use. */
struct slot {
    uint32_t cpu;
    uint32_t units[LEVEL_COUNT]; /* The thread, core, socket and NUMA node that it is in. */
    bool taken;
};

struct distributor {
    const struct binding_request *request;
    struct slot *slots; /* By socket, then core, then thread. */
    size_t count;
    size_t free;
    size_t next; /* Where the search for a free slot begins. */
    size_t slots_per_task;
    bool oversubscribed; /* The node is scheduled as larger than it is. */
};

static uint32_t domain_at(const Topology *topology, size_t position)
{
    return position < topology->n_domains ? topology->domains[position] % MAX_DOMAINS : 0;
}

static void slots_find(struct distributor *distributor)
{
    const struct binding_request *request = distributor->request;
    const Topology *topology = request->topology;
    uint32_t threads = MAX(topology->hardware->threads_per_core, 1);
    uint32_t per_socket = threads * MAX(topology->hardware->cores_per_socket, 1);
    uint32_t limit = request->threads_per_core ?: threads;
    uint32_t on_core = 0;
    for (uint32_t position = 0; position < topology->n_cpus; position++) {
        on_core = position % threads ? on_core : 0;
        if ((request->cpus && !bitmap_test(request->cpus, topology->cpus[position])) ||
            on_core++ >= limit)
            continue;
        distributor->slots[distributor->count++] = (struct slot){
            .cpu = topology->cpus[position],
            .units = { position, position / threads, position / per_socket,
                       domain_at(topology, position) },
        };
    }
    distributor->slots_per_task = MAX(request->cpus_per_task, 1) *
                                  MIN(topology_threads_per_id(topology, request->size), limit);
    distributor->oversubscribed = request->size && request->size->cpus > topology->n_cpus;
}

static bool unit_begins(const struct distributor *distributor, size_t index, enum level level)
{
    return index == 0 ||
           distributor->slots[index].units[level] != distributor->slots[index - 1].units[level];
}

static size_t units_count(const struct distributor *distributor, enum level level)
{
    size_t count = 0;
    for (size_t i = 0; i < distributor->count; i++)
        count += unit_begins(distributor, i, level);
    return count;
}

static void unit_add(const struct distributor *distributor, enum level level, uint32_t unit,
                     Bitmap *cpus)
{
    for (size_t i = 0; i < distributor->count; i++)
        if (distributor->slots[i].units[level] == unit)
            bitmap_set(cpus, distributor->slots[i].cpu);
}

/* As Slurm does: tasks are bound where they fill the step's threads, cores or sockets exactly. */
static enum binding_type type_choose(const struct distributor *distributor)
{
    const struct binding_request *request = distributor->request;
    if (request->cpu->type != BIND_DEFAULT)
        return request->cpu->type;
    /* Tasks that share real CPUs with other nodes' must be free to move to an idle one. */
    if (distributor->oversubscribed)
        return BIND_NONE;
    const Hardware *hardware = request->topology->hardware;
    size_t wanted = (size_t)request->tasks * MAX(request->cpus_per_task, 1);
    size_t sockets = units_count(distributor, LEVEL_SOCKET);
    if (request->threads_per_core)
        return BIND_THREADS;
    if (wanted == units_count(distributor, LEVEL_CORE))
        return BIND_CORES;
    if (wanted == distributor->count)
        return BIND_THREADS;
    if (wanted == sockets &&
        distributor->count == sockets * hardware->cores_per_socket * hardware->threads_per_core)
        return BIND_SOCKETS;
    return BIND_NONE;
}

/* Once all are taken, they are reused. */
static const struct slot *slot_take(struct distributor *distributor, bool whole_core)
{
    if (distributor->free == 0) {
        for (size_t i = 0; i < distributor->count; i++)
            distributor->slots[i].taken = false;
        distributor->free = distributor->count;
    }
    while (distributor->slots[distributor->next].taken)
        distributor->next = (distributor->next + 1) % distributor->count;
    size_t index = distributor->next;
    do {
        distributor->slots[index++].taken = true;
        distributor->free--;
    } while (whole_core && index < distributor->count &&
             !unit_begins(distributor, index, LEVEL_CORE) && !distributor->slots[index].taken);
    return &distributor->slots[distributor->next];
}

static void socket_advance(struct distributor *distributor)
{
    do
        distributor->next = (distributor->next + 1) % distributor->count;
    while (!unit_begins(distributor, distributor->next, LEVEL_SOCKET));
}

static bool socket_distribution_is(const char *distribution, const char *method)
{
    const char *second = strchr(distribution, ':');
    return second && text_has_prefix(second + 1, method);
}

/* By default a task's CPUs lie together, and the next task begins on the next socket. */
static void units_distribute(struct distributor *distributor, enum level level, Bitmap *cpus)
{
    const char *distribution = distributor->request->distribution;
    bool is_default = !strchr(distribution, ':') || socket_distribution_is(distribution, "*");
    bool block = (is_default && distributor->request->default_dist_block) ||
                 socket_distribution_is(distribution, "block") ||
                 g_str_has_prefix(distribution, "plane");
    bool scattered = socket_distribution_is(distribution, "fcyclic");
    size_t wanted = MIN(distributor->slots_per_task, distributor->count);
    size_t tasks = distributor->request->tasks;
    size_t cores = units_count(distributor, LEVEL_CORE);
    size_t threads = distributor->count / cores;
    /* Unless they are bound to threads, CPUs and then tasks share a core only if they must. */
    bool core_each_cpu = level != LEVEL_THREAD && tasks * wanted <= cores &&
                         distributor->slots_per_task <= MAX(distributor->request->cpus_per_task, 1);
    bool own_cores = level != LEVEL_THREAD && tasks * ((wanted + threads - 1) / threads) <= cores;
    for (size_t i = 1; i <= wanted; i++) {
        const struct slot *slot =
            slot_take(distributor, core_each_cpu || (own_cores && i == wanted));
        unit_add(distributor, level, slot->units[level], cpus);
        if (scattered || (i == wanted && !block))
            socket_advance(distributor);
    }
}

static uint32_t unit_by_rank(const struct distributor *distributor, enum level level,
                             uint32_t local_rank)
{
    size_t left = local_rank % units_count(distributor, level);
    size_t index = 0;
    while (left > 0)
        left -= unit_begins(distributor, ++index, level);
    return distributor->slots[index].units[level];
}

/* On an oversubscribed node, a CPU's number wraps as the scheduler's does. */
static void listed_cpu_add(const struct distributor *distributor, uint32_t number, Bitmap *cpus)
{
    const Topology *topology = distributor->request->topology;
    if (distributor->oversubscribed && number < distributor->request->size->cpus)
        number = topology->cpus[number % topology->n_cpus];
    for (size_t i = 0; i < distributor->count; i++)
        if (distributor->slots[i].cpu == number)
            bitmap_set(cpus, number);
}

static void listed_add(const struct distributor *distributor, uint32_t local_rank, Bitmap *cpus)
{
    const struct binding *binding = distributor->request->cpu;
    const GArray *numbers = binding_entry(binding, local_rank);
    for (guint i = 0; i < numbers->len; i++) {
        unsigned number = g_array_index(numbers, unsigned, i);
        if (binding->type == BIND_CPU_LIST)
            listed_cpu_add(distributor, number, cpus);
        else
            unit_add(distributor, LEVEL_DOMAIN, number, cpus);
    }
}

static Bitmap *cpus_choose(struct distributor *distributor, enum binding_type type,
                           uint32_t local_rank)
{
    static const enum level levels[] = {
        [BIND_THREADS] = LEVEL_THREAD,  [BIND_CORES] = LEVEL_CORE,
        [BIND_SOCKETS] = LEVEL_SOCKET,  [BIND_DOMAINS] = LEVEL_DOMAIN,
        [BIND_CPU_RANK] = LEVEL_THREAD, [BIND_DOMAIN_RANK] = LEVEL_DOMAIN,
    };
    if (type == BIND_NONE)
        return NULL;
    Bitmap *cpus = bitmap_new(MAX_KERNEL_CPUS);
    if (type == BIND_CPU_LIST || type == BIND_DOMAIN_LIST)
        listed_add(distributor, local_rank, cpus);
    else if (type == BIND_CPU_RANK || type == BIND_DOMAIN_RANK)
        unit_add(distributor, levels[type], unit_by_rank(distributor, levels[type], local_rank),
                 cpus);
    else
        units_distribute(distributor, levels[type], cpus);
    return cpus;
}

static Bitmap *memory_choose(const struct distributor *distributor, const Bitmap *cpus,
                             uint32_t local_rank)
{
    const struct binding *binding = distributor->request->memory;
    if (binding->type == BIND_DEFAULT || binding->type == BIND_NONE)
        return NULL;
    Bitmap *nodes = bitmap_new(MAX_DOMAINS);
    if (binding->type == BIND_DOMAIN_RANK) {
        bitmap_set(nodes, unit_by_rank(distributor, LEVEL_DOMAIN, local_rank));
    } else if (binding->type == BIND_LOCAL) {
        for (size_t i = 0; i < distributor->count; i++)
            if (!cpus || bitmap_test(cpus, distributor->slots[i].cpu))
                bitmap_set(nodes, distributor->slots[i].units[LEVEL_DOMAIN]);
    } else {
        /* A node that has no CPU may be named too, so the kernel judges these. */
        const GArray *numbers = binding_entry(binding, local_rank);
        for (guint i = 0; i < numbers->len; i++)
            if (g_array_index(numbers, unsigned, i) < MAX_DOMAINS)
                bitmap_set(nodes, g_array_index(numbers, unsigned, i));
    }
    return nodes;
}

static bool binding_check(const struct distributor *distributor, const struct task_binding *binding,
                          uint32_t local_rank, GError **error)
{
    const struct binding_request *request = distributor->request;
    if (binding->memory_nodes && bitmap_count(binding->memory_nodes) == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--mem-bind=%s%s names no NUMA node for local task %u",
                         request->memory->name, request->memory->list, local_rank);
    if (!binding->cpus || bitmap_count(binding->cpus) > 0)
        return true;
    g_autoptr(Bitmap) usable = bitmap_new(MAX_KERNEL_CPUS);
    for (size_t i = 0; i < distributor->count; i++)
        bitmap_set(usable, distributor->slots[i].cpu);
    g_autoptr(GString) text = g_string_new(NULL);
    bitmap_format(text, usable);
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "CPU binding outside of job step allocation: %s%s leaves local task %u none "
                     "of the step's CPUs, which are %s",
                     request->cpu->name, request->cpu->list, local_rank, text->str);
}

static void task_binding_clear(void *element)
{
    struct task_binding *binding = element;
    g_free(binding->cpus);
    g_free(binding->memory_nodes);
    g_free(binding->gpus);
}

GArray *task_bindings_make(const struct binding_request *request, GError **error)
{
    g_autofree struct slot *slots = g_new(struct slot, request->topology->n_cpus);
    struct distributor distributor = { .request = request, .slots = slots };
    slots_find(&distributor);
    if (distributor.count == 0) {
        fault_set(error, FAULT__CODE__SYSTEM, "the step has none of this node's CPUs");
        return NULL;
    }
    enum binding_type type = type_choose(&distributor);
    g_autoptr(GArray) bindings = g_array_new(false, false, sizeof(struct task_binding));
    g_array_set_clear_func(bindings, task_binding_clear);
    for (uint32_t local_rank = 0; local_rank < request->tasks; local_rank++) {
        struct task_binding binding = { cpus_choose(&distributor, type, local_rank), NULL };
        binding.memory_nodes = memory_choose(&distributor, binding.cpus, local_rank);
        g_array_append_val(bindings, binding);
        if (!binding_check(&distributor, &binding, local_rank, error))
            return NULL;
    }
    return g_steal_pointer(&bindings);
}

void binding_mask_format(GString *out, const struct bitmap *map)
{
    size_t word = (map->size - 1) / 64;
    while (word > 0 && map->words[word] == 0)
        word--;
    g_string_append_printf(out, "0x%" G_GINT64_MODIFIER "X", map->words[word]);
    while (word-- > 0)
        g_string_append_printf(out, "%016" G_GINT64_MODIFIER "X", map->words[word]);
}
