/* Submissions. Nothing is made, and no id is used, until every check has passed. */
#include "core/placement/placement.h"
#include "core/policy/policy.h"
#include "core/request/private.h"
#include "core/reservation/reservation.h"
#include "core/schedule/schedule.h"
#include <inttypes.h>
#include <sys/wait.h>

enum { MAX_TIMELINE_NOTES = 32 };

static const Terms no_terms = TERMS__INIT;
static const Shape no_shape = SHAPE__INIT;
static const Payload no_payload = PAYLOAD__INIT;
static const Details no_details = DETAILS__INIT;

static bool size_check(const char *what, size_t size, size_t limit, GError **error)
{
    return size <= limit || fault_set(error, FAULT__CODE__TOO_LARGE,
                                      "%s %zu bytes, and the limit is %zu", what, size, limit);
}

static bool kind_check(const Submit *submit, GError **error)
{
    if (!message_enum_is_known(&job__kind__descriptor, (int)submit->kind))
        return fault_set(error, FAULT__CODE__UNSUPPORTED,
                         "this controller has no such kind of job");
    if (submit->kind == JOB__KIND__BATCH ? submit->immediate : *submit->array || submit->payload)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "only a batch job has a script or an array, and it cannot be immediate");
    return true;
}

static bool submission_check(const struct cluster *cluster, const struct actor *actor,
                             const Submit *submit, GError **error)
{
    const JobSpec *spec = submit->spec;
    const Payload *payload = submit->payload ?: &no_payload;
    if (!spec || (!submit->payload && submit->kind == JOB__KIND__BATCH))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the submission has no %s",
                         spec ? "script" : "options");
    if (actor->caller->uid == 0 && cluster->config->disable_root_jobs)
        return fault_set(error, FAULT__CODE__INVALID_USER,
                         "DisableRootJobs keeps root from running jobs");
    if (cluster->config->requires_time_limit && !(spec->terms && spec->terms->time_limit))
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT,
                         "this cluster requires a time limit: give --time");
    return kind_check(submit, error) &&
           wckey_check(cluster, actor->caller->uid, spec->details ? spec->details->wckey : "",
                       error) &&
           size_check("the script has", payload->script.len, MAX_SCRIPT_BYTES, error) &&
           size_check("the environment has", payload->environment.len, MAX_ENVIRONMENT_BYTES,
                      error) &&
           size_check("the script's arguments have", payload->invocation.len, MAX_ENVIRONMENT_BYTES,
                      error) &&
           size_check("the array's indexes take", strlen(submit->array), MAX_SPEC_BYTES, error) &&
           spec_size_check(spec, error) &&
           terms_check(actor, spec->terms ? spec->terms : &no_terms, &no_terms, error) &&
           details_check(actor, spec->details ? spec->details : &no_details, &no_details, error);
}

static struct task_set *tasks_read(const struct cluster *cluster, const char *text, ArrayPart *part,
                                   GError **error)
{
    g_autoptr(GError) fault = NULL;
    g_autoptr(TaskSet) tasks = task_set_parse(text, &part->throttle, &fault);
    uint32_t limit = cluster->config->max_array_size;
    if (!tasks) {
        fault_set(error, FAULT__CODE__INVALID_ARRAY, "%s", fault->message);
        return NULL;
    }
    part->count = task_set_count(tasks);
    uint32_t most = MIN(cluster->config->max_array_tasks ?: MAX_ARRAY_TASKS, MAX_ARRAY_TASKS);
    if (part->count == 0 || part->count > most) {
        fault_set(error, FAULT__CODE__INVALID_ARRAY, "the array has %u tasks, and may have 1 to %u",
                  part->count, most);
        return NULL;
    }
    task_set_next(tasks, 0, &part->min);
    part->max = task_set_max(tasks);
    part->step = task_set_step(tasks);
    if (limit && part->max >= limit) {
        fault_set(error, FAULT__CODE__INVALID_ARRAY,
                  "the array has index %u, and MaxArraySize=%u allows indexes up to %u", part->max,
                  limit, limit - 1);
        return NULL;
    }
    return g_steal_pointer(&tasks);
}

static bool room_check(const struct cluster *cluster, uint32_t tasks, GError **error)
{
    uint64_t limit = cluster->config->max_job_count;
    return !limit || cluster->unfinished_tasks + tasks <= limit ||
           fault_set(error, FAULT__CODE__QUEUE_FULL,
                     "the queue has %" PRIu64 " jobs, and %u more would pass MaxJobCount=%" PRIu64,
                     cluster->unfinished_tasks, tasks, limit);
}

