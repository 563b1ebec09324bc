/* Changes to a job's request. They are made on a copy, which is checked whole and then put in. */
#include "core/policy/policy.h"
#include "core/request/private.h"
#include "core/reservation/reservation.h"
#include "model/file_pattern.h"
#include "model/job_field.h"

struct revision {
    JobSpec *spec;
    struct shape *shape; /* NULL if it stays as it is. */
    bool set_throttle;
    uint32_t throttle;
    struct bitmap *kept_nodes; /* NULL unless it shrinks. */
};

void revision_free(struct revision *revision)
{
    message_free(revision->spec);
    shape_unref(revision->shape);
    g_free(revision->kept_nodes);
    g_free(revision);
}

static bool period_check(const struct job *job, enum change_period period, const char *field,
                         GError **error)
{
    const char *state = job_state_name(job->record.state);
    if (period != CHANGE_ALWAYS && job_state_is_final(job->record.state))
        return fault_set(error, FAULT__CODE__ALREADY_DONE, "the job is %s", state);
    if (period == CHANGE_WHILE_PENDING && job->record.state != JOB__STATE__PENDING)
        return fault_set(error, FAULT__CODE__NOT_PENDING,
                         "the job is %s, and its %s can change only while it is pending", state,
                         strchr(field, '.') + 1);
    return true;
}

static bool right_check(const struct actor *actor, const struct job *job, enum change_right right,
                        const char *field, GError **error)
{
    /* What these fields name is used with the rights of the job's uid. */
    bool is_owner = actor->caller->uid == job->record.uid && actor_owns(actor, &job->record);
    if (right == BY_MANAGER || actor->is_admin || actor_is_granted(actor, field) ||
        (right == BY_OWNER && is_owner))
        return true;
    return fault_set(error, FAULT__CODE__ACCESS_DENIED, "only %s may change a job's %s",
                     right == BY_OWNER ? "its owner or an administrator" : "an administrator",
                     strchr(field, '.') + 1);
}

static char *stream_path_under(const char *name, const struct job *job, const Details *details,
                               enum job_stream stream)
{
    Terms terms = *job_terms(job);
    terms.name = (char *)name;
    Job named = job->record;
    named.terms = &terms;
    return batch_stream_path(details, stream, &(struct pattern_values){ .job = &named });
}

/* A name reaches the owner's files through %x, and through paths made of SLURM_JOB_NAME. */
static bool rename_check(const struct actor *actor, const struct job *job, const JobSpec *spec,
                         GError **error)
{
    const char *name = spec->terms->name;
    if (g_str_equal(name, job->name) ||
        right_check(actor, job, BY_OWNER, JOB_PATH(terms, name), NULL))
        return true;
    if (strchr(name, '/') || g_str_equal(name, ".."))
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "only its owner or an administrator may give a job a path for a name");
    for (enum job_stream stream = STREAM_INPUT; stream <= STREAM_ERROR; stream++) {
        g_autofree char *before = stream_path_under(job->name, job, spec->details, stream);
        g_autofree char *after = stream_path_under(name, job, spec->details, stream);
        if (!g_str_equal(before, after))
            return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                             "the job's files are named after it with %%x, so only its owner or "
                             "an administrator may rename it");
    }
    return true;
}

/* A part that `from` lacks has empty fields. */
static void field_copy(JobSpec *spec, const JobSpec *from, const char *path)
{
    g_auto(GStrv) names = g_strsplit(path, ".", 2);
    const ProtobufCFieldDescriptor *part =
        protobuf_c_message_descriptor_get_field_by_name(&job_spec__descriptor, names[0]);
    AUTO_MESSAGE void *empty = message_new(part->descriptor);
    const void *source = from ? G_STRUCT_MEMBER(void *, from, part->offset) : NULL;
    message_field_copy(G_STRUCT_MEMBER(void *, spec, part->offset), source ?: empty,
                       protobuf_c_message_descriptor_get_field_by_name(part->descriptor, names[1]));
}

static bool spec_packs_as(const JobSpec *spec, GBytes *packed)
{
    g_autoptr(GBytes) own = message_pack(spec);
    return g_bytes_equal(own, packed);
}

/* Adds each field to `copied`, except one that is fixed by now and is given the value it has. */
static bool fields_copy(const struct actor *actor, const struct job *job, JobSpec *spec,
                        const JobUpdate *update, GPtrArray *copied, GError **error)
{
    if (update->n_fields > 2 * job_field_count)
        return fault_set(error, FAULT__CODE__TOO_LARGE, "the update names %zu fields",
                         update->n_fields);
    for (size_t i = 0; i < update->n_fields; i++) {
        const char *path = update->fields[i];
        const struct job_field *field = job_field_find(path);
        if (!field || field->period == CHANGE_NEVER)
            return fault_set(error, FAULT__CODE__UNSUPPORTED, "a job's %.80s cannot be changed",
                             path);
        bool is_fixed = field->period == CHANGE_WHILE_PENDING && job_is_active(job);
        g_autoptr(GBytes) before = is_fixed ? message_pack(spec) : NULL;
        field_copy(spec, update->spec, path);
        if (!right_check(actor, job, field->right, path, error))
            return false;
        if (is_fixed && spec_packs_as(spec, before))
            continue;
        if (!period_check(job, field->period, path, error))
            return false;
        g_ptr_array_add(copied, update->fields[i]);
    }
    return true;
}

