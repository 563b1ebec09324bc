/* Which account and QOS a job is charged to, and which partitions that lets it use. */
#include "cluster/policy.h"
#include "model/names.h"
#include "model/text.h"

static guint charge_hash(const void *key)
{
    const struct charge *charge = key;
    return 31 * g_str_hash(charge->account_name) + 7 * g_str_hash(charge->qos_name) + charge->uid;
}

static gboolean charge_equal(const void *first, const void *second)
{
    const struct charge *a = first, *b = second;
    return a->uid == b->uid && (a->user_name == b->user_name || !a->user_name || !b->user_name) &&
           g_str_equal(a->account_name, b->account_name) && g_str_equal(a->qos_name, b->qos_name);
}

GHashTable *charges_table_new(void)
{
    return g_hash_table_new(charge_hash, charge_equal);
}

static struct charge *charge_intern(struct cluster *cluster, const Job *job, const Terms *terms)
{
    g_autofree char *user = *job->user ? g_ascii_strdown(job->user, -1) : NULL;
    struct charge key = { job->uid, .user_name = g_intern_string(user),
                          .account_name = terms->account, .qos_name = terms->qos };
    struct charge *charge = g_hash_table_lookup(cluster->charges, &key);
    if (!charge) {
        charge = g_new(struct charge, 1);
        *charge = (struct charge){ key.uid, .user_name = key.user_name,
                                   .account_name = g_strdup(terms->account),
                                   .qos_name = g_strdup(terms->qos) };
        g_hash_table_add(cluster->charges, charge);
    }
    charge->users++;
    return charge;
}

void job_charge_set(struct cluster *cluster, struct job *job, const Terms *terms)
{
    struct charge *before = job->charge;
    job->charge = terms ? charge_intern(cluster, &job->record, terms) : NULL;
    if (!before || --before->users)
        return;
    g_hash_table_remove(cluster->charges, before);
    charge_rulebooks_drop(before);
    g_free(before->account_name);
    g_free(before->qos_name);
    g_free(before);
}

static void charge_refresh(const struct cluster *cluster, struct charge *charge)
{
    if (charge->revision == registry_revision(cluster->registry))
        return;
    charge->revision = registry_revision(cluster->registry);
    charge->user = charge->user_name
                       ? registry_find(cluster->registry, ENTITY__KIND__USER, charge->user_name)
                       : registry_user(cluster->registry, charge->uid);
    charge->qos =
        registry_find(cluster->registry, ENTITY__KIND__QOS, qos_name_shown(charge->qos_name));
}

const Entity *charge_qos(const struct cluster *cluster, struct charge *charge)
{
    charge_refresh(cluster, charge);
    return charge->qos;
}

const Entity *charge_association(const struct cluster *cluster, struct charge *charge,
                                 const char *partition)
{
    charge_refresh(cluster, charge);
    const Entity *user = charge->user;
    if (!user)
        return NULL;
    const char *account = *charge->account_name ? charge->account_name : user->account;
    return registry_association(cluster->registry, user->name, account, partition);
}

const Entity *partition_qos(const struct cluster *cluster, const PartitionInfo *partition)
{
    g_autofree char *name = g_ascii_strdown(partition->qos, -1);
    return registry_find(cluster->registry, ENTITY__KIND__QOS, name);
}

static bool association_check(const struct cluster *cluster, struct charge *charge,
                              const char *partition, GError **error)
{
    if (charge_association(cluster, charge, partition) ||
        !(cluster->config->accounting_enforce & ENFORCES_ASSOCIATIONS))
        return true;
    if (!charge->user)
        return fault_set(error, FAULT__CODE__INVALID_ACCOUNT,
                         "uid %u is in no account: an operator adds it with sacctmgr", charge->uid);
    if (!error)
        return false;
    g_autoptr(GPtrArray) all = registry_all(cluster->registry, ENTITY__KIND__ASSOCIATION);
    g_autoptr(GString) own = g_string_new(NULL);
    g_autoptr(GPtrArray) accounts = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const Entity *each = all->pdata[i];
        if (!g_str_equal(each->name, charge->user->name))
            continue;
        g_string_append_printf(own, "%s%s%s%s", own->len ? ", " : "", each->account,
                               *each->partition ? " in partition " : "", each->partition);
        g_ptr_array_add(accounts, each->account);
    }
    fault_set(error, FAULT__CODE__INVALID_ACCOUNT,
              "%s may not use account %.80s in partition %s, only: %s", charge->user->name,
              charge->account_name, partition, own->str);
    return fault_suggest(error, charge->account_name, accounts);
}

