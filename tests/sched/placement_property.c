/* Random jobs come and go on random clusters: nothing is given twice, and every request is met. */
#include <glib/gstdio.h>

#include "sched/placement.h"

#define MAX_NODES 12
#define MAX_CPUS 16
#define SCRATCH 10

struct job {
    struct placement *placement;
    struct tenant tenant;
};

struct site {
    GRand *random;
    struct config *config;
    struct inventory *inventory;
    GArray *jobs;
    bool open[MAX_NODES];
    /* The test's own ledger. */
    bool held[MAX_NODES][MAX_CPUS];
    uint64_t memory[MAX_NODES];
    uint32_t gpus[MAX_NODES]; /* A mask. */
    uint64_t scratch[MAX_NODES];
    size_t started;
};

static uint32_t between(struct site *site, int low, int high)
{
    return g_rand_int_range(site->random, low, high + 1);
}

/* 0, and so not given, but once in `odds` times. */
static uint32_t sometimes(struct site *site, int odds, int high)
{
    return between(site, 1, odds) == 1 ? between(site, 1, high) : 0;
}

#define ONE_OF(site, choices) (choices)[between(site, 0, G_N_ELEMENTS(choices) - 1)]

static const struct node_config *node_line(const struct site *site, size_t node)
{
    return &g_array_index(site->config->nodes, struct node_config, node);
}

static struct config *config_make(const char *text)
{
    g_autofree char *dir = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(dir, "slurm.conf", NULL);
    g_autofree char *gres = g_build_filename(dir, "gres.conf", NULL);
    g_assert_true(g_file_set_contents(gres,
                                      "Name=gpu Type=a File=/dev/a[0-1] Cores=0\n"
                                      "Name=gpu Type=b File=/dev/b[0-1] Cores=1-3\n",
                                      -1, NULL));
    struct config *config = config_parse(text, path, NULL);
    g_remove(gres);
    g_remove(dir);
    return config;
}

static void site_make(struct site *site)
{
    const char *units[] = { "CR_Core_Memory",        "CR_CPU_Memory",
                            "CR_Socket_Memory",      "CR_Core",
                            "CR_Core_Memory,CR_LLN", "CR_Core_Memory,CR_Pack_Nodes" };
    const char *gres[] = { "", "gpu:4", "gpu:a:2,gpu:b:1",
                           "gpu:b:2,scratch:" G_STRINGIFY(SCRATCH) };
    g_autoptr(GString) text =
        g_string_new("ClusterName=test\nDefMemPerCPU=50\nGresTypes=gpu,scratch\n");
    g_string_append_printf(text, "SelectTypeParameters=%s\n", ONE_OF(site, units));
    uint32_t count = between(site, 4, MAX_NODES);
    for (uint32_t node = 0; node < count; node++) {
        g_string_append_printf(text, "NodeName=n%u Sockets=%u", node, between(site, 1, 2));
        uint32_t cores = between(site, 1, 4);
        g_string_append_printf(text, " CoresPerSocket=%u Gres=\"%s\"", cores, ONE_OF(site, gres));
        if (cores > 1 && sometimes(site, 6, 1))
            g_string_append(text, sometimes(site, 2, 1) ? " CpuSpecList=0" : " CoreSpecCount=1");
        g_string_append_printf(text, " ThreadsPerCore=%u", between(site, 1, 2));
        g_string_append_printf(text, " RealMemory=%u", between(site, 500, 4000));
        g_string_append_printf(text, " Weight=%u Features=%s\n", between(site, 1, 2),
                               node % 2 ? "odd" : "even");
    }
    g_string_append(text, "PartitionName=p Nodes=ALL\n");
    site->config = config_make(text->str);
    site->inventory = inventory_new(site->config);
    for (size_t node = 0; node < count; node++) {
        site->open[node] = between(site, 0, 9) > 0;
        inventory_node_open(site->inventory, node, site->open[node]);
    }
}

static void gres_request(struct site *site, Shape *shape)
{
    char *lists[] = { "gpu:1", "gpu:2", "gpu:a:1", "gpu:b:2", "gpu:6" };
    char **places[] = { &shape->gres_per_job, &shape->gres_per_node, &shape->gres_per_task };
    char **place = ONE_OF(site, places);
    *place = ONE_OF(site, lists);
    if (!*shape->gres_per_node && sometimes(site, 6, 1))
        shape->gres_per_node = "scratch:4";
    shape->tasks_per_gpu = sometimes(site, 6, 2);
    shape->cpus_per_gpu = sometimes(site, 4, 3);
    shape->gres_binding = sometimes(site, 2, 2);
    if (shape->memory_scope && sometimes(site, 3, 1))
        shape->memory_scope = SHAPE__MEMORY_SCOPE__PER_GPU;
}

