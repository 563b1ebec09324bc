/* The checks that a job's request must pass, when it is submitted and whenever it is changed. */
#include "base/names.h"
#include "core/request/private.h"
#include "core/reservation/reservation.h"
#include "model/gres.h"
#include "model/job_field.h"

static bool moment_is_valid(int64_t moment)
{
    const int64_t year_10000 = 253402300800;
    return moment >= 0 && moment < year_10000;
}

bool actor_is_granted(const struct actor *actor, const char *field)
{
    return actor->granted && names_contain(actor->granted, field);
}

static bool terms_rights_check(const struct actor *actor, const Terms *terms, const Terms *before,
                               GError **error)
{
    if (terms->nice < MIN(before->nice, 0) && !actor_is_granted(actor, JOB_PATH(terms, nice)))
        return fault_set(error, FAULT__CODE__INVALID_NICE,
                         "a nice value of %d is below 0, which takes an administrator",
                         terms->nice);
    if ((terms->fixed_priority != before->fixed_priority &&
         !actor_is_granted(actor, JOB_PATH(terms, fixed_priority))) ||
        (terms->site_factor != before->site_factor &&
         !actor_is_granted(actor, JOB_PATH(terms, site_factor))))
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "only an administrator may set a job's priority: use a nice value");
    return true;
}

bool terms_check(const struct actor *actor, const Terms *terms, const Terms *before, GError **error)
{
    if (strlen(terms->name) > MAX_JOB_NAME_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "the job's name has %zu bytes, and the limit is %u", strlen(terms->name),
                         MAX_JOB_NAME_BYTES);
    if (!message_enum_is_known(&terms__hold__descriptor, (int)terms->hold) ||
        !message_enum_is_known(&terms__choice__descriptor, (int)terms->requeue) ||
        !message_enum_is_known(&terms__choice__descriptor, (int)terms->kill_on_invalid_dependency))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE,
                         "the job's terms hold a choice that this controller does not know");
    if (!moment_is_valid(terms->begin_time) || !moment_is_valid(terms->deadline))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "a begin time or deadline must lie between the years 1970 and 9999");
    if (terms->time_limit && terms->time_min > terms->time_limit)
        return fault_set(error, FAULT__CODE__INVALID_TIME_MIN,
                         "the least time, %u min, is over the time limit, %u min", terms->time_min,
                         terms->time_limit);
    return actor_is_operator(actor) || terms_rights_check(actor, terms, before, error);
}

bool details_check(const struct actor *actor, const Details *details, const Details *before,
                   GError **error)
{
    if (!actor->is_admin && !actor_is_granted(actor, JOB_PATH(details, admin_comment)) &&
        !g_str_equal(details->admin_comment, before->admin_comment))
        return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                         "only an administrator may set AdminComment");
    if (!g_str_equal(details->work_dir, before->work_dir) && !g_path_is_absolute(details->work_dir))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the working directory \"%.200s\" is not an absolute path",
                         details->work_dir);
    return true;
}

bool spec_size_check(const JobSpec *spec, GError **error)
{
    size_t size = protobuf_c_message_get_packed_size(&spec->base);
    return size <= MAX_SPEC_BYTES ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "the job's options take %zu bytes, and the limit is %u", size, MAX_SPEC_BYTES);
}

static const PartitionInfo *partition_named(const struct cluster *cluster, const char *name)
{
    int index = config_partition_find(cluster->config, name);
    return index < 0 ? NULL : cluster_partition(cluster, index)->info;
}

/* The partition itself, or its alternate while it takes no new jobs. NULL if neither does. */
static const PartitionInfo *partition_taking_jobs(const struct cluster *cluster,
                                                  const PartitionInfo *partition)
{
    for (guint hops = 0; partition && hops < cluster->config->partitions->len; hops++) {
        if (partition->state != PARTITION_INFO__STATE__DRAIN &&
            partition->state != PARTITION_INFO__STATE__INACTIVE)
            return partition;
        partition = partition_named(cluster, partition->alternate);
    }
    return NULL;
}

/* For job_submit/all_partitions. */
static bool open_partitions_choose(const struct cluster *cluster, const struct actor *actor,
                                   GPtrArray *chosen)
{
    for (guint i = 0; i < cluster->config->partitions->len; i++) {
        const PartitionInfo *partition = cluster_partition(cluster, (int)i)->info;
        if (partition_taking_jobs(cluster, partition) == partition &&
            !(partition->refuses_root && actor->caller->uid == 0) &&
            (!partition->root_only || actor->is_admin) &&
            partition_entry_check(cluster, actor, partition, NULL))
            g_ptr_array_add(chosen, (void *)partition);
    }
    return chosen->len > 0;
}

