/* Which nodes can serve a kind of MPI. */
#include "core/job/job.h"
#include "model/mpi_kind.h"

const char *mpi_kind_choose(const struct cluster *cluster, const char *typed, const char *detected,
                            GError **error)
{
    const char *usual = cluster->config->mpi_default;
    if (!*typed && *detected)
        typed = usual && *usual ? usual : detected;
    const struct mpi_kind *kind = mpi_kind_find(*typed ? typed : "none");
    if (!kind)
        fault_set(error, FAULT__CODE__INVALID_MPI,
                  "there is no MPI type \"%.40s\": srun --mpi=list names them", typed);
    return kind ? kind->name : NULL;
}

bool node_serves_mpi(const struct node *node, const char *kind)
{
    if (g_str_equal(kind, "none") || !node->agent)
        return true;
    for (size_t i = 0; i < node->agent->n_mpi_kinds; i++)
        if (g_str_equal(node->agent->mpi_kinds[i], kind))
            return true;
    return false;
}

bool node_mpi_refuse(const struct node *node, const char *kind, GError **error)
{
    return fault_set(error, FAULT__CODE__INVALID_MPI,
                     "node %s lacks the helper for the MPI type %s", node->record->name, kind);
}

const struct node *mpi_nodes_narrow(const struct cluster *cluster, const struct demand *demand,
                                    struct bitmap *nodes)
{
    const struct node *lacking = NULL;
    if (!*demand->shape->mpi)
        return NULL;
    BITMAP_FOREACH(index, nodes) {
        if (node_serves_mpi(cluster_node(cluster, index), demand->shape->mpi))
            continue;
        if (!lacking || (demand->required && bitmap_test(demand->required, index)))
            lacking = cluster_node(cluster, index);
        bitmap_clear(nodes, index);
    }
    return lacking;
}

const struct node *mpi_obstacle(const struct cluster *cluster, const struct demand *demand)
{
    if (!*demand->shape->mpi)
        return NULL;
    g_autoptr(Bitmap) nodes = bitmap_copy(demand->candidates);
    const struct node *lacking = mpi_nodes_narrow(cluster, demand, nodes);
    return demand_nodes_suffice(demand, nodes) ? NULL : lacking;
}
