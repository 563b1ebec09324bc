/* An agent's link coming and going, and the settling of what each end believes: see agent.proto. */
#include "core/node/orphans.h"
#include "core/node/private.h"
#include "core/step/step.h"

enum { MAX_NODE_CPUS = 1 << 16 };

void stale_attempt_add(struct cluster *cluster, struct node *node, const AttemptId *id)
{
    g_array_append_vals(node->stale, id, 1);
    order_stale_terminate(cluster, node, id);
}

void stale_attempt_remove(struct cluster *cluster, struct node *node, const AttemptId *id)
{
    for (guint i = 0; i < node->stale->len; i++) {
        const AttemptId *stale = &g_array_index(node->stale, AttemptId, i);
        if (stale->job_id == id->job_id && stale->attempt == id->attempt) {
            g_array_remove_index_fast(node->stale, i);
            orphans_prune(cluster, node);
            node_refresh(cluster, node);
            return;
        }
    }
}

/* Repeats every order that the node may have missed. */
static void alloc_resend(struct cluster *cluster, struct job *job, size_t alloc_index,
                         bool launched)
{
    if (!job_is_active(job) || job->record.run->allocs[alloc_index]->given_up) {
        order_terminate(cluster, job, alloc_index);
        return;
    }
    if (launched)
        order_countdown(cluster, job, alloc_index);
    else
        order_launch(cluster, job, alloc_index);
    if (job->record.run->suspend_time)
        order_suspension(cluster, job, alloc_index);
    steps_resend(cluster, job, alloc_index);
}

static int running_last(const void *a, const void *b)
{
    const struct job *const *first = a, *const *second = b;
    return ((*first)->record.state == JOB__STATE__RUNNING) -
           ((*second)->record.state == JOB__STATE__RUNNING);
}

/* The link may break midway, so a job is stopped before another is given its CPUs. */
static GPtrArray *jobs_in_resending_order(const struct node *node)
{
    GPtrArray *jobs = node_jobs(node);
    g_ptr_array_sort(jobs, running_last);
    return jobs;
}

void node_launches_resend(struct cluster *cluster, struct node *node)
{
    g_autoptr(GPtrArray) jobs = jobs_in_resending_order(node);
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = jobs->pdata[i];
        size_t alloc_index;
        alloc_find(node, job, &alloc_index);
        job->launch_is_repeated |= alloc_index == 0;
        alloc_resend(cluster, job, alloc_index, false);
    }
}

/* Returns the jobs whose current attempt the agent has running. */
static GHashTable *running_attempts_sort_out(struct cluster *cluster, struct node *node,
                                             const Registration *registration, bool foreign)
{
    GHashTable *running = g_hash_table_new(NULL, NULL);
    for (size_t i = 0; i < registration->n_running; i++) {
        const AttemptId *id = registration->running[i];
        size_t alloc_index;
        struct job *job = foreign ? NULL : attempt_find(cluster, node, id, &alloc_index);
        if (job)
            g_hash_table_add(running, job);
        else if (foreign || !orphan_keep(cluster, node, id))
            stale_attempt_add(cluster, node, id);
    }
    orphans_prune(cluster, node);
    return running;
}

static void attempts_reconcile(struct cluster *cluster, struct node *node,
                               const Registration *registration, const char *loss)
{
    bool foreign = cluster->generation && registration->generation &&
                   registration->generation != cluster->generation;
    /* The store may have lost the end of an attempt, so one that is not listed may have run. */
    const char *doubt = foreign ? "has served another controller's store"
                        : node_is_new_to_era(cluster, node)
                            ? "no longer ran it when the store was recovered"
                            : NULL;
    g_array_set_size(node->stale, 0);
    effect_step_orders_drop(cluster, node);
    unkillable_allocs_reconcile(cluster, node, registration);
    for (size_t i = 0; i < registration->n_ended; i++) {
        const Ending *ending = registration->ended[i];
        if (!foreign)
            cluster_attempt_end(cluster, node->record->name, ending);
        else if (ending->id)
            order_forget(cluster, node, ending->id);
    }

    g_autoptr(GHashTable) running = running_attempts_sort_out(cluster, node, registration, foreign);
    g_autoptr(GPtrArray) jobs = jobs_in_resending_order(node);
    for (guint i = 0; i < jobs->len; i++) {
        struct job *job = g_ptr_array_index(jobs, i);
        size_t alloc_index;
        alloc_find(node, job, &alloc_index);
        bool launched = g_hash_table_contains(running, job);
        if (launched || (!doubt && job->record.run->allocs[alloc_index]->node_incarnation ==
                                       registration->incarnation)) {
            alloc_resend(cluster, job, alloc_index, launched);
        } else {
            g_autofree char *cause =
                g_strdup_printf("node %s %s", node->record->name, doubt ?: loss);
            alloc_lose(cluster, job, node, true, cause);
        }
    }
}