/* Adds each partition of the list that takes new jobs to `chosen`, once. */
static bool partitions_choose(const struct cluster *cluster, const struct actor *actor,
                              const char *list, GPtrArray *chosen, GError **error)
{
    if (!*list && cluster->config->tries_all_partitions &&
        open_partitions_choose(cluster, actor, chosen))
        return true;
    int fallback = config_partition_default(cluster->config);
    if (!*list && fallback < 0)
        return config_partition_refuse(cluster->config, list, error);
    if (!*list)
        list = cluster_partition(cluster, fallback)->info->name;
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    g_autoptr(GError) denial = NULL;
    for (char **name = names; *name; name++) {
        const PartitionInfo *partition = partition_named(cluster, *name);
        if (!partition && (**name || name == names))
            return config_partition_refuse(cluster->config, **name ? *name : list, error);
        partition = partition_taking_jobs(cluster, partition);
        if (partition && partition->refuses_root && actor->caller->uid == 0)
            return fault_set(error, FAULT__CODE__INVALID_USER,
                             "DisableRootJobs keeps root out of partition %s", partition->name);
        if (partition && partition->root_only && !actor->is_admin)
            return fault_set(error, FAULT__CODE__ACCESS_DENIED,
                             "partition %s is for administrators only", partition->name);
        if (partition && !g_ptr_array_find(chosen, partition, NULL) &&
            partition_entry_check(cluster, actor, partition, denial ? NULL : &denial))
            g_ptr_array_add(chosen, (void *)partition);
    }
    if (denial && (!chosen->len || cluster->config->enforce_partition_limits == ENFORCE_ALL))
        return fault_set(error, fault_code(denial), "%s", denial->message);
    return chosen->len || fault_set(error, FAULT__CODE__PARTITION_UNAVAILABLE,
                                    "partition %.200s is drained or inactive", list);
}

/* With several partitions, the default is that of the one where the job starts. */
static void default_memory_fill(Shape *shape, const PartitionInfo *partition)
{
    if (partition->default_memory_per_gpu && shape_names_gres(shape))
        return;
    if (partition->default_memory_per_cpu) {
        shape->memory_scope = SHAPE__MEMORY_SCOPE__PER_CPU;
        shape->memory_mib = partition->default_memory_per_cpu;
    } else if (partition->default_memory_per_node) {
        shape->memory_scope = SHAPE__MEMORY_SCOPE__PER_NODE;
        shape->memory_mib = partition->default_memory_per_node;
    }
}

static struct shape *shape_settle(struct cluster *cluster, const Shape *request,
                                  const GPtrArray *partitions)
{
    g_autoptr(GString) names = g_string_new(NULL);
    for (guint i = 0; i < partitions->len; i++) {
        const PartitionInfo *partition = g_ptr_array_index(partitions, i);
        g_string_append(g_string_append(names, i ? "," : ""), partition->name);
    }
    Shape settled = *request;
    settled.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&shape__descriptor);
    settled.partitions = names->str;
    if (partitions->len == 1 && settled.memory_scope == SHAPE__MEMORY_SCOPE__UNSET)
        default_memory_fill(&settled, g_ptr_array_index(partitions, 0));
    g_autoptr(GBytes) packed = message_pack(&settled);
    return shape_intern(cluster, packed);
}

static bool shape_evaluate(struct shape *shape, const Terms *terms, GPtrArray *notes,
                           GError **error)
{
    enum enforce_limits enforce = shape->cluster->config->enforce_partition_limits;
    enum verdict best = VERDICT_NEVER;
    g_autoptr(GError) obstacle = NULL;
    SHAPE_PART_FOREACH(shape_part, shape) {
        g_autoptr(GError) fault = NULL;
        enum verdict verdict = shape_part_evaluate(shape, shape_part, terms, &fault);
        bool decisive = enforce == ENFORCE_ALL && verdict >= VERDICT_OVER_LIMIT;
        if (shape_part == shape_part_at(shape, 0) || verdict < best || decisive) {
            best = verdict;
            g_clear_error(&obstacle);
            obstacle = g_steal_pointer(&fault);
        }
        if (decisive)
            break;
    }
    /* A held job may be updated to fit before it is released. */
    if (best == VERDICT_NEVER && terms->hold && fault_code(obstacle) == FAULT__CODE__NODE_CONFIG)
        best = VERDICT_UNAVAILABLE;
    if (best == VERDICT_NEVER || (best == VERDICT_OVER_LIMIT && enforce != ENFORCE_NO)) {
        g_propagate_error(error, g_steal_pointer(&obstacle));
        return false;
    }
    if (obstacle)
        note_add(notes, "%s, so the job cannot start until %s changes", obstacle->message,
                 best == VERDICT_OVER_LIMIT ? "that limit" : "that");
    return true;
}

struct shape *shape_admit(struct cluster *cluster, const struct actor *actor, const Shape *request,
                          const Terms *terms, GPtrArray *notes, GError **error)
{
    g_autoptr(GPtrArray) partitions = g_ptr_array_new();
    if (!partitions_choose(cluster, actor, request_partitions(cluster, actor, request, terms),
                           partitions, error))
        return NULL;
    Shape exempted = *request;
    shape_exemptions_set(cluster, actor->caller->uid, terms,
                         ((const PartitionInfo *)partitions->pdata[0])->name, &exempted);
    g_autoptr(SharedShape) shape = shape_settle(cluster, &exempted, partitions);
    return shape_evaluate(shape, terms, notes, error) ? g_steal_pointer(&shape) : NULL;
}
