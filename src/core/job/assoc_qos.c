/* Which account and QOS a job is charged to, and which partitions that lets it use. */
#include "base/names.h"
#include "base/text.h"
#include "core/job/private.h"

static guint assoc_qos_hash(const void *key)
{
    const struct assoc_qos *assoc_qos = key;
    return 31 * g_str_hash(assoc_qos->account_name) + 7 * g_str_hash(assoc_qos->qos_name) +
           assoc_qos->uid;
}

static gboolean assoc_qos_equal(const void *first, const void *second)
{
    const struct assoc_qos *a = first, *b = second;
    return a->uid == b->uid && (a->user_name == b->user_name || !a->user_name || !b->user_name) &&
           g_str_equal(a->account_name, b->account_name) && g_str_equal(a->qos_name, b->qos_name);
}

GHashTable *assoc_qos_table_new(void)
{
    return g_hash_table_new(assoc_qos_hash, assoc_qos_equal);
}

static struct assoc_qos *assoc_qos_intern(struct cluster *cluster, const Job *job,
                                          const Terms *terms)
{
    g_autofree char *user = *job->user ? g_ascii_strdown(job->user, -1) : NULL;
    struct assoc_qos key = { job->uid, .user_name = g_intern_string(user),
                             .account_name = terms->account, .qos_name = terms->qos };
    struct assoc_qos *assoc_qos = g_hash_table_lookup(cluster->job_table->assoc_qos_table, &key);
    if (!assoc_qos) {
        assoc_qos = g_new(struct assoc_qos, 1);
        *assoc_qos = (struct assoc_qos){ key.uid, .user_name = key.user_name,
                                         .account_name = g_strdup(terms->account),
                                         .qos_name = g_strdup(terms->qos) };
        g_hash_table_add(cluster->job_table->assoc_qos_table, assoc_qos);
    }
    assoc_qos->refs++;
    return assoc_qos;
}

struct assoc_qos *assoc_qos_find(const struct cluster *cluster, const struct assoc_qos *key)
{
    return g_hash_table_lookup(cluster->job_table->assoc_qos_table, key);
}

void assoc_qos_limits_drop(struct assoc_qos *assoc_qos)
{
    g_clear_pointer(&assoc_qos->limits, g_ptr_array_unref);
}

void assoc_qos_limits_drop_all(struct cluster *cluster)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, cluster->job_table->assoc_qos_table);
    for (void *assoc_qos; g_hash_table_iter_next(&each, &assoc_qos, NULL);)
        assoc_qos_limits_drop(assoc_qos);
}

void job_assoc_qos_set(struct cluster *cluster, struct job *job, const Terms *terms)
{
    struct assoc_qos *before = job->assoc_qos;
    job->assoc_qos = terms ? assoc_qos_intern(cluster, &job->record, terms) : NULL;
    if (!before || --before->refs)
        return;
    g_hash_table_remove(cluster->job_table->assoc_qos_table, before);
    assoc_qos_limits_drop(before);
    g_free(before->account_name);
    g_free(before->qos_name);
    g_free(before);
}

static void assoc_qos_refresh(const struct cluster *cluster, struct assoc_qos *assoc_qos)
{
    if (assoc_qos->revision == registry_revision(cluster->registry))
        return;
    assoc_qos->revision = registry_revision(cluster->registry);
    assoc_qos->user = assoc_qos->user_name ? registry_find(cluster->registry, ENTITY__KIND__USER,
                                                           assoc_qos->user_name)
                                           : registry_user(cluster->registry, assoc_qos->uid);
    assoc_qos->qos =
        registry_find(cluster->registry, ENTITY__KIND__QOS, qos_name_shown(assoc_qos->qos_name));
}

const Entity *assoc_qos_qos_find(const struct cluster *cluster, struct assoc_qos *assoc_qos)
{
    assoc_qos_refresh(cluster, assoc_qos);
    return assoc_qos->qos;
}

