/* What people may do and see, and which partitions they may enter. */
#include "base/hostlist.h"
#include "base/names.h"
#include "core/private.h"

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

bool cluster_hides(const struct cluster *cluster, const struct actor *actor, uint32_t kinds)
{
    return cluster->config->private_data & kinds && !actor_is_operator(actor);
}

bool cluster_job_is_visible(const struct cluster *cluster, const struct actor *actor,
                            struct owner owner)
{
    return !cluster_hides(cluster, actor, PRIVATE_JOBS) ||
           user_id_equal(actor_id(actor), owner.user) ||
           registry_coordinated_account(cluster->registry,
                                        registry_user(cluster->registry, actor->caller->uid),
                                        owner.account);
}

bool hidden_job_refuse(Fault__Code code, GError **error)
{
    return fault_set(error, code, "the job is another user's");
}

bool cluster_job_id_check(const struct cluster *cluster, const struct actor *actor, uint64_t id,
                          Fault__Code code, GError **error)
{
    if (!cluster_hides(cluster, actor, PRIVATE_JOBS) || !cluster_job_is_queued(cluster, id))
        return true;
    struct owner owner = owner_find(cluster, id);
    /* A job's own commands still have its uid, whoever that belongs to now. */
    return actor->caller->uid == owner.user.uid || cluster_job_is_visible(cluster, actor, owner) ||
           hidden_job_refuse(code, error);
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