static Shape shape_make(struct site *site)
{
    char *constraints[] = { "", "", "", "odd", "[even|odd]", "odd*2" };
    Shape shape = SHAPE__INIT;
    shape.min_nodes = sometimes(site, 2, 4);
    shape.max_nodes = shape.min_nodes ? shape.min_nodes + sometimes(site, 3, 3) : 0;
    shape.tasks = sometimes(site, 2, 16);
    shape.cpus_per_task = sometimes(site, 3, 4);
    shape.tasks_per_node = sometimes(site, 5, 4);
    shape.tasks_per_socket = sometimes(site, 8, 2);
    shape.tasks_per_core = sometimes(site, 8, 2);
    shape.threads_per_core = sometimes(site, 8, 2);
    shape.min_cpus_per_node = sometimes(site, 8, 6);
    shape.memory_scope = sometimes(site, 2, 2);
    shape.memory_mib = shape.memory_scope ? between(site, 1, 700) : 0;
    shape.sharing = sometimes(site, 5, 2);
    shape.constraint = ONE_OF(site, constraints);
    shape.required_nodes = sometimes(site, 8, 1) ? "n1" : "";
    shape.excluded_nodes = sometimes(site, 8, 1) ? "n2" : "";
    shape.contiguous = sometimes(site, 8, 1);
    shape.overcommit = sometimes(site, 12, 1);
    shape.spread = sometimes(site, 12, 1);
    if (sometimes(site, 2, 1))
        gres_request(site, &shape);
    /* Figures that no cluster can meet must not wrap into ones that it can. */
    uint32_t *counts[] = { &shape.tasks,          &shape.cpus_per_task,
                           &shape.tasks_per_node, &shape.tasks_per_socket,
                           &shape.tasks_per_core, &shape.min_nodes };
    if (sometimes(site, 10, 1))
        *ONE_OF(site, counts) = UINT32_MAX - between(site, 0, 1) * INT32_MAX;
    return shape;
}

/* How many of the GPUs that a list asks for are in the allocation, and how many it asks for. */
static uint64_t gpus_held(const NodeAlloc *alloc, const char *list, uint64_t *asked)
{
    g_autoptr(GArray) items = gres_list_parse(list, NULL, NULL);
    const struct gres_item *item = &g_array_index(items, struct gres_item, 0);
    uint64_t held = 0;
    for (size_t i = 0; i < alloc->n_gres; i++)
        if (g_str_equal(alloc->gres[i]->name, item->name) &&
            (!*item->type || g_str_equal(alloc->gres[i]->type, item->type)))
            held += alloc->gres[i]->count;
    *asked = item->count;
    return held;
}

static void gres_check(const Shape *shape, const struct placement *placement)
{
    bool whole = shape->sharing == SHAPE__SHARING__EXCLUSIVE;
    uint64_t asked = 0, total = 0;
    for (size_t i = 0; i < placement->count && !whole; i++) {
        const NodeAlloc *alloc = placement->allocs[i];
        uint64_t gpus = gpus_held(alloc, "gpu", &asked), held;
        g_assert_cmpuint(alloc->cpus, >=, gpus * shape->cpus_per_gpu);
        if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU)
            g_assert_cmpuint(alloc->memory_mib, ==, gpus * shape->memory_mib);
        if (shape->tasks_per_gpu)
            g_assert_cmpuint(alloc->tasks, <=, gpus * shape->tasks_per_gpu);
        if (*shape->gres_per_node) {
            held = gpus_held(alloc, shape->gres_per_node, &asked);
            g_assert_cmpuint(held, ==, asked);
        }
        if (*shape->gres_per_task) {
            held = gpus_held(alloc, shape->gres_per_task, &asked);
            g_assert_cmpuint(held, ==, asked * alloc->tasks);
        }
        if (*shape->gres_per_job)
            total += gpus_held(alloc, shape->gres_per_job, &asked);
    }
    if (*shape->gres_per_job && !whole)
        g_assert_cmpuint(total, ==, asked);
}

