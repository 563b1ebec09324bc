#include "controller/state/configuration.h"

#include "base/fault.h"
#include "config/source.h"
#include "controller/state/leadership.h"
#include "controller/state/outages.h"
#include "controller/state/resizes.h"
#include "controller/state/rounds.h"
#include "controller/support/nss.h"
#include "core/config_audit.h"
#include "store/document.h"

enum { KEPT_DIGESTS = 64 };

struct configuration {
    StoredConfig *stored; /* Without its source, which the core's config has. */
    char *unapplied;
    bool source_is_unsaved;
    bool partitions_are_unsaved;
};

static void slurm_user_review(struct config *config)
{
    uid_t uid;
    g_autofree char *found = config->slurm_user ? user_find(config->slurm_user, &uid) : NULL;
    if (config->slurm_user && !found)
        g_ptr_array_add(config->notes,
                        g_strdup_printf("%s: SlurmUser=%s is not a user on the controller's host, "
                                        "so it grants nothing",
                                        config_source(config)->files[0]->path, config->slurm_user));
}

struct config_files config_files_read(const char *path)
{
    struct config_files files = { 0 };
    files.config = config_load(path, &files.failure);
    if (!files.config)
        return files;
    slurm_user_review(files.config);
    for (guint i = 0; i < files.config->notes->len; i++)
        g_message("%s", (char *)files.config->notes->pdata[i]);
    return files;
}

void config_files_clear(struct config_files *files)
{
    g_clear_pointer(&files->config, config_free);
    g_clear_error(&files->failure);
}

struct configuration *configuration_new(void)
{
    return g_new0(struct configuration, 1);
}

static char *own_origin(const struct controller *controller)
{
    return g_strconcat(g_get_host_name(), ":", controller->config_path, NULL);
}

static void files_adopt(struct controller *controller)
{
    struct configuration *configuration = controller->configuration;
    g_autofree char *origin = own_origin(controller);
    message_text_set(&configuration->stored->origin, origin);
    configuration->source_is_unsaved = configuration->partitions_are_unsaved = true;
}

/* NULL if there is none that this version can read. */
static struct config *stored_config_make(StoredConfig *stored, const PartitionTable *table)
{
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE ConfigSource *source = g_steal_pointer(&stored->source);
    struct config *config = source ? config_restore(source, table, &error) : NULL;
    if (error)
        g_warning("the stored configuration cannot be used, so the files are: %s", error->message);
    return config;
}

struct config *configuration_restore(struct controller *controller, struct store *store,
                                     bool *is_from_files, GError **error)
{
    struct configuration *configuration = controller->configuration;
    AUTO_MESSAGE PartitionTable *table =
        store_document_read(store, &partition_table__descriptor, error);
    StoredConfig *stored =
        table ? store_document_read(store, &stored_config__descriptor, error) : NULL;
    if (!stored)
        return NULL;
    message_free(configuration->stored);
    configuration->stored = stored;
    configuration->source_is_unsaved = configuration->partitions_are_unsaved = false;

    struct config *config = stored_config_make(stored, table);
    *is_from_files = !config;
    if (*is_from_files) {
        config = config_load(controller->config_path, error);
        files_adopt(controller);
    }
    return config;
}

static void digest_retire(StoredConfig *stored, const char *digest)
{
    char **digests = stored->former_digests;
    if (stored->n_former_digests == KEPT_DIGESTS) {
        g_free(digests[0]);
        memmove(digests, digests + 1, --stored->n_former_digests * sizeof(*digests));
    }
    stored->former_digests = g_renew(char *, digests, stored->n_former_digests + 1);
    stored->former_digests[stored->n_former_digests++] = g_strdup(digest);
}

/*
 * Refuses files that match an earlier version from another host: a standby's copy that missed an
 * edit is stale, not new.
 */
static bool freshness_check(const struct controller *controller, const char *digest, GError **error)
{
    const StoredConfig *stored = controller->configuration->stored;
    g_autofree char *origin = own_origin(controller);
    for (size_t i = 0; !g_str_equal(origin, stored->origin) && i < stored->n_former_digests; i++)
        if (g_str_equal(stored->former_digests[i], digest))
            return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                             "it is an earlier version, which %s has replaced", stored->origin);
    return true;
}

/*
 * A file that is empty or cut short loads, but turns off whatever it lacks. So a start, which
 * nobody may be watching, must not make the changes that look like that.
 */
