/* What people may do, and which partitions they may enter. */
#include "base/hostlist.h"
#include "base/names.h"
#include "core/request/private.h"

void cluster_actor_rank(const struct cluster *cluster, struct actor *actor)
{
    const Entity *user = registry_user(cluster->registry, actor->caller->uid);
    actor->is_admin |= user && user->level == ENTITY__LEVEL__Administrator;
    actor->is_operator = user && user->level == ENTITY__LEVEL__Operator;
}

bool uid_coordinates(const struct cluster *cluster, uint32_t uid, const struct job *job)
{
    const Entity *user = registry_user(cluster->registry, uid);
    return registry_coordinated_account(cluster->registry, user, job_terms(job)->account) != NULL;
}

void cluster_groups_list(const struct cluster *cluster, GPtrArray *names)
{
    for (guint i = 0; i < cluster->config->partitions->len; i++) {
        const char *list = cluster_partition(cluster, (int)i)->info->allow_groups;
        g_autofree char **groups = names_mean_all(list) ? NULL : g_strsplit(list, ",", -1);
        for (char **group = groups; group && *group; group++)
            g_ptr_array_add(names, *group);
    }
}

void cluster_group_set(struct cluster *cluster, const char *name, uint32_t gid)
{
    g_hash_table_insert(cluster->group_ids, g_strdup(name), GUINT_TO_POINTER(gid));
}

static bool caller_is_in(const struct cluster *cluster, const Caller *caller, const char *list)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        void *gid;
        if (!g_hash_table_lookup_extended(cluster->group_ids, *name, NULL, &gid))
            continue;
        if (caller->gid == GPOINTER_TO_UINT(gid))
            return true;
        for (size_t i = 0; i < caller->n_groups; i++)
            if (caller->groups[i] == GPOINTER_TO_UINT(gid))
                return true;
    }
    return false;
}

static bool host_is_in(const char *host, const char *list)
{
    g_autofree char *short_name = g_strndup(host, strcspn(host, "."));
    g_autoptr(GPtrArray) hosts = hostlist_parse(list, NULL);
    return hosts && (g_ptr_array_find_with_equal_func(hosts, host, g_str_equal, NULL) ||
                     g_ptr_array_find_with_equal_func(hosts, short_name, g_str_equal, NULL));
}

bool partition_entry_check(const struct cluster *cluster, const struct actor *actor,
                           const PartitionInfo *partition, GError **error)
{
    bool hides = cluster_hides(cluster, actor, PRIVATE_PARTITIONS);
    if (!actor->is_admin && !names_mean_all(partition->allow_groups) &&
        !caller_is_in(cluster, actor->caller, partition->allow_groups))
        return fault_set(error, FAULT__CODE__PARTITION_DENIED,
                         "partition %s allows only the groups %s", partition->name,
                         hides ? "of its AllowGroups" : partition->allow_groups);
    const char *host = actor->host ?: "";
    return names_mean_all(partition->alloc_nodes) || host_is_in(host, partition->alloc_nodes) ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "partition %s takes jobs only from %s, and this one is from %.80s",
                     partition->name, hides ? "its AllocNodes" : partition->alloc_nodes, host);
}
