/*
 * Requests for steps. One that fits starts at once. The others wait in lines, one for each distinct
 * request, so that when a step ends only the first of each line need be tried, oldest first.
 */
#include <inttypes.h>

#include "core/step/private.h"
#include "model/gres.h"

struct step_line {
    struct step_table *step_table;
    GBytes *key;
    struct step_demand *demand;
    GQueue sessions;
    uint32_t turn_slot;
};

static uint64_t line_arrival(const struct step_line *line)
{
    return ((const struct session *)line->sessions.head->data)->arrival;
}

static bool line_precedes(const void *first, const void *second)
{
    return line_arrival(first) < line_arrival(second);
}

static void line_free(void *data)
{
    struct step_line *line = data;
    g_bytes_unref(line->key);
    step_demand_free(line->demand);
    g_free(line);
}

void step_lines_init(struct step_table *step_table)
{
    step_table->lines = g_hash_table_new_full(g_bytes_hash, g_bytes_equal, NULL, line_free);
    step_table->turns = (struct heap){ line_precedes, offsetof(struct step_line, turn_slot) };
}

static const char *mpi_kind(const struct cluster *cluster, const StepCreate *create, GError **error)
{
    const char *detected = *create->detected_mpi ? create->detected_mpi : "none";
    return create->kind == STEP__KIND__TASKS
               ? mpi_kind_choose(cluster, create->mpi, detected, error)
               : "none";
}

static bool mpi_is_guessed(const struct cluster *cluster, const StepCreate *create)
{
    const char *usual = cluster->config->mpi_default;
    return create->kind == STEP__KIND__TASKS && !*create->mpi && !(usual && *usual);
}

static GBytes *line_key(const struct cluster *cluster, const StepCreate *create)
{
    StepCreate key = *create;
    key.token.len = key.time_limit = key.wait_seconds = 0;
    key.limits_wait = false;
    key.job = NULL;
    key.payload = NULL;
    key.mpi = (char *)mpi_kind(cluster, create, NULL);
    key.name = key.detected_mpi = key.submit_host = "";
    return message_pack(&key);
}

/* Takes the demand. */
static void line_join(struct cluster *cluster, struct step_table *step_table,
                      struct session *session, struct step_demand *demand)
{
    g_autoptr(GBytes) key = line_key(cluster, session->create);
    struct step_line *line = g_hash_table_lookup(step_table->lines, key);
    if (line) {
        step_demand_free(demand);
    } else {
        line = g_new(struct step_line, 1);
        *line = (struct step_line){ step_table, g_bytes_ref(key), demand };
        g_hash_table_insert(step_table->lines, line->key, line);
    }
    session->line = line;
    session->arrival = step_table->arrivals++;
    g_queue_push_tail_link(&line->sessions, &session->link);
    if (!line->turn_slot)
        heap_add(&step_table->turns, line);
}

void line_leave(struct session *session)
{
    struct step_line *line = g_steal_pointer(&session->line);
    struct step_table *step_table = line->step_table;
    heap_remove(&step_table->turns, line);
    g_queue_unlink(&line->sessions, &session->link);
    if (line->sessions.length)
        heap_add(&step_table->turns, line);
    else
        g_hash_table_remove(step_table->lines, line->key);
}

static bool job_check(const struct cluster *cluster, const struct job *job,
                      const StepCreate *create, GError **error)
{
    const Job *record = &job->record;
    if (!job_is_active(job))
        return fault_set(
            error, job_is_waiting(job) ? FAULT__CODE__STILL_PENDING : FAULT__CODE__ALREADY_DONE,
            "job %" PRIu64 " is %s%s%s", record->id, job_state_name(record->state),
            *record->cause ? ": " : "", record->cause);
    if (create->kind == STEP__KIND__INTERACTIVE && record->run->had_interactive_step)
        return fault_set(error, FAULT__CODE__DISABLED,
                         "job %" PRIu64 " has already had its interactive step", record->id);
    uint32_t used =
        create->kind == STEP__KIND__COPY ? record->run->next_copy : record->run->next_step;
    uint32_t limit = MIN(cluster->config->max_step_count ?: UINT32_MAX, FIRST_COPY_STEP / 2);
    return used < limit || fault_set(error, FAULT__CODE__STEP_LIMIT,
                                     "job %" PRIu64 " has had %u steps, and MaxStepCount is %u",
                                     record->id, used, limit);
}

/* The step that this request made when it was first sent, or a new one, or NULL if it must wait. */
static struct step *step_try(struct cluster *cluster, struct job *job, const StepCreate *create,
                             const struct step_demand *demand)
{
    struct step *earlier = step_find_by_token(job, create->token);
    if (earlier || job->record.state != JOB__STATE__RUNNING || job_awaits_prologs(job))
        return earlier;
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(uint32_t));
    Step *record = step_demand_place(job->step_table->pool, demand, places);
    if (!record)
        return NULL;
    message_text_set(&record->mpi, mpi_kind(cluster, create, NULL));
    record->mpi_is_guessed = mpi_is_guessed(cluster, create);
    return step_start(cluster, job, create, record, g_steal_pointer(&places));
}

