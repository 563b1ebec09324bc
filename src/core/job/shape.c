/* Jobs that ask for the same share one shape, and with it the work of fitting it to partitions. */
#include "base/units.h"
#include "core/job/private.h"

struct shape *shape_intern(struct cluster *cluster, GBytes *packed)
{
    struct shape *shape = g_hash_table_lookup(cluster->job_table->shapes, packed);
    if (shape)
        return shape_ref(shape);
    Shape *request = message_unpack_bytes(&shape__descriptor, packed, NULL);
    if (!request)
        return NULL;
    shape = g_new(struct shape, 1);
    *shape = (struct shape){ .packed = bytes_copy(packed), .request = request, .cluster = cluster };
    g_hash_table_insert(cluster->job_table->shapes, shape->packed, shape);
    return shape_ref(shape);
}

struct shape *shape_ref(struct shape *shape)
{
    shape->refs++;
    return shape;
}

void shape_unref(struct shape *shape)
{
    if (!shape || --shape->refs)
        return;
    g_hash_table_remove(shape->cluster->job_table->shapes, shape->packed);
    g_clear_pointer(&shape->parts, g_array_unref);
    g_bytes_unref(shape->packed);
    message_free(shape->request);
    g_free(shape);
}

static void shape_part_clear(void *shape_part)
{
    g_clear_pointer(&((struct shape_part *)shape_part)->demand, demand_free);
    g_clear_pointer(&((struct shape_part *)shape_part)->needs, message_free);
}

static uint32_t max_time_of(const struct shape *shape, int partition)
{
    return shape->request->ignores_max_time
               ? MINUTES_UNLIMITED
               : cluster_partition(shape->cluster, partition)->info->max_time;
}

GArray *shape_parts(struct shape *shape)
{
    if (shape->parts)
        return shape->parts;
    shape->parts = g_array_new(false, false, sizeof(struct shape_part));
    g_array_set_clear_func(shape->parts, shape_part_clear);
    g_auto(GStrv) names = g_strsplit(shape->request->partitions, ",", -1);
    for (char **name = names; *name; name++) {
        struct shape_part shape_part = { .partition =
                                             config_partition_find(shape->cluster->config, *name) };
        if (shape_part.partition < 0)
            continue;
        shape_part.max_time = max_time_of(shape, shape_part.partition);
        g_array_append_val(shape->parts, shape_part);
    }
    return shape->parts;
}

const struct demand *shape_part_demand(struct shape *shape, struct shape_part *shape_part)
{
    struct cluster *cluster = shape->cluster;
    if (shape_part->demand && !demand_renew(shape_part->demand, cluster->inventory))
        shape_part_clear(shape_part);
    if (!shape_part->demand) {
        struct partition_config partition = *cluster_partition(cluster, shape_part->partition);
        PartitionInfo info = *partition.info;
        info.max_nodes = shape->request->ignores_max_nodes ? 0 : info.max_nodes;
        info.min_nodes = shape->request->ignores_min_nodes ? 0 : info.min_nodes;
        partition.info = &info;
        shape_part->demand = demand_new(cluster->inventory, &partition, shape->request);
        cluster->effort += cluster->nodes->len;
    }
    return shape_part->demand;
}

static void shape_parts_drop(void *packed, void *shape, void *context)
{
    g_clear_pointer(&((struct shape *)shape)->parts, g_array_unref);
}

void shapes_parts_drop(struct cluster *cluster)
{
    g_hash_table_foreach(cluster->job_table->shapes, shape_parts_drop, NULL);
}

static void shape_max_times_renew(void *packed, void *value, void *context)
{
    struct shape *shape = value;
    SHAPE_PART_FOREACH(shape_part, shape)
        shape_part->max_time = max_time_of(shape, shape_part->partition);
}

void shapes_max_times_renew(struct cluster *cluster)
{
    g_hash_table_foreach(cluster->job_table->shapes, shape_max_times_renew, NULL);
}

enum verdict shape_part_evaluate(struct shape *shape, struct shape_part *shape_part,
                                 const Terms *terms, GError **error)
{
    const PartitionInfo *partition = shape_part_info(shape->cluster, shape_part);
    const struct demand *demand = shape_part_demand(shape, shape_part);
    if (demand->verdict < VERDICT_OVER_LIMIT && terms_least_minutes(terms) > shape_part->max_time) {
        g_autoptr(GString) cause = g_string_new("the job asks for a time of ");
        minutes_format(cause, terms_least_minutes(terms), DURATION_FULL);
        g_string_append_printf(cause, ", and partition %s allows ", partition->name);
        minutes_format(cause, partition->max_time, DURATION_FULL);
        fault_set(error, FAULT__CODE__INVALID_TIME_LIMIT, "%s", cause->str);
        return VERDICT_OVER_LIMIT;
    }
    if (demand->fault) {
        g_propagate_error(error, g_error_copy(demand->fault));
        return demand->verdict;
    }
    const struct node *lacking = mpi_obstacle(shape->cluster, demand);
    if (lacking) {
        node_mpi_refuse(lacking, demand->shape->mpi, error);
        return VERDICT_NEVER;
    }
    if (partition->state != PARTITION_INFO__STATE__DOWN)
        return VERDICT_FITS;
    fault_set(error, FAULT__CODE__PARTITION_CONFIG, "partition %s is down", partition->name);
    return VERDICT_UNAVAILABLE;
}