static bool qos_check(const struct cluster *cluster, struct charge *charge, const char *partition,
                      GError **error)
{
    const Entity *qos = charge_qos(cluster, charge);
    const Entity *association = charge_association(cluster, charge, partition);
    const char *granted = association ? registry_settled(cluster->registry, association)->qos : "";
    if (!qos)
        return fault_set(error, FAULT__CODE__INVALID_QOS, "there is no QOS \"%.80s\"%s%s",
                         charge->qos_name, *granted ? ", and the account has: " : "", granted) ||
               registry_suggest(cluster->registry, ENTITY__KIND__QOS, charge->qos_name, error);
    return !association || !(cluster->config->accounting_enforce & ENFORCES_QOS) ||
           names_hold(granted, qos->name) ||
           fault_set(error, FAULT__CODE__INVALID_QOS,
                     "%s may not use QOS %s in account %s, only: %s", association->name, qos->name,
                     association->account, granted);
}

/* An Allow list overrides a Deny list. */
static bool lists_check(const struct cluster *cluster, const char *partition, const char *allowed,
                        bool is_allowed, const char *denied, bool is_denied, Fault__Code code,
                        GError **error)
{
    bool allows_all = names_mean_all(allowed), is_qos = code == FAULT__CODE__INVALID_QOS;
    if (allows_all ? !is_denied : is_allowed)
        return true;
    /* The cause is kept with the job, so it is worded for a reader without rights. */
    if (cluster->config->private_data & (PRIVATE_PARTITIONS | (is_qos ? 0 : PRIVATE_ACCOUNTS)))
        return fault_set(error, code, "partition %s does not admit the job's %s", partition,
                         is_qos ? "QOS" : "account");
    return fault_set(error, code, "partition %s %s the %s %s", partition,
                     allows_all ? "denies" : "allows only", is_qos ? "QOS" : "accounts",
                     allows_all ? denied : allowed);
}

Job__Reason charge_obstacle(const struct cluster *cluster, struct charge *charge,
                            const PartitionInfo *partition, GError **error)
{
    const char *account = charge->account_name, *qos = qos_name_shown(charge->qos_name);
    const char *name = partition->name;
    if (!association_check(cluster, charge, name, error))
        return JOB__REASON__InvalidAccount;
    if (!qos_check(cluster, charge, name, error))
        return JOB__REASON__InvalidQOS;
    if ((*partition->allow_accounts || *partition->deny_accounts) &&
        !lists_check(cluster, name, partition->allow_accounts,
                     registry_is_within(cluster->registry, account, partition->allow_accounts),
                     partition->deny_accounts,
                     registry_is_within(cluster->registry, account, partition->deny_accounts),
                     FAULT__CODE__INVALID_ACCOUNT, error))
        return JOB__REASON__AccountNotAllowed;
    if (!lists_check(cluster, name, partition->allow_qos, names_hold(partition->allow_qos, qos),
                     partition->deny_qos, names_hold(partition->deny_qos, qos),
                     FAULT__CODE__INVALID_QOS, error))
        return JOB__REASON__QOSNotAllowed;
    return JOB__REASON__None;
}