static bool update_names(const JobUpdate *update, const char *prefix)
{
    for (size_t i = 0; i < update->n_fields; i++)
        if (g_str_has_prefix(update->fields[i], prefix))
            return true;
    return false;
}

bool time_limit_shift(uint32_t *limit, int32_t change, GError **error)
{
    int64_t minutes = (int64_t)*limit + change;
    if (!*limit || *limit == MINUTES_UNLIMITED)
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT,
                         "there is no time limit to change by %d min", change);
    if (minutes <= 0 || minutes >= MINUTES_UNLIMITED)
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT,
                         "a limit of %u min cannot change by %d min", *limit, change);
    *limit = (uint32_t)minutes;
    return true;
}

static bool time_limit_check(const struct actor *actor, const struct job *job, Terms *terms,
                             const JobUpdate *update, GError **error)
{
    uint32_t before = job_terms(job)->time_limit;
    if (update->time_limit_change &&
        !time_limit_shift(&terms->time_limit, update->time_limit_change, error))
        return false;
    if (terms->time_limit == before)
        return true;
    if (!terms->time_limit)
        terms->time_limit = MINUTES_UNLIMITED;
    if (terms->time_min == job_terms(job)->time_min)
        terms->time_min = MIN(terms->time_min, terms->time_limit);
    return actor_is_operator(actor) || !before || terms->time_limit <= before ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "only an administrator may raise the time limit, which is %u min", before);
}

/* A priority of 0 is a hold, and any other ends one. */
static bool hold_check(const struct actor *actor, const struct job *job, Terms *terms,
                       const JobUpdate *update, GError **error)
{
    if (update_names(update, JOB_PATH(terms, fixed_priority))) {
        terms->hold = terms->fixed_priority ? TERMS__HOLD__NOT_HELD : TERMS__HOLD__BY_ADMIN;
        if (!terms->fixed_priority)
            terms->fixed_priority = job_terms(job)->fixed_priority;
    }
    if (actor_is_operator(actor) || terms->hold == job_terms(job)->hold)
        return true;
    if (terms->hold == TERMS__HOLD__BY_ADMIN)
        terms->hold = TERMS__HOLD__BY_USER;
    return job_terms(job)->hold != TERMS__HOLD__BY_ADMIN ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED, "an administrator has held the job");
}

static bool extras_check(const struct job *job, const JobUpdate *update, GError **error)
{
    if ((update->set_throttle || update->time_limit_change) &&
        !period_check(job, CHANGE_UNTIL_ENDED, NULL, error))
        return false;
    return !update->set_throttle || job->record.array ||
           fault_set(error, FAULT__CODE__INVALID_ARRAY, "only an array has a throttle");
}

/* NumCPUs is spread evenly over the nodes that the job needs. */
static bool cpus_revise(const struct job *job, Shape *shape, uint32_t cpus, GError **error)
{
    uint32_t nodes = MAX(MAX(shape->min_nodes, job->record.requested_nodes), 1);
    shape->min_cpus_per_node = (cpus - 1) / nodes + 1;
    return period_check(job, CHANGE_WHILE_PENDING, "shape.number of CPUs", error);
}

static bool exemptions_differ(struct cluster *cluster, const struct job *job, const Terms *terms)
{
    const Shape *before = job->shape->request;
    Shape after = *before;
    shape_exemptions_set(cluster, job->record.uid, terms, before->partitions, &after);
    return after.ignores_max_time != before->ignores_max_time ||
           after.ignores_max_nodes != before->ignores_max_nodes ||
           after.ignores_min_nodes != before->ignores_min_nodes;
}

static bool assoc_qos_revise(struct cluster *cluster, struct job *job,
                             const struct revision *revision, GPtrArray *notes, GError **error)
{
    Terms *terms = revision->spec->terms;
    Terms charged = *terms;
    if (!terms_assoc_qos_resolve(cluster, job->record.uid, revision->shape ?: job->shape, &charged,
                                 notes, error))
        return false;
    message_text_set(&terms->account, charged.account);
    message_text_set(&terms->qos, charged.qos);
    job_usage_count(cluster, job, -1); /* It is evaluated as if it were new. */
    bool is_allowed = terms_limits_check(cluster, job->record.uid, revision->shape ?: job->shape,
                                         terms, job_task_count(job), false, notes, error);
    job_usage_count(cluster, job, 1);
    return is_allowed;
}

