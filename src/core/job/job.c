/* A job's record in memory: making it, changing its parts and letting it go. */
#include "core/job/private.h"

/* Replaces a string that a record on the stack, or another job, has only lent. */
static void text_own(char **field)
{
    const char *lent = g_steal_pointer(field);
    message_text_set(field, lent);
}

/* Terms with no name leave the job's as it is. */
static void terms_take(struct cluster *cluster, struct job *job, const Terms *terms)
{
    if (job->record.terms && !g_str_equal(job_terms(job)->dependency, terms->dependency))
        job->watching = false;
    if (terms->name && g_strcmp0(job->name, terms->name) != 0) {
        singleton_queue_leave(cluster, job);
        g_free(job->name);
        job->name = g_strdup(terms->name);
    }
    job_terms_intern(cluster, job, terms);
    terms = job_terms(job);
    job_assoc_qos_set(cluster, job, terms);
    if (!job->singleton_link)
        singleton_queue_join(cluster, job);
    /* A waiting job's review works out the rest. */
    job->record.priority = terms->hold ? 0 : terms->fixed_priority ?: MAX(job->record.priority, 1);
}

/* Interned, since many jobs share it. A job of 0.1.0 has none, so it takes the registry's. */
static char *owner_name(const struct cluster *cluster, const Job *record)
{
    const Entity *user = *record->user ? NULL : registry_user(cluster->registry, record->uid);
    return (char *)g_intern_string(user ? user->name : record->user);
}

struct job *job_create(struct cluster *cluster, const Job *record, struct task_set *tasks,
                       struct shape *shape)
{
    struct job *job = g_new(struct job, 1);
    *job = (struct job){ .record = *record };
    job->record.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&job__descriptor);
    job->record.terms = NULL;
    job->record.user = owner_name(cluster, record);
    job->record.run = record->run ? message_copy(record->run) : NULL;
    text_own(&job->record.cause);
    text_own(&job->record.requested_gres);
    text_own(&job->record.relay);
    if (record->array)
        array_join(cluster, job, record->array, tasks);
    terms_take(cluster, job, record->terms);
    job_shape_set(job, shape);
    job_index_add(cluster->jobs, job);
    job_counters_update(cluster, job, 1);
    job_review_want(cluster, job);
    cluster->events->job_created(cluster, job);
    return job;
}

void job_destroy(struct cluster *cluster, struct job *job)
{
    cluster->events->job_destroyed(cluster, job);
    cluster->events->job_dequeue(cluster, job);
    if (job->timer_slot)
        heap_remove(&cluster->job_table->timers, job);
    job_counters_update(cluster, job, -1);
    singleton_queue_leave(cluster, job);
    if (job->record.array)
        array_leave(job);
    job_index_remove(cluster->jobs, job);
    shape_unref(job->shape);
    job_details_drop(job);
    message_text_set(&job->record.cause, NULL);
    message_text_set(&job->record.requested_gres, NULL);
    message_text_set(&job->record.relay, NULL);
    job_assoc_qos_set(cluster, job, NULL);
    job_terms_intern(cluster, job, NULL);
    g_free(job->name);
    message_free(job->record.run);
    g_free(job->nodes);
    g_free(job);
}

void job_terms_set(struct cluster *cluster, struct job *job, const Terms *terms)
{
    cluster->events->job_dequeue(cluster, job); /* It may be changing its rank. */
    job_counters_update(cluster, job, -1);
    terms_take(cluster, job, terms);
    job_counters_update(cluster, job, 1);
    job_touch(cluster, job);
}

void job_hold_set(struct cluster *cluster, struct job *job, Terms__Hold hold)
{
    Terms terms = *job_terms(job);
    terms.hold = hold;
    job->record.special_exit = false;
    if (hold == TERMS__HOLD__NOT_HELD && job_terms(job)->hold != TERMS__HOLD__NOT_HELD)
        terms.fixed_priority = 0;
    job_terms_set(cluster, job, &terms);
}

void job_shape_set(struct job *job, struct shape *shape)
{
    bool was_counted = job->is_counted; /* Its partitions may be changing. */
    if (was_counted)
        shape->cluster->events->job_count(shape->cluster, job, -1);
    shape_ref(shape);
    shape_unref(job->shape);
    job->shape = shape;
    if (was_counted)
        shape->cluster->events->job_count(shape->cluster, job, 1);
    job->record.partitions = shape->request->partitions;
}

void job_needs_set(struct job *job)
{
    const struct demand *best = NULL;
    struct shape_part *likeliest = NULL;
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        const struct demand *demand = shape_part_demand(job->shape, shape_part);
        if (!best || demand->verdict < best->verdict) {
            best = demand;
            likeliest = shape_part;
        }
    }
    if (!best)
        return;
    job->record.node_count = job->record.requested_nodes = best->least_nodes;
    job->record.cpu_count = job->record.requested_cpus = best->least_cpus;
    job->record.requested_memory_mib = best->least_memory_mib;
    job->record.requested_billing = shape_part_billing(job->shape, likeliest);
    AUTO_MESSAGE NodeAlloc *gres = best->gres.asks ? message_new(&node_alloc__descriptor) : NULL;
    demand_gres_list(best, gres);
    gres_tres_set(job->shape->cluster, &job->record.requested_gres, &gres, gres != NULL);
    licenses_tres_append(job->shape->cluster, &job->record.requested_gres, best->shape->licenses);
}

bool job_view_is_matched(struct job_matcher *matcher, const struct job *job, const Job *view)
{
    ProtobufCBinaryData shape = binary_borrow(job->shape->packed);
    if (!job_matcher_reads_details(matcher))
        return job_matches(matcher, view, shape, (ProtobufCBinaryData){ 0 });
    g_autoptr(GBytes) details = job_details_pack(job);
    return job_matches(matcher, view, shape, binary_borrow(details));
}

bool job_is_matched(struct job_matcher *matcher, struct job *job)
{
    struct job_copy copy;
    return job_view_is_matched(matcher, job, job_view(job, &copy));
}

const Shape *job_shape_as_run(const struct cluster *cluster, const struct job *job)
{
    int partition = config_partition_find(cluster->config, job->record.run->partition);
    SHAPE_PART_FOREACH(shape_part, job->shape)
        if (shape_part->partition == partition)
            return shape_part_demand(job->shape, shape_part)->shape;
    return job->shape->request;
}

void job_touch(struct cluster *cluster, struct job *job)
{
    effect_job_save(cluster, job);
    job_review_want(cluster, job);
}

void job_reason_set(struct cluster *cluster, struct job *job, Job__Reason reason, const char *cause)
{
    if (job->record.reason == reason && g_str_equal(job->record.cause, cause ? cause : ""))
        return;
    job->record.reason = reason;
    message_text_set(&job->record.cause, cause);
    effect_job_save(cluster, job);
}
