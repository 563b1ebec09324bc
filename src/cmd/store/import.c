#include "cmd/store/import.h"

#include <inttypes.h>
#include <pwd.h>

#include "accounts/ledger.h"
#include "base/fault.h"
#include "cli/tool.h"
#include "cmd/store/sacct_file.h"
#include "config/tres_weights.h"
#include "model/job.h"

#define IMPORTED "it ended under Slurm, and was imported"

/* The latest attempt that history has under an id. */
struct known_job {
    uint64_t id;
    int64_t end_time;
    uint32_t attempt;
    bool is_imported;
};

struct known_user {
    uint32_t uid;
    uint32_t gid;
};

struct import {
    const struct config *config;
    struct registry *registry;
    struct ledger *ledger;
    struct batch *batch;
    GHashTable *known;
    GHashTable *owners; /* By name. NULL for a name that this host does not know. */
    uint64_t last_id;
    uint64_t added, repeated, unfinished, ownerless, unshared;
};

static void job_note(struct import *import, const Job *job)
{
    struct known_job *known = g_new(struct known_job, 1);
    *known = (struct known_job){ job->id, job->end_time, job->attempt,
                                 g_str_equal(job->cause, IMPORTED) };
    g_hash_table_replace(import->known, &known->id, known);
}

static void stored_job_note(void *import, const struct job_record *record)
{
    job_note(import, record->job);
}

static void entity_restore(void *import, const Entity *entity)
{
    registry_restore(((struct import *)import)->registry, entity);
}

static void usage_restore(void *import, const UsageRecord *record)
{
    ledger_restore(((struct import *)import)->ledger, record);
}

static void usage_save(void *batch, const UsageRecord *record, bool exists)
{
    batch_usage_put(batch, record, exists);
}

/* The name counts first, since this host's uids are those that new jobs will have. */
static bool owner_resolve(struct import *import, const struct past_job *past)
{
    struct known_user *owner = NULL;
    if (*past->user &&
        !g_hash_table_lookup_extended(import->owners, past->user, NULL, (void **)&owner)) {
        const struct passwd *entry = getpwnam(past->user);
        if (entry)
            *(owner = g_new(struct known_user, 1)) =
                (struct known_user){ entry->pw_uid, entry->pw_gid };
        else if (!past->has_uid)
            tool_say("there is no user \"%.80s\" here, and the file has no UID", past->user);
        g_hash_table_insert(import->owners, g_strdup(past->user), owner);
    }
    Job *job = past->job;
    job->uid = owner ? owner->uid : job->uid;
    job->gid = past->has_gid ? job->gid : owner ? owner->gid : job->uid;
    return owner || past->has_uid;
}

static void tally_charge(struct import *import, struct tally *tally, const struct past_job *past,
                         double billing, double factor)
{
    if (!tally)
        return;
    const Job *job = past->job;
    tally_update(import->ledger, tally);
    double seconds =
        factor * tally_past_seconds(import->ledger, tally, job->run->start_time, job->end_time);
    tally_gauge(tally, GAUGE_JOBS)->consumed += seconds;
    tally_gauge(tally, GAUGE_USAGE)->consumed += seconds * billing;
    if (!tres_find(past->tres, "billing"))
        tally_gauge(tally, "billing")->consumed += seconds * billing;
    for (size_t i = 0; i < past->tres->n_items; i++) {
        const Tres__Item *item = past->tres->items[i];
        tally_gauge(tally, item->name)->consumed += seconds * (double)item->count;
    }
    ledger_save_want(import->ledger, tally);
}

static const Entity *association_find(const struct import *import, const struct past_job *past)
{
    const Job *job = past->job;
    const char *name = *past->user ? past->user : user_name(job->uid);
    const Entity *user = registry_find(import->registry, ENTITY__KIND__USER, name);
    const char *account = *job->terms->account || !user ? job->terms->account : user->account;
    return registry_association(import->registry, name, account, job->partitions);
}