/* Starts or refuses the first step of the line, unless it must go on waiting. */
static bool line_advance(struct cluster *cluster, struct job *job, struct step_line *line)
{
    struct session *session = line->sessions.head->data;
    struct step *step = NULL;
    if (job_check(cluster, job, session->create, &session->refusal) &&
        !(step = step_try(cluster, job, session->create, line->demand)))
        return false;
    line_leave(session);
    if (step)
        session_group_join(cluster, session, &step->session_group);
    effect_session_changed(cluster, session);
    return true;
}

static void step_lines_run(struct cluster *cluster, struct job *job)
{
    struct step_table *step_table = job->step_table;
    g_autoptr(GPtrArray) passed = g_ptr_array_new();
    /* Steps that overlap wait only while the job is suspended, and need no free CPU. */
    bool was_suspended = job->record.run->suspend_time;
    struct step_line *line;
    while ((line = heap_first(&step_table->turns)) &&
           (step_table->pool->free_cpus || was_suspended)) {
        if (line_advance(cluster, job, line))
            continue;
        heap_remove(&step_table->turns, line);
        g_ptr_array_add(passed, line);
    }
    for (guint i = 0; i < passed->len; i++)
        heap_add(&step_table->turns, g_ptr_array_index(passed, i));
}

void waiting_steps_wake(struct cluster *cluster, struct job *job)
{
    if (!job->step_table || job->step_table->steps_to_retry || !job->step_table->turns.count)
        return;
    job->step_table->steps_to_retry = true;
    g_ptr_array_add(cluster->steps->steps_to_retry, job);
}

void waiting_steps_run(struct cluster *cluster)
{
    for (guint i = 0; i < cluster->steps->steps_to_retry->len; i++) {
        struct job *job = g_ptr_array_index(cluster->steps->steps_to_retry, i);
        job->step_table->steps_to_retry = false;
        step_lines_run(cluster, job);
    }
    g_ptr_array_set_size(cluster->steps->steps_to_retry, 0);
}

void waiting_steps_prune(struct cluster *cluster, struct job *job)
{
    GList *lines = g_hash_table_get_values(job->step_table->lines);
    for (const GList *link = lines; link; link = link->next) {
        struct step_line *line = link->data;
        if (job_is_active(job) && step_demand_is_possible(job->step_table->pool, line->demand))
            continue;
        for (guint left = line->sessions.length; left > 0; left--) {
            struct session *session = line->sessions.head->data;
            if (job_check(cluster, job, session->create, &session->refusal))
                fault_set(&session->refusal, FAULT__CODE__NODE_CONFIG,
                          "the job has lost a node that the step needs");
            line_leave(session);
            effect_session_changed(cluster, session);
        }
    }
    g_list_free(lines);
}

/* Rules out the nodes that lack the kind, and refuses if the step cannot do without them. */
static bool mpi_nodes_keep(const struct job *job, const char *kind, struct step_demand *demand,
                           GError **error)
{
    const struct node *lacking = NULL;
    BITMAP_FOREACH(place, demand->candidates) {
        if (node_serves_mpi(job->nodes[place], kind))
            continue;
        if (!lacking || bitmap_test(demand->required, place))
            lacking = job->nodes[place];
        bitmap_clear(demand->candidates, place);
    }
    return !lacking || step_demand_is_possible(job->step_table->pool, demand) ||
           node_mpi_refuse(lacking, kind, error);
}

static bool step_is_in_way(const struct step *step, const struct step_demand *demand)
{
    bool all_named = bitmap_count(demand->required) >= demand->least_nodes;
    for (guint i = 0; i < step->places->len && !step->record->overlaps; i++)
        if (bitmap_test(all_named ? demand->required : demand->candidates, step_place(step, i)))
            return true;
    return false;
}

static char *wait_cause(const struct job *job, const struct step_demand *demand)
{
    if (job->record.state == JOB__STATE__SUSPENDED)
        return g_strdup_printf("job %" PRIu64 " is suspended", job->record.id);
    if (job_awaits_prologs(job))
        return g_strdup("the job's prologs are running");
    const GList *link = job->step_table->running.head;
    while (link && !step_is_in_way(link->data, demand))
        link = link->next;
    if (!link)
        return g_strdup("other steps hold what it needs");

    const Step *holder = ((const struct step *)link->data)->record;
    uint64_t cpus = 0, memory = 0;
    for (size_t i = 0; i < holder->n_allocs; i++) {
        cpus += holder->allocs[i]->cpus;
        memory += holder->allocs[i]->memory_mib;
    }
    GString *cause = g_string_new(NULL);
    g_string_printf(cause, "step %" PRIu64 ".%u (%.80s) holds %" PRIu64 " CPU%s", holder->job_id,
                    holder->id, holder->name, cpus, cpus == 1 ? "" : "s");
    if (memory)
        g_string_append_printf(cause, " and %" PRIu64 " MiB", memory);
    if (holder->n_allocs && holder->allocs[0]->n_gres)
        grants_format(g_string_append(cause, " and "), holder->allocs[0]->gres,
                      holder->allocs[0]->n_gres, false);
    g_string_append_printf(cause, " on %.200s", holder->nodes);
    if (job->step_table->running.length > 1)
        g_string_append_printf(cause, ", and the job has %u more running",
                               job->step_table->running.length - 1);
    return g_string_free(cause, false);
}