JobSpec *job_spec_copy(const struct job *job)
{
    JobSpec *spec = message_new(&job_spec__descriptor);
    spec->terms = message_copy(job_terms(job));
    message_text_set(&spec->terms->name, job->name);
    spec->shape = message_copy(job->shape->request);
    spec->details = job_details_unpack(job);
    return spec;
}

struct revision *revision_new(struct cluster *cluster, const struct actor *actor, struct job *job,
                              const struct task_set *tasks, const JobUpdate *update,
                              GPtrArray *notes, GError **error)
{
    g_autoptr(Revision) revision = g_new(struct revision, 1);
    *revision =
        (struct revision){ job_spec_copy(job), NULL, update->set_throttle, update->throttle };
    JobSpec *spec = revision->spec;
    Terms *terms = spec->terms;
    AUTO_MESSAGE Details *details_before = message_copy(spec->details);
    g_autoptr(GPtrArray) copied = g_ptr_array_new();
    if (!extras_check(job, update, error) ||
        !fields_copy(actor, job, spec, update, copied, error) ||
        !rename_check(actor, job, spec, error))
        return NULL;
    JobUpdate effective = *update;
    effective.fields = (char **)copied->pdata;
    effective.n_fields = copied->len;
    update = &effective;
    if (!time_limit_check(actor, job, terms, update, error) ||
        !hold_check(actor, job, terms, update, error) || !spec_size_check(spec, error) ||
        !terms_check(actor, terms, job_terms(job), error) ||
        !details_check(actor, spec->details, details_before, error) ||
        (update_names(update, JOB_PATH(details, wckey)) &&
         !wckey_check(cluster, job->record.uid, spec->details->wckey, error)))
        return NULL;

    if (update_names(update, JOB_PATH(terms, dependency))) {
        g_autofree char *awaited =
            dependencies_check(cluster, terms->dependency, job, tasks, notes, error);
        if (!awaited)
            return NULL;
        message_text_set(&terms->dependency, awaited);
    }
    bool is_redirected = *update->kept_nodes && job->record.state == JOB__STATE__PENDING;
    if (is_redirected)
        message_text_set(&spec->shape->required_nodes, update->kept_nodes);
    else if (*update->kept_nodes &&
             !(revision->kept_nodes = shrinking_check(cluster, job, update->kept_nodes, error)))
        return NULL;
    if (update->cpu_count && !cpus_revise(job, spec->shape, update->cpu_count, error))
        return NULL;
    struct actor submitter = *actor;
    submitter.host = spec->details->submit_host;
    bool is_recharged = update_names(update, JOB_PATH(terms, account)) ||
                        update_names(update, JOB_PATH(terms, qos));
    if ((update_names(update, "shape.") || update->cpu_count || is_redirected ||
         (is_recharged && exemptions_differ(cluster, job, terms))) &&
        !(revision->shape = shape_admit(cluster, &submitter, spec->shape, terms, notes, error)))
        return NULL;
    if ((revision->shape || is_recharged) &&
        (!assoc_qos_revise(cluster, job, revision, notes, error) ||
         !entitlements_check(cluster, actor, job_owner(&job->record).user,
                             revision->shape ?: job->shape, terms, error)))
        return NULL;
    return g_steal_pointer(&revision);
}

static void throttle_set(struct cluster *cluster, struct array *array, uint32_t throttle)
{
    if (array->throttle == throttle)
        return;
    array->throttle = throttle;
    g_autoptr(GPtrArray) records = array_records(array);
    for (guint i = 0; i < records->len; i++) {
        struct job *job = g_ptr_array_index(records, i);
        job->record.array->throttle = throttle;
        queue_leave(cluster, job);
        if (!job_is_over(job))
            job_touch_soon(cluster, job);
    }
}

void revision_apply(struct cluster *cluster, struct job *job, const struct revision *revision)
{
    const JobSpec *spec = revision->spec;
    bool new_limit = spec->terms->time_limit != job_terms(job)->time_limit;
    job_terms_set(cluster, job, spec->terms);
    if (revision->shape) {
        job_shape_set(job, revision->shape);
        if (job_is_waiting(job))
            job_needs_set(job);
    }
    g_autoptr(GBytes) packed = message_pack(spec->details);
    job_details_set(cluster, job, packed, spec->details->mail_types);
    if (revision->set_throttle)
        throttle_set(cluster, job_array(job), revision->throttle);
    if (revision->kept_nodes)
        job_shrink(cluster, job, revision->kept_nodes);
    if (new_limit && job_is_active(job))
        order_countdown(cluster, job, EVERY_ALLOC);
}
