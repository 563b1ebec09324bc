/*
 * A configuration as the store holds it: the lines of its files, from which it can be made again on
 * any host, and the table of partitions, which commands change.
 */
#pragma once

#include "config/config.h"
#include "proto/config.pb-c.h"

const ConfigSource *config_source(const struct config *config);
/* The same for the same keys and values, wherever they stand. Caller frees. */
char *config_source_digest(const ConfigSource *source);

PartitionTable *config_partition_table(const struct config *config); /* Caller frees. */

/* Reads no file. */
struct config *config_restore(const ConfigSource *source, const PartitionTable *table,
                              GError **error);

bool config_has_written_partitions(const struct config *config); /* And not only created ones. */
/* The name of one that a command has closed and that the new files no longer have, or NULL. */
const char *config_closed_partition_dropped(const struct config *config,
                                            const struct config *running);

/*
 * Carries what commands have done to the running partitions over to those of new files. Where the
 * files have changed the same key, the files win.
 */
bool config_partitions_merge(struct config *config, const struct config *running, GError **error);