/* The time limit that the job would get wherever it started, or 0 if that depends on where. */
static uint32_t default_minutes(const struct cluster *cluster, struct shape *shape)
{
    uint32_t minutes = 0;
    SHAPE_PART_FOREACH(shape_part, shape) {
        uint32_t here = partition_default_minutes(shape_part_info(cluster, shape_part));
        if (shape_part != shape_part_at(shape, 0) && here != minutes)
            return 0;
        minutes = here;
    }
    return minutes;
}

static bool deadline_check(const struct cluster *cluster, const Terms *terms, GPtrArray *notes,
                           GError **error)
{
    static const char problem[] = "the job's time does not fit between its start and its deadline";
    if (terms_too_late_time(terms) > MAX(cluster->now, terms->begin_time))
        return true;
    if (terms->deadline < cluster->now)
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT, "the deadline has already passed");
    if (cluster->config->enforce_partition_limits != ENFORCE_NO)
        return fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT, "%s", problem);
    note_add(notes, "%s, so it will not run", problem);
    return true;
}

static void terms_default(const struct cluster *cluster, const struct actor *actor,
                          struct shape *shape, Terms *terms)
{
    /* With a deadline and no limit, a job gets what is left when it starts. */
    if (!terms->time_limit && !terms->deadline) {
        uint32_t minutes = default_minutes(cluster, shape);
        terms->time_limit = minutes ? MAX(minutes, terms->time_min) : 0;
    }
    if (terms->hold && !actor_is_operator(actor))
        terms->hold = TERMS__HOLD__BY_USER;
    if (terms->requeue == TERMS__CHOICE__SITE_DEFAULT)
        terms->requeue =
            cluster->config->requeue_by_default ? TERMS__CHOICE__YES : TERMS__CHOICE__NO;
}

static void forecast_make(struct cluster *cluster, const struct shape_part *shape_part,
                          const Job *job, Submitted *best)
{
    int64_t start;
    g_autoptr(Placement) placement = backfill_forecast(cluster, job, shape_part, &start);
    if (!placement || (best->start_time && best->start_time <= start))
        return;
    g_autofree char *nodes = placement_hostlist(cluster, placement);
    best->start_time = start;
    best->cpus = placement->cpus;
    message_text_set(&best->nodes, nodes);
    message_text_set(&best->partition, shape_part_info(cluster, shape_part)->name);
}

/* The answer to --test-only. */
static Submitted *forecast(struct cluster *cluster, const Job *job, struct shape *shape,
                           GError **error)
{
    AUTO_MESSAGE Submitted *best = message_new(&submitted__descriptor);
    g_autoptr(GError) obstacle = NULL;
    SHAPE_PART_FOREACH(shape_part, shape)
        if (shape_part_evaluate(shape, shape_part, job->terms, obstacle ? NULL : &obstacle) ==
            VERDICT_FITS)
            forecast_make(cluster, shape_part, job, best);
    if (!best->start_time) {
        fault_set(error, obstacle ? fault_code(obstacle) : FAULT__CODE__NODE_CONFIG, "%s",
                  obstacle ? obstacle->message : "no set of nodes could run the job");
        return NULL;
    }
    best->job_id = job->id;
    return g_steal_pointer(&best);
}

/* A job that is refused here stays on record as failed, since it has used an id. */
static bool immediate_start(struct cluster *cluster, struct job *job, GError **error)
{
    schedule_run(cluster);
    if (job_is_active(job))
        return true;
    struct job_copy copy;
    const Job *explained = job_view(job, &copy);
    bool is_over_limit = job->group && queue_explain(cluster, job, &copy);
    Job__Reason reason = explained->reason;
    g_autofree char *cause = g_strdup_printf(
        "the job could not start at once (%s)",
        *explained->cause ? explained->cause
                          : message_enum_name(&job__reason__descriptor, (int)reason));
    if (job_is_waiting(job))
        job_end(cluster, job,
                (struct job_result){ JOB__STATE__FAILED, reason, cause, W_EXITCODE(1, 0) });
    if (is_over_limit)
        return fault_set(error, FAULT__CODE__OVER_QUOTA, "%s: %s",
                         message_enum_name(&job__reason__descriptor, (int)reason), cause);
    bool awaits_event = reason == JOB__REASON__Dependency || reason == JOB__REASON__BeginTime;
    return fault_set(error, awaits_event ? FAULT__CODE__DEPENDENCY : FAULT__CODE__NODES_BUSY, "%s",
                     cause);
}