static bool hardware_is_sane(const Hardware *hardware)
{
    if (!hardware || !hardware->cpus || !hardware->sockets || !hardware->cores_per_socket ||
        !hardware->threads_per_core)
        return false;
    uint64_t cores = (uint64_t)hardware->sockets * hardware->cores_per_socket;
    return cores <= MAX_NODE_CPUS && cores * hardware->threads_per_core <= MAX_NODE_CPUS &&
           hardware->cpus <= MAX_NODE_CPUS;
}

static void clock_note(const struct cluster *cluster, struct node *node, const NodeLoad *load)
{
    if (load && load->time > 0)
        node->clock_offset_seconds = load->time - cluster->now;
}

static void agent_note(struct cluster *cluster, struct node *node, const Registration *registration)
{
    Registration facts = *registration;
    facts.n_running = facts.n_ended = 0;
    /* A launch may be repeated to a restarted agent before that has detected its GPUs anew. */
    if (!facts.devices && node->agent && node->agent->incarnation == facts.incarnation)
        facts.devices = node->agent->devices;
    AUTO_MESSAGE Registration *former = node->agent;
    node->agent = message_copy(&facts);
    isolation_end(cluster);
    clock_node_register(cluster, node);
    node->registration_time = cluster->now;
    node->connected = true;
    clock_note(cluster, node, registration->load);
    node->record->emulated = registration->emulated;
}

const char *cluster_node_register(struct cluster *cluster, const Registration *registration,
                                  GError **error)
{
    struct node *node = node_of_agent(cluster, registration->node);
    if (!node) {
        fault_set(error, FAULT__CODE__INVALID_NODE,
                  "no NodeName or NodeHostname in the configuration is \"%.255s\"",
                  registration->node);
        return NULL;
    }
    if (!hardware_is_sane(registration->hardware) ||
        (registration->machine && !hardware_is_sane(registration->machine))) {
        fault_set(error, FAULT__CODE__BAD_MESSAGE, "node %s must announce between 1 and %d CPUs",
                  node->record->name, MAX_NODE_CPUS);
        return NULL;
    }
    bool first_time = !node->record->found;
    agent_note(cluster, node, registration);
    const char *loss = node_registration_apply(cluster, node);
    node_mark_responding(cluster, node, first_time);
    node_hardware_check(cluster, node);
    attempts_reconcile(cluster, node, registration, loss);
    node->record->era = cluster->era;
    node_reboot_consider(cluster, node);
    node_touch(cluster, node);
    return node->record->name;
}

void cluster_node_heard(struct cluster *cluster, const char *name, const NodeLoad *load)
{
    struct node *node = node_find(cluster, name);
    if (!node || !node->connected)
        return;
    node->heard_us = cluster->clock.steady_us;
    isolation_end(cluster);
    clock_node_follow(cluster, node, load);
    if (node->silent)
        node_mark_responding(cluster, node, false);
    clock_note(cluster, node, load);
    if (load) {
        message_free(node->agent->load);
        node->agent->load = message_copy(load);
    }
}

void cluster_node_disconnect(struct cluster *cluster, const char *name)
{
    struct node *node = node_find(cluster, name);
    if (!node)
        return;
    node->connected = false;
    if (cluster->config->node_timeout_seconds == 0)
        cluster->node_timers->silence_check_us = 0;
    node_refresh(cluster, node);
}
