/* Who may see a job under PrivateData. */
#include "core/job/job.h"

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