static void alloc_check(const struct site *site, const Shape *shape, size_t node,
                        const NodeAlloc *alloc)
{
    const Hardware *size = &node_line(site, node)->size;
    g_autoptr(Bitmap) cpus = bitmap_unpack(alloc->cpu_ids, size->cpus);
    g_autoptr(Bitmap) reserved = config_reserved_cpus(node_line(site, node), size);
    g_assert_true(site->open[node]);
    g_assert_false(reserved && bitmap_intersects(cpus, reserved));
    g_assert_cmpuint(bitmap_count(cpus), ==, alloc->cpus);
    g_assert_cmpuint(alloc->cpus, >=, shape->min_cpus_per_node);
    g_assert_cmpuint(alloc->tasks, >=, 1);
    uint64_t at_once = shape->overcommit ? 1 : alloc->tasks;
    g_assert_cmpuint(alloc->cpus, >=, at_once * MAX(shape->cpus_per_task, 1));
    if (shape->tasks_per_node)
        g_assert_cmpuint(alloc->tasks, <=, shape->tasks_per_node);
    bool counts_tasks = shape->tasks || (shape->tasks_per_gpu && *shape->gres_per_job);
    if (shape->tasks_per_node && !counts_tasks)
        g_assert_cmpuint(alloc->tasks, ==, shape->tasks_per_node);
    if (shape->tasks_per_socket)
        g_assert_cmpuint(alloc->tasks, <=, (uint64_t)shape->tasks_per_socket * size->sockets);
    if (shape->sharing == SHAPE__SHARING__EXCLUSIVE)
        g_assert_cmpuint(alloc->cpus, ==, size->cpus - (reserved ? bitmap_count(reserved) : 0));
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE)
        g_assert_cmpuint(alloc->memory_mib, ==, shape->memory_mib);
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU && !shape->threads_per_core)
        g_assert_cmpuint(alloc->memory_mib, ==, shape->memory_mib * alloc->cpus);
    if (site->config->select_unit != SELECT_CPU && !node_line(site, node)->reserved_cpus)
        BITMAP_FOREACH(cpu, cpus)
            g_assert_true(bitmap_test(cpus, cpu ^ (size->threads_per_core - 1)));
}

static void placement_check(const struct site *site, const Shape *shape,
                            const struct placement *placement)
{
    size_t count = placement->count;
    size_t odd = 0;
    uint64_t tasks = 0;
    uint32_t nodes = 0;
    for (size_t i = 0; i < count; i++) {
        alloc_check(site, shape, placement->nodes[i], placement->allocs[i]);
        g_assert_cmpuint(nodes, <, 1U << placement->nodes[i]);
        nodes |= 1U << placement->nodes[i];
        odd += placement->nodes[i] % 2;
        tasks += placement->allocs[i]->tasks;
    }
    g_assert_cmpuint(count, >=, shape->min_nodes);
    g_assert_true(!shape->max_nodes || count <= shape->max_nodes);
    g_assert_true(!shape->tasks || tasks == MAX(shape->tasks, count));
    g_assert_true(!*shape->required_nodes || nodes & 1U << 1);
    g_assert_true(!*shape->excluded_nodes || !(nodes & 1U << 2));
    g_assert_true(!shape->contiguous || placement->nodes[count - 1] - *placement->nodes < count);
    g_assert_true(!g_str_equal(shape->constraint, "odd") || odd == count);
    g_assert_true(!g_str_equal(shape->constraint, "[even|odd]") || odd == count || odd == 0);
    g_assert_true(!g_str_equal(shape->constraint, "odd*2") || odd >= 2);
}

static void neighbours_check(const struct site *site, const struct job *job, size_t node)
{
    for (size_t i = 0; i < site->jobs->len; i++) {
        const struct job *other = &g_array_index(site->jobs, struct job, i);
        bool private = job->tenant.excludes_other_users || other->tenant.excludes_other_users;
        for (size_t j = 0; private && j < other->placement->count; j++)
            if (other->placement->nodes[j] == node)
                g_assert_cmpuint(other->tenant.uid, ==, job->tenant.uid);
    }
}

static void grants_enter(struct site *site, size_t node, const NodeAlloc *alloc, bool holds)
{
    for (size_t i = 0; i < alloc->n_gres; i++) {
        const Grant *grant = alloc->gres[i];
        for (size_t k = 0; k < grant->n_devices; k++) {
            g_assert_true((site->gpus[node] >> grant->devices[k] & 1) != holds);
            site->gpus[node] ^= 1U << grant->devices[k];
        }
        if (!grant->n_devices)
            site->scratch[node] += holds ? grant->count : -grant->count;
        g_assert_cmpuint(site->scratch[node], <=, SCRATCH);
    }
}

