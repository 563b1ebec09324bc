/*
 * The configuration in force, which the store holds. The files replace it on `scontrol
 * reconfigure`, and when a controller's process starts and leads with files that have changed. A
 * takeover applies none, and files that fail the check leave it in force.
 */
#pragma once

#include "controller/controller.h"
#include "store/store.h"

/* What a reading of the files gave. */
struct config_files {
    struct config *config; /* NULL if they do not load. */
    GError *failure;
};

/* Blocks on files and name look-ups. Logs the files' notes. */
struct config_files config_files_read(const char *path);
void config_files_clear(struct config_files *files);
typedef struct config_files ConfigFiles;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ConfigFiles, config_files_clear)

struct configuration *configuration_new(void);

/* For a new core. A store that has none yet gets the files', and `is_from_files` says so. */
struct config *configuration_restore(struct controller *controller, struct store *store,
                                     bool *is_from_files, GError **error);

enum config_trigger {
    CONFIG_AT_START,       /* What commands have changed stays, unless the files change that key. */
    CONFIG_AT_TAKEOVER,    /* The files are only compared. */
    CONFIG_ON_RECONFIGURE, /* What commands have changed is undone, subject to ReconfigFlags. */
};
/* Takes files->config if it puts that in force. `actor` may be NULL. Logs the outcome. */
bool configuration_apply(struct controller *controller, struct config_files *files,
                         enum config_trigger trigger, const struct actor *actor, GError **error);
/* Why the files were not in force when they were last read, or NULL. */
const char *configuration_unapplied(const struct controller *controller);

void configuration_partitions_mark_dirty(struct controller *controller); /* Saved this round. */
void configuration_save(struct controller *controller); /* At the end of each round. */
