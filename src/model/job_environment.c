#include "model/job_environment.h"

#include <string.h>

#include "base/input_limits.h"
#include "base/units.h"
#include "model/entity.h"
#include "model/gres.h"
#include "model/job.h"

/* Each follows "SLURM_". A star stands for any ending. Steps' variables are here too. */
static const char *const generated_variables[] = {
    "ARRAY_*",        "CLUSTER_NAME",
    "CPU_BIND*",      "CPU_FREQ_REQ",
    "CPUS_ON_NODE",   "CPUS_PER_*",
    "DIST_PLANESIZE", "DISTRIBUTION",
    "EXPORT_ENV",     "GET_USER_ENV",
    "GPU_BIND",       "GPUS*",
    "GTIDS",          "JOB_*",
    "JOBID",          "LAUNCH_NODE_IPADDR",
    "LOCALID",        "MEM_BIND*",
    "MEM_PER_*",      "NNODES",
    "NODEID",         "NODELIST",
    "NPROCS",         "NTASKS*",
    "OPEN_MODE",      "OVERCOMMIT",
    "PRIO_PROCESS",   "PROCID",
    "PTY_*",          "RESTART_COUNT",
    "SHARDS_ON_NODE", "SRUN_COMM_*",
    "STEP_*",         "STEPID",
    "SUBMIT_*",       "TASK_PID",
    "TASKS_PER_NODE", "THREADS_PER_CORE",
    "TOPOLOGY_ADDR*", "TRES_BIND",
    "TRES_PER_TASK",  "UMASK",
};

static bool name_matches(const char *variable, const char *pattern)
{
    size_t length = strcspn(pattern, "*");
    return strncmp(variable, pattern, length) == 0 &&
           (pattern[length] == '*' || variable[length] == '=' || variable[length] == '\0');
}

bool job_variable_is_generated(const char *variable)
{
    if (!g_str_has_prefix(variable, "SLURM_"))
        return name_matches(variable, "SLURMD_NODENAME");
    for (size_t i = 0; i < G_N_ELEMENTS(generated_variables); i++)
        if (name_matches(variable + strlen("SLURM_"), generated_variables[i]))
            return true;
    return false;
}

bool job_variable_selects_gpus(const char *variable)
{
    for (const struct gpu_variable *known = gpu_variables; known->name; known++)
        if (name_matches(variable, known->name))
            return true;
    return false;
}

/* The caller appends the value, and then calls entry_end(). */
static GString *entry_start(GString *packed, const char *name)
{
    return g_string_append_c(g_string_append(packed, name), '=');
}

static void entry_end(GString *packed)
{
    g_string_append_c(packed, '\0');
}

void environment_add(GString *packed, const char *name, const char *value)
{
    entry_end(g_string_append(entry_start(packed, name), value));
}

static void number_add(GString *packed, const char *name, uint64_t number)
{
    count_format(entry_start(packed, name), number);
    entry_end(packed);
}

static void given_text_add(GString *packed, const char *name, const char *value)
{
    if (value && *value)
        environment_add(packed, name, value);
}

static void given_number_add(GString *packed, const char *name, uint64_t number)
{
    if (number)
        number_add(packed, name, number);
}

typedef uint32_t alloc_count(const NodeAlloc *alloc);

static uint32_t alloc_cpus(const NodeAlloc *alloc)
{
    return alloc->cpus;
}

static uint32_t alloc_tasks(const NodeAlloc *alloc)
{
    return alloc->tasks;
}

/* As in "2(x3),1". */
static void per_node_add(GString *packed, const char *name, NodeAlloc *const *allocs, size_t nodes,
                         alloc_count *count)
{
    entry_start(packed, name);
    for (size_t first = 0, end; first < nodes; first = end) {
        uint32_t value = count(allocs[first]);
        for (end = first + 1; end < nodes; end++)
            if (count(allocs[end]) != value)
                break;
        count_format(g_string_append(packed, first ? "," : ""), value);
        if (end - first > 1)
            g_string_append_printf(packed, "(x%zu)", end - first);
    }
    entry_end(packed);
}

