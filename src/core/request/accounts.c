/* Listings of the registry of accounts, and changes to it that leave no job without its own. */
#include "core/audit.h"
#include "core/schedule/schedule.h"

struct registry *cluster_registry(struct cluster *cluster)
{
    return cluster->registry;
}

struct ledger *cluster_ledger(struct cluster *cluster)
{
    return cluster->ledger;
}

struct requester cluster_requester(const struct cluster *cluster, const struct actor *actor)
{
    return (struct requester){
        .uid = actor->caller->uid,
        .level = actor->is_admin      ? ENTITY__LEVEL__Administrator
                 : actor->is_operator ? ENTITY__LEVEL__Operator
                                      : ENTITY__LEVEL__None,
        .cluster = cluster->config->cluster_name,
        .hides_users = cluster->config->private_data & PRIVATE_USERS,
        .hides_accounts = cluster->config->private_data & PRIVATE_ACCOUNTS,
    };
}

/* Each association and QOS that an unfinished job has, to one such job. */
static GHashTable *entities_in_use(struct cluster *cluster)
{
    GHashTable *used = g_hash_table_new(NULL, NULL);
    JOB_FOREACH(job, cluster) {
        if (job_is_over(job))
            continue;
        const char *partition = job_partition(&job->record);
        g_hash_table_insert(used, (void *)assoc_qos_assoc_find(cluster, job->assoc_qos, partition),
                            job);
        g_hash_table_insert(used, (void *)assoc_qos_qos_find(cluster, job->assoc_qos), job);
    }
    g_hash_table_remove(used, NULL);
    return used;
}

static bool uses_check(const struct cluster *cluster, GHashTable *used, GError **error)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, used);
    for (void *entity, *job; g_hash_table_iter_next(&each, &entity, &job);) {
        if (registry_find_same(cluster->registry, entity))
            continue;
        g_autofree char *what = entity_label(entity);
        g_autofree char *label = job_label(job);
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s still has jobs, such as %s", what,
                         label);
    }
    return true;
}

struct audit_context {
    struct cluster *cluster;
    const struct actor *actor;
};

static void edit_record(void *context, const Entity *before, const Entity *after)
{
    const struct audit_context *audit_context = context;
    Transaction transaction = TRANSACTION__INIT;
    transaction.verb = !before  ? TRANSACTION__VERB__ADD
                       : !after ? TRANSACTION__VERB__REMOVE
                                : TRANSACTION__VERB__MODIFY;
    transaction.before = (Entity *)before;
    transaction.after = (Entity *)after;
    audit_record(audit_context->cluster, audit_context->actor, transaction);
}

AccountRows *cluster_accounts_change(struct cluster *cluster, const struct actor *actor,
                                     const AccountChange *change, GError **error)
{
    bool deletes = false;
    for (size_t i = 0; i < change->n_edits; i++)
        deletes |= change->edits[i]->verb == ACCOUNT_EDIT__VERB__DELETE;
    g_autoptr(GHashTable) used = deletes ? entities_in_use(cluster) : NULL;
    struct requester requester = cluster_requester(cluster, actor);
    AUTO_MESSAGE AccountRows *touched = message_new(&account_rows__descriptor);
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < change->n_edits; i++)
        is_sound = registry_edit(cluster->registry, &requester, change->edits[i], touched, error);
    is_sound = is_sound && (!used || uses_check(cluster, used, error));
    if (!is_sound || change->rehearse || !touched->n_rows) {
        registry_rollback(cluster->registry);
    } else {
        registry_edits_visit(cluster->registry, edit_record,
                             &(struct audit_context){ cluster, actor });
        registry_commit(cluster->registry);
        queue_reset(cluster);
        reviews_run(cluster);
    }
    return is_sound ? g_steal_pointer(&touched) : NULL;
}