static Submitted *job_accept(struct cluster *cluster, const Submit *submit, const Job *record,
                             struct task_set *tasks, struct shape *shape, const GPtrArray *notes,
                             GError **error)
{
    Details details = submit->spec->details ? *submit->spec->details : no_details;
    g_autofree char *wckey = *details.wckey ? NULL : wckey_default(cluster, record->uid);
    details.wckey = wckey ?: details.wckey;
    g_autoptr(GBytes) packed = message_pack(&details);
    cluster->last_job_id = record->id;
    struct job *job = job_create(cluster, record, tasks, shape);
    job_details_set(cluster, job, packed, details.mail_types);
    job_needs_set(job);
    job->is_new = true;
    stats_submission_count(cluster, job);
    job_touch(cluster, job);
    for (size_t i = 0; i < MIN(submit->n_notes, MAX_TIMELINE_NOTES); i++)
        timeline_add(cluster, job, "%.1024s", submit->notes[i]);
    for (guint i = 0; notes && i < MIN(notes->len, MAX_TIMELINE_NOTES); i++)
        timeline_add(cluster, job, "%s", (const char *)g_ptr_array_index(notes, i));
    reviews_run(cluster);
    if (submit->immediate && !immediate_start(cluster, job, error))
        return NULL;

    Submitted *submitted = message_new(&submitted__descriptor);
    submitted->job_id = record->id;
    return submitted;
}

Submitted *cluster_submit(struct cluster *cluster, const struct actor *actor, const Submit *submit,
                          GPtrArray *notes, GError **error)
{
    if (!submission_check(cluster, actor, submit, error))
        return NULL;
    const JobSpec *spec = submit->spec;
    Terms terms = spec->terms ? *spec->terms : no_terms;
    ArrayPart part = ARRAY_PART__INIT;
    g_autoptr(TaskSet) tasks = NULL;
    if (*submit->array && !(tasks = tasks_read(cluster, submit->array, &part, error)))
        return NULL;
    Shape request = spec->shape ? *spec->shape : no_shape;
    const char *mpi = mpi_kind_choose(cluster, submit->mpi, submit->detected_mpi, error);
    if (!mpi)
        return NULL;
    request.mpi = g_str_equal(mpi, "none") ? "" : (char *)mpi;
    struct actor submitter = *actor;
    submitter.host = spec->details ? spec->details->submit_host : NULL;
    g_autoptr(SharedShape) shape = shape_admit(cluster, &submitter, &request, &terms, notes, error);
    if (!shape ||
        !terms_assoc_qos_resolve(cluster, actor->caller->uid, shape, &terms, notes, error) ||
        !entitlements_check(cluster, actor, actor_id(actor), shape, &terms, error) ||
        !deadline_check(cluster, &terms, notes, error) ||
        !room_check(cluster, MAX(part.count, 1), error))
        return NULL;
    g_autofree char *dependency =
        dependencies_check(cluster, terms.dependency, NULL, NULL, notes, error);
    if (!dependency)
        return NULL;
    terms.dependency = dependency;
    bool time_may_shrink = !terms.time_limit;
    terms_default(cluster, actor, shape, &terms);
    if (!terms_limits_check(cluster, actor->caller->uid, shape, &terms, MAX(part.count, 1),
                            time_may_shrink, notes, error))
        return NULL;
    if (submit->kind != JOB__KIND__BATCH)
        terms.requeue = TERMS__CHOICE__NO;

    Job record = JOB__INIT;
    record.id = part.job_id = MAX(cluster->last_job_id + 1, cluster->config->first_job_id);
    record.uid = actor->caller->uid;
    record.user = (char *)(actor->name ?: "");
    record.gid = actor->caller->gid;
    record.kind = submit->kind;
    record.submit_time = cluster->now;
    record.terms = &terms;
    record.array = tasks ? &part : NULL;
    if (submit->test_only)
        return forecast(cluster, &record, shape, error);
    mail_address_review(submit->spec->details, notes);
    return job_accept(cluster, submit, &record, g_steal_pointer(&tasks), shape, notes, error);
}