static bool request_check(const StepCreate *create, GError **error)
{
    if (!create->job || !create->payload || !create->token.len)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the request for a step lacks its job, its tasks or its token");
    if (!message_enum_is_known(&step__kind__descriptor, (int)create->kind))
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "this controller has no such kind of step");
    return strlen(create->name) <= MAX_JOB_NAME_BYTES ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "the step's name has %zu bytes, and the limit is %u", strlen(create->name),
                     MAX_JOB_NAME_BYTES);
}

/* The nodes that the step excludes, with those that lack its features. Caller frees. */
static char *exclusions_widen(const struct cluster *cluster, const struct job *job,
                              const Shape *shape, GError **error)
{
    g_autoptr(Constraint) wanted =
        inventory_constraint_parse(cluster->inventory, shape->constraint, error);
    if (!wanted)
        return NULL;
    if (wanted->quotas->len || wanted->alternatives->len) {
        fault_set(error, FAULT__CODE__INVALID_FEATURE,
                  "a step's --constraint cannot have counts or brackets");
        return NULL;
    }
    g_autoptr(GString) names = g_string_new(shape->excluded_nodes);
    size_t kept = 0;
    for (size_t place = 0; place < job->step_table->pool->count; place++) {
        const struct node *node = job->nodes[place];
        if (job->step_table->pool->pool_nodes[place].lost)
            continue;
        if (bitmap_test(wanted->nodes, node->index))
            kept++;
        else
            g_string_append_printf(names, "%s%s", names->len ? "," : "", node->record->name);
    }
    if (!kept)
        fault_set(error, FAULT__CODE__NODE_CONFIG, "none of the job's nodes has the features %.80s",
                  shape->constraint);
    return kept ? g_strdup(names->str) : NULL;
}

static struct step_demand *demand_read(const struct cluster *cluster, const struct job *job,
                                       const StepCreate *create, GError **error)
{
    if (!create->shape || !*create->shape->constraint)
        return step_demand_new(job->step_table->pool, create, error);
    StepCreate narrowed = *create;
    Shape shape = *create->shape;
    narrowed.shape = &shape;
    g_autofree char *excluded = shape.excluded_nodes =
        exclusions_widen(cluster, job, create->shape, error);
    return excluded ? step_demand_new(job->step_table->pool, &narrowed, error) : NULL;
}

static struct step_demand *demand_admit(struct cluster *cluster, struct job *job,
                                        const StepCreate *create, GError **error)
{
    const char *mpi = mpi_kind(cluster, create, error);
    if (!mpi || !job_check(cluster, job, create, error))
        return NULL;
    if (!step_table_obtain(cluster, job)) {
        fault_set(error, FAULT__CODE__SYSTEM, "the job's record of its nodes is damaged");
        return NULL;
    }
    g_autoptr(StepDemand) demand = demand_read(cluster, job, create, error);
    return demand && mpi_nodes_keep(job, mpi, demand, error) ? g_steal_pointer(&demand) : NULL;
}

struct session *cluster_step_request(struct cluster *cluster, const struct actor *actor,
                                     const StepCreate *create, void *holder, char **wait,
                                     GError **error)
{
    if (!request_check(create, error) ||
        !cluster_job_id_check(cluster, actor, create->job->id, FAULT__CODE__ACCESS_DENIED, error))
        return NULL;
    struct job *job = job_resolve(cluster, create->job, error);
    /* Not even an administrator, since the tasks would run as the job's owner. */
    if (!job ||
        (actor->caller->uid != job->record.uid && !job_other_user_refuse(actor, job, error)))
        return NULL;
    struct step *step = step_find_by_token(job, create->token);
    g_autoptr(StepDemand) demand = NULL;
    if (!step) {
        waiting_steps_run(cluster);
        if (!(demand = demand_admit(cluster, job, create, error)))
            return NULL;
        step = step_try(cluster, job, create, demand);
    } else {
        step_payload_restore(cluster, step, create->payload);
    }

    struct session *session = session_create(actor, job->record.id, holder);
    session->is_owner = true;
    if (step) {
        session_group_join(cluster, session, &step->session_group);
        return session;
    }
    *wait = wait_cause(job, demand);
    session->create = create;
    line_join(cluster, job->step_table, session, g_steal_pointer(&demand));
    return session;
}