bool job_charge_review(struct cluster *cluster, struct job *job)
{
    PROSPECT_FOREACH(prospect, job->shape) {
        const PartitionInfo *partition = prospect_partition(cluster, prospect);
        if (!charge_obstacle(cluster, job->charge, partition, NULL) &&
            (job->shape->request->ignores_max_time ||
             partition->max_time >= terms_least_minutes(job_terms(job))))
            return true;
    }
    PROSPECT_FOREACH(prospect, job->shape) {
        g_autoptr(GError) cause = NULL;
        Job__Reason reason =
            charge_obstacle(cluster, job->charge, prospect_partition(cluster, prospect), &cause);
        if (reason) {
            job_reason_set(cluster, job, reason, cause->message);
            return false;
        }
    }
    return true;
}

static bool charge_judge(struct cluster *cluster, struct charge *charge, struct shape *shape,
                         GPtrArray *notes, GError **error)
{
    enum enforce_limits enforce = cluster->config->enforce_partition_limits;
    g_autoptr(GError) obstacle = NULL;
    bool is_usable = false;
    PROSPECT_FOREACH(prospect, shape) {
        g_autoptr(GError) fault = NULL;
        Job__Reason reason =
            charge_obstacle(cluster, charge, prospect_partition(cluster, prospect), &fault);
        if (reason == JOB__REASON__InvalidAccount || reason == JOB__REASON__InvalidQOS ||
            (reason && enforce == ENFORCE_ALL))
            return fault_set(error, fault_code(fault), "%s", fault->message);
        is_usable |= !reason;
        obstacle = obstacle ?: g_steal_pointer(&fault);
    }
    if (is_usable || !obstacle)
        return true;
    if (enforce != ENFORCE_NO)
        return fault_set(error, fault_code(obstacle), "%s", obstacle->message);
    note_add(notes, "%s, so the job cannot start until that changes", obstacle->message);
    return true;
}

static const char *default_qos(const struct cluster *cluster, const Entity *association)
{
    const Entity *settled = registry_settled(cluster->registry, association);
    if (*settled->default_qos)
        return settled->default_qos;
    return *settled->qos && !strchr(settled->qos, ',') ? settled->qos : NORMAL_QOS;
}

void shape_exemptions_set(struct cluster *cluster, uint32_t uid, const Terms *terms,
                          const char *partition, Shape *shape)
{
    g_autofree char *account = g_ascii_strdown(terms->account, -1);
    g_autofree char *name = g_ascii_strdown(terms->qos, -1);
    struct charge charge = { uid, .account_name = account, .qos_name = name };
    const Entity *association = *name ? NULL : charge_association(cluster, &charge, partition);
    const Entity *qos = association ? registry_find(cluster->registry, ENTITY__KIND__QOS,
                                                    default_qos(cluster, association))
                                    : charge_qos(cluster, &charge);
    shape->ignores_max_time = qos_has_flag(qos, "PartitionTimeLimit");
    shape->ignores_max_nodes = qos_has_flag(qos, "PartitionMaxNodes");
    shape->ignores_min_nodes = qos_has_flag(qos, "PartitionMinNodes");
}

bool terms_charge(struct cluster *cluster, uint32_t uid, struct shape *shape, Terms *terms,
                  GPtrArray *notes, GError **error)
{
    g_autofree char *account = g_ascii_strdown(terms->account, -1);
    g_autofree char *qos = g_ascii_strdown(terms->qos, -1);
    struct charge charge = { uid, .account_name = account, .qos_name = qos };
    const struct prospect *first = shape_prospect(shape, 0);
    const Entity *association = NULL;
    /* Until a site has accounts, even root's jobs have none. */
    if (first && (cluster->config->accounting_enforce || !registry_is_pristine(cluster->registry)))
        association =
            charge_association(cluster, &charge, prospect_partition(cluster, first)->name);
    if (association) {
        terms->account = charge.account_name = association->account;
        if (!*qos)
            charge.qos_name = (char *)default_qos(cluster, association);
        charge.revision = 0;
    } else if (!*account && charge.user) {
        charge.account_name = charge.user->account;
    }
    if (!charge_judge(cluster, &charge, shape, notes, error))
        return false;
    if (*charge.qos_name && charge.qos)
        terms->qos = charge.qos->name;
    return true;
}