/* Charges the job's usage to the associations and QOS that it would have had here. */
static void job_charge(struct import *import, const struct past_job *past)
{
    static const PartitionInfo gone = PARTITION_INFO__INIT;
    const Job *job = past->job;
    const struct config *config = import->config;
    int index = config_partition_find(config, job->partitions);
    const PartitionInfo *partition =
        index < 0 ? &gone : g_array_index(config->partitions, struct partition_config, index).info;
    double billing = job->run->billing ? job->run->billing - 1
                                       : billing_of(past->tres, partition->billing_weights,
                                                    config->priority.flags);
    g_autofree char *local_name = g_ascii_strdown(partition->qos, -1);
    const Entity *own =
        registry_find(import->registry, ENTITY__KIND__QOS, qos_name_shown(job->terms->qos));
    const Entity *local = registry_find(import->registry, ENTITY__KIND__QOS, local_name);
    double running = (double)job_run_seconds(job, job->end_time) /
                     (double)MAX(job->end_time - job->run->start_time, 1);
    double factor = running * (own ? own->usage_factor : 1);

    struct tally *tally = ledger_tally(import->ledger, association_find(import, past));
    import->unshared += !tally;
    for (; tally; tally = tally->parent)
        tally_charge(import, tally, past, billing, factor);
    tally_charge(import, ledger_tally(import->ledger, own), past, billing, factor);
    if (local != own)
        tally_charge(import, ledger_tally(import->ledger, local), past, billing, factor);
}

static void job_add(struct import *import, const struct past_job *past)
{
    past->job->cause = IMPORTED;
    past->job->user = (char *)past->user;
    if (*past->user)
        batch_user_uid_put(import->batch, past->user, past->job->uid);
    g_autoptr(GBytes) shape = message_pack(&(Shape)SHAPE__INIT);
    g_autoptr(GBytes) details = message_pack(past->details);
    batch_job_put(import->batch, &(struct job_record){ past->job, shape, details });
    job_note(import, past->job);
    if (past->job->run)
        job_charge(import, past);
    import->added++;
}

static bool job_take(void *context, const struct past_job *past, GError **error)
{
    struct import *import = context;
    Job *job = past->job;
    const struct known_job *known = g_hash_table_lookup(import->known, &job->id);
    if (known && !known->is_imported)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "Drover has given the id %" PRIu64 " to a job of its own. Import before "
                         "the first job, or set FirstJobId above Slurm's last id",
                         job->id);
    import->last_id = MAX(import->last_id, job->id);
    job->attempt = known ? known->attempt + 1 : 0;
    if (!job_state_is_final(job->state))
        import->unfinished++;
    else if (known && job->end_time <= known->end_time)
        import->repeated++;
    else if (!owner_resolve(import, past))
        import->ownerless++;
    else
        job_add(import, past);
    return true;
}

static void count_print(uint64_t count, const char *what)
{
    if (count)
        printf("  %" PRIu64 " %s\n", count, what);
}

static bool import_run(struct import *import, struct store *store, FILE *file, const char *path,
                       GError **error)
{
    const struct store_visitor visitor = {
        .entity = entity_restore, .usage = usage_restore, .job = stored_job_note, .context = import
    };
    struct store_identity identity;
    ledger_time_set(import->ledger, time(NULL));
    if (!store_identity_read(store, &identity, error) ||
        !store_entities_read(store, &visitor, error) || !store_usage_read(store, &visitor, error) ||
        !store_jobs_read(store, 0, &visitor, error))
        return false;
    ledger_reopen(import->ledger, import->registry, import->config);
    import->last_id = identity.last_job_id;
    if (!sacct_file_read(file, path, job_take, import, error))
        return false;
    if (import->added + import->repeated + import->unfinished + import->ownerless == 0)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "%s has no jobs (an id with a dot is a step's)", path);
    ledger_changes_take(import->ledger, usage_save, import->batch);
    batch_identity_put(import->batch, identity.epoch, import->last_id);
    if (!store_commit(store, import->batch, error))
        return false;

    printf("Imported %" PRIu64 " job%s. New jobs get ids after %" PRIu64 ".\n", import->added,
           import->added == 1 ? "" : "s", import->last_id);
    count_print(import->unshared, "of them in no association here, and so not in fair share");
    count_print(import->repeated, "left out: in history already");
    count_print(import->unfinished, "left out: not yet ended");
    count_print(import->ownerless, "left out: of an unknown user");
    return true;
}

bool history_import(struct store *store, const struct config *config, const char *path,
                    GError **error)
{
    FILE *file = g_str_equal(path, "-") ? stdin : fopen(path, "re");
    if (!file)
        return fault_set_errno(error, "cannot read %s", path);
    g_autoptr(Registry) registry = registry_new();
    g_autoptr(Batch) batch = batch_new();
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    g_autoptr(GHashTable) owners = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    struct import import = { config, registry, ledger_new(), batch, known, owners };
    bool is_done = import_run(&import, store, file, path, error);
    ledger_free(import.ledger);
    fclose(file);
    return is_done;
}