static void ledger_enter(struct site *site, const struct job *job, bool holds)
{
    for (size_t i = 0; i < job->placement->count; i++) {
        size_t node = job->placement->nodes[i];
        const NodeAlloc *alloc = job->placement->allocs[i];
        g_autoptr(Bitmap) cpus = bitmap_unpack(alloc->cpu_ids, MAX_CPUS);
        BITMAP_FOREACH(cpu, cpus) {
            g_assert_true(site->held[node][cpu] != holds);
            site->held[node][cpu] = holds;
        }
        site->memory[node] += holds ? alloc->memory_mib : -alloc->memory_mib;
        if (site->config->node_settings->memory_is_scheduled)
            g_assert_cmpuint(site->memory[node], <=, node_line(site, node)->size.memory_mib);
        grants_enter(site, node, alloc, holds);
        neighbours_check(site, job, node);
        (holds ? inventory_claim : inventory_release)(site->inventory, node, alloc, job->tenant,
                                                      CLAIM_ALL);
        g_assert_cmpuint(inventory_memory_used(site->inventory, node), ==, site->memory[node]);
    }
}

static void job_end(struct site *site)
{
    size_t index = between(site, 0, site->jobs->len - 1);
    struct job job = g_array_index(site->jobs, struct job, index);
    g_array_remove_index_fast(site->jobs, index);
    ledger_enter(site, &job, false);
    placement_free(job.placement);
}

/* A job that was judged to fit must start, at the latest when all others have ended. */
static void job_start(struct site *site)
{
    Shape shape = shape_make(site);
    g_autoptr(Demand) demand =
        demand_new(site->inventory,
                   &g_array_index(site->config->partitions, struct partition_config, 0), &shape);
    g_assert_true((demand->verdict == VERDICT_FITS) == (demand->fault == NULL));
    if (demand->fault)
        return;
    struct job job = { .tenant = { between(site, 1, 3), demand->excludes_other_users } };
    while (!(job.placement = placement_find(site->inventory, demand, job.tenant.uid, NULL))) {
        g_assert_cmpuint(site->jobs->len, >, 0);
        job_end(site);
    }
    placement_check(site, &shape, job.placement);
    gres_check(&shape, job.placement);
    g_assert_cmpuint(job.placement->count, >=, demand->least_nodes);
    g_assert_cmpuint(job.placement->cpus, >=, demand->least_cpus);
    ledger_enter(site, &job, true);
    g_array_append_val(site->jobs, job);
    site->started++;
}

static void test_random_sites(void)
{
    for (uint32_t seed = 0; seed < 200; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GArray) jobs = g_array_new(false, false, sizeof(struct job));
        struct site site = { .random = random, .jobs = jobs };
        site_make(&site);
        for (int turn = 0; turn < 200; turn++)
            job_start(&site);
        while (jobs->len > 0)
            job_end(&site);
        g_assert_cmpuint(site.started, >, 0);
        for (size_t node = 0; node < site.config->nodes->len; node++)
            g_assert_cmpuint(inventory_cpus_used(site.inventory, node), ==, 0);
        inventory_free(site.inventory);
        config_free(site.config);
    }
}

/* Returns whether the demand outlived one node's opening or closing. */
static bool renewal_check(struct site *site)
{
    const struct partition_config *partition =
        &g_array_index(site->config->partitions, struct partition_config, 0);
    Shape shape = shape_make(site);
    g_autoptr(Demand) old = demand_new(site->inventory, partition, &shape);
    size_t node = between(site, 0, (int)site->config->nodes->len - 1);
    inventory_node_open(site->inventory, node, site->open[node] = !site->open[node]);
    if (!demand_renew(old, site->inventory))
        return false;
    g_autoptr(Demand) fresh = demand_new(site->inventory, partition, &shape);
    g_assert_cmpint(old->verdict, ==, fresh->verdict);
    g_assert_cmpstr(old->unavailable, ==, fresh->unavailable);
    g_assert_true(bitmap_equals(old->candidates, fresh->candidates));
    return true;
}

static void test_a_renewed_demand_is_as_a_new_one(void)
{
    unsigned renewed = 0;
    for (uint32_t seed = 0; seed < 100; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct site site = { .random = random };
        site_make(&site);
        for (int turn = 0; turn < 100; turn++)
            renewed += renewal_check(&site);
        inventory_free(site.inventory);
        config_free(site.config);
    }
    g_assert_cmpuint(renewed, >, 1000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/placement/random-sites", test_random_sites);
    g_test_add_func("/placement/renewal", test_a_renewed_demand_is_as_a_new_one);
    return g_test_run();
}