static bool wholeness_check(const struct config *config, const struct config *running,
                            enum config_trigger trigger, GError **error)
{
    if (config->nodes->len == 0 && running->nodes->len > 0)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG, "it has no NodeName line");
    if (trigger == CONFIG_ON_RECONFIGURE)
        return true;
    if (!g_str_equal(config->cluster_name, running->cluster_name))
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "its ClusterName is %s, not %s: to rename the cluster, run scontrol "
                         "reconfigure",
                         config->cluster_name, running->cluster_name);
    if (config->partitions->len == 0 && config_has_written_partitions(running))
        return fault_set(error, FAULT__CODE__INVALID_CONFIG, "it has no PartitionName line");
    const char *closed = config_closed_partition_dropped(config, running);
    return !closed || fault_set(error, FAULT__CODE__INVALID_CONFIG,
                                "it drops partition %s, which scontrol has closed: to do that, run "
                                "scontrol reconfigure",
                                closed);
}

static GPtrArray *node_names_copy(const struct config *config)
{
    GPtrArray *names = g_ptr_array_new_full(config->nodes->len, g_free);
    for (guint i = 0; i < config->nodes->len; i++)
        g_ptr_array_add(names, g_strdup(config_node(config, i)->name));
    return names;
}

static bool files_install(struct controller *controller, struct config_files *files,
                          enum config_trigger trigger, const struct actor *actor, GError **error)
{
    struct cluster *cluster = rounds_core(controller);
    g_autoptr(GPtrArray) former_nodes = node_names_copy(rounds_config(controller));
    g_autoptr(GHashTable) former_sizes = node_sizes_snapshot(controller);
    g_autoptr(ConfigAudit) audit = config_audit_of_all(cluster);
    if (!(trigger == CONFIG_ON_RECONFIGURE ? cluster_reconfigure(cluster, files->config, error)
                                           : cluster_config_merge(cluster, files->config, error)))
        return false;
    const struct config *config = g_steal_pointer(&files->config);
    config_audit_record(audit, cluster, actor);
    files_adopt(controller);
    leadership_addresses_set(controller, config);
    controller->events->reconfigured(controller);
    outages_end_removed(controller, former_nodes);
    resizes_save(controller, former_sizes);
    g_message("reconfigured from %s", controller->config_path);
    return true;
}

static bool files_apply_if_due(struct controller *controller, struct config_files *files,
                               enum config_trigger trigger, const struct actor *actor,
                               GError **error)
{
    if (!files->config) {
        g_propagate_error(error, g_steal_pointer(&files->failure));
        return false;
    }
    StoredConfig *stored = controller->configuration->stored;
    g_autofree char *offered = config_source_digest(config_source(files->config));
    g_autofree char *in_force = config_source_digest(config_source(rounds_config(controller)));
    bool has_changed = !g_str_equal(offered, in_force);
    if (!has_changed && trigger != CONFIG_ON_RECONFIGURE)
        return true;
    if (trigger == CONFIG_AT_TAKEOVER)
        return fault_set(error, FAULT__CODE__INVALID_CONFIG,
                         "it differs from what was read from %s, and a takeover applies no file",
                         stored->origin);
    if ((trigger == CONFIG_AT_START && !freshness_check(controller, offered, error)) ||
        !wholeness_check(files->config, rounds_config(controller), trigger, error) ||
        !files_install(controller, files, trigger, actor, error))
        return false;
    if (has_changed)
        digest_retire(stored, in_force);
    return true;
}

bool configuration_apply(struct controller *controller, struct config_files *files,
                         enum config_trigger trigger, const struct actor *actor, GError **error)
{
    struct configuration *configuration = controller->configuration;
    g_clear_pointer(&configuration->unapplied, g_free);
    g_autoptr(GError) failure = NULL;
    if (files_apply_if_due(controller, files, trigger, actor, &failure))
        return true;
    configuration->unapplied =
        g_strdup_printf("%s on %s is not in force, and the stored configuration stays: %s",
                        controller->config_path, g_get_host_name(), failure->message);
    g_warning("%s", configuration->unapplied);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

const char *configuration_unapplied(const struct controller *controller)
{
    return controller->configuration->unapplied;
}

void configuration_partitions_mark_dirty(struct controller *controller)
{
    controller->configuration->partitions_are_unsaved = true;
}

void configuration_save(struct controller *controller)
{
    struct configuration *configuration = controller->configuration;
    const struct config *config = rounds_config(controller);
    if (configuration->source_is_unsaved) {
        StoredConfig whole = *configuration->stored;
        whole.source = (ConfigSource *)config_source(config);
        batch_document_put(rounds_batch(controller), &whole);
    }
    if (configuration->partitions_are_unsaved) {
        AUTO_MESSAGE PartitionTable *table = config_partition_table(config);
        batch_document_put(rounds_batch(controller), table);
    }
    configuration->source_is_unsaved = configuration->partitions_are_unsaved = false;
}