static void identity_add(GString *packed, const struct job_facts *facts)
{
    const Job *job = facts->job;
    number_add(packed, "SLURM_JOB_ID", job->id);
    number_add(packed, "SLURM_JOBID", job->id);
    number_add(packed, "SLURM_JOB_UID", job->uid);
    number_add(packed, "SLURM_JOB_GID", job->gid);
    given_text_add(packed, "SLURM_JOB_USER", facts->user);
    given_text_add(packed, "SLURM_CLUSTER_NAME", facts->cluster);
    given_number_add(packed, "SLURM_RESTART_COUNT", job->attempt);
    if (!job->terms)
        return;
    environment_add(packed, "SLURM_JOB_NAME", job->terms->name);
    given_text_add(packed, "SLURM_JOB_ACCOUNT", job->terms->account);
    given_text_add(packed, "SLURM_JOB_QOS", qos_name_shown(job->terms->qos));
    given_text_add(packed, "SLURM_JOB_DEPENDENCY", job->terms->dependency);
}

static void array_add(GString *packed, const ArrayPart *array)
{
    number_add(packed, "SLURM_ARRAY_JOB_ID", array->job_id);
    number_add(packed, "SLURM_ARRAY_TASK_ID", array->task);
    number_add(packed, "SLURM_ARRAY_TASK_COUNT", array->count);
    number_add(packed, "SLURM_ARRAY_TASK_MIN", array->min);
    number_add(packed, "SLURM_ARRAY_TASK_MAX", array->max);
    number_add(packed, "SLURM_ARRAY_TASK_STEP", MAX(array->step, 1));
}

static void run_add(GString *packed, const struct job_facts *facts)
{
    const Job *job = facts->job;
    const Run *run = job->run;
    environment_add(packed, "SLURM_JOB_PARTITION", job_partition(job));
    if (!run)
        return;
    if (run->entitlements) {
        given_text_add(packed, "SLURM_JOB_RESERVATION", run->entitlements->reservation);
        given_text_add(packed, "SLURM_JOB_LICENSES", run->entitlements->licenses);
    }
    environment_add(packed, "SLURM_JOB_NODELIST", run->nodes);
    environment_add(packed, "SLURM_NODELIST", run->nodes);
    number_add(packed, "SLURM_JOB_NUM_NODES", run->n_allocs);
    number_add(packed, "SLURM_NNODES", run->n_allocs);
    per_node_add(packed, "SLURM_JOB_CPUS_PER_NODE", run->allocs, run->n_allocs, alloc_cpus);
    per_node_add(packed, "SLURM_TASKS_PER_NODE", run->allocs, run->n_allocs, alloc_tasks);

    uint64_t tasks = facts->shape->tasks ?: (uint64_t)facts->shape->tasks_per_node * run->n_allocs;
    given_number_add(packed, "SLURM_NTASKS", tasks);
    given_number_add(packed, "SLURM_NPROCS", tasks);

    /* A job with no limit is said to end in a year. */
    uint64_t minutes = job->terms ? job->terms->time_limit : 0;
    if (minutes == 0 || minutes == MINUTES_UNLIMITED)
        minutes = 365 * 24 * 60;
    number_add(packed, "SLURM_JOB_START_TIME", (uint64_t)run->start_time);
    number_add(packed, "SLURM_JOB_END_TIME", (uint64_t)run->start_time + minutes * 60);
}

static void per_task_add(GString *packed, uint32_t cpus, const char *gres)
{
    if (!cpus && !*gres)
        return;
    given_number_add(packed, "SLURM_CPUS_PER_TASK", cpus);
    entry_start(packed, "SLURM_TRES_PER_TASK");
    if (cpus)
        count_format(g_string_append(packed, "cpu="), cpus);
    entry_end(g_string_append(g_string_append(packed, cpus && *gres ? "," : ""), gres));
}