const Entity *assoc_qos_assoc_find(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                                   const char *partition)
{
    assoc_qos_refresh(cluster, assoc_qos);
    const Entity *user = assoc_qos->user;
    if (!user)
        return NULL;
    const char *account = *assoc_qos->account_name ? assoc_qos->account_name : user->account;
    return registry_association(cluster->registry, user->name, account, partition);
}

const Entity *partition_qos(const struct cluster *cluster, const PartitionInfo *partition)
{
    g_autofree char *name = g_ascii_strdown(partition->qos, -1);
    return registry_find(cluster->registry, ENTITY__KIND__QOS, name);
}

static bool association_check(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                              const char *partition, GError **error)
{
    if (assoc_qos_assoc_find(cluster, assoc_qos, partition) ||
        !(cluster->config->accounting_enforce & ENFORCES_ASSOCIATIONS))
        return true;
    if (!assoc_qos->user)
        return fault_set(error, FAULT__CODE__INVALID_ACCOUNT,
                         "uid %u is in no account: an operator adds it with sacctmgr",
                         assoc_qos->uid);
    if (!error)
        return false;
    g_autoptr(GPtrArray) all = registry_all(cluster->registry, ENTITY__KIND__ASSOCIATION);
    g_autoptr(GString) own = g_string_new(NULL);
    g_autoptr(GPtrArray) accounts = g_ptr_array_new();
    for (guint i = 0; i < all->len; i++) {
        const Entity *each = all->pdata[i];
        if (!g_str_equal(each->name, assoc_qos->user->name))
            continue;
        g_string_append_printf(own, "%s%s%s%s", own->len ? ", " : "", each->account,
                               *each->partition ? " in partition " : "", each->partition);
        g_ptr_array_add(accounts, each->account);
    }
    fault_set(error, FAULT__CODE__INVALID_ACCOUNT,
              "%s may not use account %.80s in partition %s, only: %s", assoc_qos->user->name,
              assoc_qos->account_name, partition, own->str);
    return fault_suggest(error, assoc_qos->account_name, accounts);
}

static bool qos_check(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                      const char *partition, GError **error)
{
    const Entity *qos = assoc_qos_qos_find(cluster, assoc_qos);
    const Entity *association = assoc_qos_assoc_find(cluster, assoc_qos, partition);
    const char *granted =
        association ? registry_effective(cluster->registry, association)->qos : "";
    if (!qos)
        return fault_set(error, FAULT__CODE__INVALID_QOS, "there is no QOS \"%.80s\"%s%s",
                         assoc_qos->qos_name, *granted ? ", and the account has: " : "", granted) ||
               registry_suggest(cluster->registry, ENTITY__KIND__QOS, assoc_qos->qos_name, error);
    return !association || !(cluster->config->accounting_enforce & ENFORCES_QOS) ||
           names_contain(granted, qos->name) ||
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

Job__Reason assoc_qos_obstacle(const struct cluster *cluster, struct assoc_qos *assoc_qos,
                               const PartitionInfo *partition, GError **error)
{
    const char *account = assoc_qos->account_name, *qos = qos_name_shown(assoc_qos->qos_name);
    const char *name = partition->name;
    if (!association_check(cluster, assoc_qos, name, error))
        return JOB__REASON__InvalidAccount;
    if (!qos_check(cluster, assoc_qos, name, error))
        return JOB__REASON__InvalidQOS;
    if ((*partition->allow_accounts || *partition->deny_accounts) &&
        !lists_check(cluster, name, partition->allow_accounts,
                     registry_is_within(cluster->registry, account, partition->allow_accounts),
                     partition->deny_accounts,
                     registry_is_within(cluster->registry, account, partition->deny_accounts),
                     FAULT__CODE__INVALID_ACCOUNT, error))
        return JOB__REASON__AccountNotAllowed;
    if (!lists_check(cluster, name, partition->allow_qos, names_contain(partition->allow_qos, qos),
                     partition->deny_qos, names_contain(partition->deny_qos, qos),
                     FAULT__CODE__INVALID_QOS, error))
        return JOB__REASON__QOSNotAllowed;
    return JOB__REASON__None;
}

bool job_assoc_qos_review(struct cluster *cluster, struct job *job)
{
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        const PartitionInfo *partition = shape_part_info(cluster, shape_part);
        if (!assoc_qos_obstacle(cluster, job->assoc_qos, partition, NULL) &&
            (job->shape->request->ignores_max_time ||
             partition->max_time >= terms_least_minutes(job_terms(job))))
            return true;
    }
    SHAPE_PART_FOREACH(shape_part, job->shape) {
        g_autoptr(GError) cause = NULL;
        Job__Reason reason = assoc_qos_obstacle(cluster, job->assoc_qos,
                                                shape_part_info(cluster, shape_part), &cause);
        if (reason) {
            job_reason_set(cluster, job, reason, cause->message);
            return false;
        }
    }
    return true;
}

static bool assoc_qos_evaluate(struct cluster *cluster, struct assoc_qos *assoc_qos,
                               struct shape *shape, GPtrArray *notes, GError **error)
{
    enum enforce_limits enforce = cluster->config->enforce_partition_limits;
    g_autoptr(GError) obstacle = NULL;
    bool is_usable = false;
    SHAPE_PART_FOREACH(shape_part, shape) {
        g_autoptr(GError) fault = NULL;
        Job__Reason reason =
            assoc_qos_obstacle(cluster, assoc_qos, shape_part_info(cluster, shape_part), &fault);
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
    const Entity *settled = registry_effective(cluster->registry, association);
    if (*settled->default_qos)
        return settled->default_qos;
    return *settled->qos && !strchr(settled->qos, ',') ? settled->qos : NORMAL_QOS;
}

void shape_exemptions_set(struct cluster *cluster, uint32_t uid, const Terms *terms,
                          const char *partition, Shape *shape)
{
    g_autofree char *account = g_ascii_strdown(terms->account, -1);
    g_autofree char *name = g_ascii_strdown(terms->qos, -1);
    struct assoc_qos assoc_qos = { uid, .account_name = account, .qos_name = name };
    const Entity *association = *name ? NULL : assoc_qos_assoc_find(cluster, &assoc_qos, partition);
    const Entity *qos = association ? registry_find(cluster->registry, ENTITY__KIND__QOS,
                                                    default_qos(cluster, association))
                                    : assoc_qos_qos_find(cluster, &assoc_qos);
    shape->ignores_max_time = qos_has_flag(qos, "PartitionTimeLimit");
    shape->ignores_max_nodes = qos_has_flag(qos, "PartitionMaxNodes");
    shape->ignores_min_nodes = qos_has_flag(qos, "PartitionMinNodes");
}

bool terms_assoc_qos_resolve(struct cluster *cluster, uint32_t uid, struct shape *shape,
                             Terms *terms, GPtrArray *notes, GError **error)
{
    g_autofree char *account = g_ascii_strdown(terms->account, -1);
    g_autofree char *qos = g_ascii_strdown(terms->qos, -1);
    struct assoc_qos assoc_qos = { uid, .account_name = account, .qos_name = qos };
    const struct shape_part *first = shape_part_at(shape, 0);
    const Entity *association = NULL;
    /* Until a site has accounts, even root's jobs have none. */
    if (first && (cluster->config->accounting_enforce || !registry_is_default(cluster->registry)))
        association =
            assoc_qos_assoc_find(cluster, &assoc_qos, shape_part_info(cluster, first)->name);
    if (association) {
        terms->account = assoc_qos.account_name = association->account;
        if (!*qos)
            assoc_qos.qos_name = (char *)default_qos(cluster, association);
        assoc_qos.revision = 0;
    } else if (!*account && assoc_qos.user) {
        assoc_qos.account_name = assoc_qos.user->account;
    }
    if (!assoc_qos_evaluate(cluster, &assoc_qos, shape, notes, error))
        return false;
    if (*assoc_qos.qos_name && assoc_qos.qos)
        terms->qos = assoc_qos.qos->name;
    return true;
}