void environment_gpus_add(GString *packed, const char *name, const char *list)
{
    g_autoptr(GArray) items = list && *list ? gres_list_parse(list, NULL, NULL) : NULL;
    size_t count = 0;
    for (guint i = 0; items && i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        if (g_str_equal(item->name, GRES_GPU))
            g_string_append_printf(count++ ? g_string_append_c(packed, ',')
                                           : entry_start(packed, name),
                                   "%s%s%" PRIu64, item->type, *item->type ? ":" : "", item->count);
    }
    if (count)
        entry_end(packed);
}

static void distribution_add(GString *packed, const char *distribution)
{
    if (g_str_has_prefix(distribution, "plane=")) {
        environment_add(packed, "SLURM_DISTRIBUTION", "plane");
        environment_add(packed, "SLURM_DIST_PLANESIZE", distribution + strlen("plane="));
    } else {
        given_text_add(packed, "SLURM_DISTRIBUTION", distribution);
    }
}

static void shape_add(GString *packed, const Shape *shape)
{
    given_number_add(packed, "SLURM_NTASKS_PER_NODE", shape->tasks_per_node);
    given_number_add(packed, "SLURM_NTASKS_PER_SOCKET", shape->tasks_per_socket);
    given_number_add(packed, "SLURM_NTASKS_PER_CORE", shape->tasks_per_core);
    given_number_add(packed, "SLURM_THREADS_PER_CORE", shape->threads_per_core);
    given_number_add(packed, "SLURM_OVERCOMMIT", shape->overcommit);
    per_task_add(packed, shape->cpus_per_task, shape->gres_per_task);
    environment_gpus_add(packed, "SLURM_GPUS", shape->gres_per_job);
    environment_gpus_add(packed, "SLURM_GPUS_PER_SOCKET", shape->gres_per_socket);
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU)
        given_number_add(packed, "SLURM_MEM_PER_CPU", shape->memory_mib);
    else if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE)
        given_number_add(packed, "SLURM_MEM_PER_NODE", shape->memory_mib);
}

static void details_add(GString *packed, const Details *details)
{
    given_text_add(packed, "SLURM_SUBMIT_DIR", details->submit_dir);
    given_text_add(packed, "SLURM_SUBMIT_HOST", details->submit_host);
    distribution_add(packed, details->distribution);
    if (details->open_mode != DETAILS__OPEN_MODE__SITE_DEFAULT)
        environment_add(packed, "SLURM_OPEN_MODE",
                        details->open_mode == DETAILS__OPEN_MODE__APPEND ? "a" : "t");
}

void job_environment_add(GString *packed, const struct job_facts *facts)
{
    identity_add(packed, facts);
    if (facts->job->array)
        array_add(packed, facts->job->array);
    run_add(packed, facts);
    shape_add(packed, facts->shape);
    details_add(packed, facts->details);
}

static void topology_add(GString *packed, const char *path, const char *node)
{
    g_string_append_printf(packed, "SLURM_TOPOLOGY_ADDR=%s%s%s", path, *path ? "." : "", node);
    entry_end(packed);
    g_string_append(packed, "SLURM_TOPOLOGY_ADDR_PATTERN=");
    for (const char *level = *path ? path : NULL; level; level = strchr(level + 1, '.'))
        g_string_append(packed, "switch.");
    g_string_append(packed, "node");
    entry_end(packed);
}

static void node_add(GString *packed, const struct job_facts *facts)
{
    number_add(packed, "SLURM_PRIO_PROCESS", 0);
    environment_add(packed, "SLURMD_NODENAME", facts->node);
    topology_add(packed, facts->switch_path ?: "", facts->node);
}

void batch_environment_add(GString *packed, const struct job_facts *facts)
{
    job_environment_add(packed, facts);
    const Run *run = facts->job->run;
    if (facts->node_index < run->n_allocs)
        number_add(packed, "SLURM_CPUS_ON_NODE", run->allocs[facts->node_index]->cpus);
    number_add(packed, "SLURM_NODEID", facts->node_index);
    number_add(packed, "SLURM_PROCID", 0);
    number_add(packed, "SLURM_LOCALID", 0);
    number_add(packed, "SLURM_GTIDS", 0);
    node_add(packed, facts);
    environment_add(packed, "HOSTNAME", facts->node);
    environment_add(packed, "ENVIRONMENT", "BATCH");
}

/* What an srun within the step takes as its defaults, in place of the job's. */
static void step_shape_add(GString *packed, const struct job_facts *facts, const Step *step,
                           uint32_t tasks)
{
    number_add(packed, "SLURM_NNODES", step->n_allocs);
    number_add(packed, "SLURM_NTASKS", tasks);
    number_add(packed, "SLURM_NPROCS", tasks);
    per_node_add(packed, "SLURM_TASKS_PER_NODE", step->allocs, step->n_allocs, alloc_tasks);
    if (step->cpus_per_task > 1 || facts->shape->cpus_per_task)
        per_task_add(packed, step->cpus_per_task, facts->shape->gres_per_task);
    distribution_add(packed, step->distribution);
}

void step_environment_add(GString *packed, const struct job_facts *facts,
                          const struct step_facts *local)
{
    const Step *step = local->step;
    job_environment_add(packed, facts);
    node_add(packed, facts);
    if (step->kind != STEP__KIND__INTERACTIVE && !local->keeps_job_shape)
        step_shape_add(packed, facts, step, local->layout->task_count);
    number_add(packed, "SLURM_STEP_ID", step->id);
    number_add(packed, "SLURM_STEPID", step->id);
    environment_add(packed, "SLURM_STEP_NODELIST", step->nodes);
    number_add(packed, "SLURM_STEP_NUM_NODES", step->n_allocs);
    number_add(packed, "SLURM_STEP_NUM_TASKS", local->layout->task_count);
    per_node_add(packed, "SLURM_STEP_TASKS_PER_NODE", step->allocs, step->n_allocs, alloc_tasks);
    number_add(packed, "SLURM_NODEID", local->node_index);
    number_add(packed, "SLURM_CPUS_ON_NODE",
               step->allocs[local->node_index]->cpus
                   ?: facts->job->run->allocs[facts->node_index]->cpus);
    g_string_append_printf(packed, "SLURM_UMASK=%04o%c", local->umask & 0777, '\0');

    const uint32_t *ranks = task_layout_ranks(local->layout, local->node_index);
    entry_start(packed, "SLURM_GTIDS");
    for (uint32_t i = 0; i < task_layout_count(local->layout, local->node_index); i++)
        count_format(g_string_append(packed, i ? "," : ""), ranks[i]);
    entry_end(packed);
}

void task_environment_add(GString *packed, uint32_t rank, uint32_t local_rank)
{
    number_add(packed, "SLURM_PROCID", rank);
    number_add(packed, "SLURM_LOCALID", local_rank);
}

static guint name_hash(const void *entry)
{
    guint hash = 5381;
    for (const char *at = entry; *at != '='; at++)
        hash = hash * 33 + (guchar)*at;
    return hash;
}

static gboolean name_equal(const void *first, const void *second)
{
    return strncmp(first, second, strcspn(first, "=") + 1) == 0;
}

char **environment_merge(const ProtobufCBinaryData *layers, size_t count)
{
    GPtrArray *entries = g_ptr_array_sized_new(128);
    g_autoptr(GHashTable) places = g_hash_table_new(name_hash, name_equal);
    for (size_t i = 0; i < count; i++) {
        char *entry = (char *)layers[i].data;
        size_t left = layers[i].len;
        /* Bytes after the last NUL are no entry, and neither is a string with no "=". */
        for (char *end; left > 0 && (end = memchr(entry, '\0', left)); entry = end + 1) {
            left -= (size_t)(end - entry) + 1;
            if (!strchr(entry, '='))
                continue;
            guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, entry));
            if (place) {
                entries->pdata[place - 1] = entry;
            } else {
                g_ptr_array_add(entries, entry);
                g_hash_table_insert(places, entry, GUINT_TO_POINTER(entries->len));
            }
        }
    }
    g_ptr_array_add(entries, NULL);
    return (char **)g_ptr_array_free(entries, false);
}
