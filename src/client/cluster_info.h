/* The nodes and partitions, as sinfo and scontrol get and show them. */
#pragma once

#include "format/json_record.h"
#include "proto/call.pb-c.h"
#include "proto/message.h"

/*
 * Asks for the nodes of a host list, or all if it is NULL. Names that are no node's are passed
 * over. The reply is in `arena`. It has a cluster_info, whose nodes each have a record, a size and
 * only valid partition indexes.
 */
Reply *cluster_info_fetch(const char *nodes, struct arena *arena, GError **error);
/* The same, and if need be with the nodes in the state FUTURE. */
Reply *cluster_info_fetch_nodes(const char *nodes, bool with_future, struct arena *arena,
                                GError **error);
Reply *cluster_info_fetch_partitions(struct arena *arena, GError **error);
enum cluster_part { CLUSTER_RESERVATIONS, CLUSTER_LICENSES, CLUSTER_SWITCHES };
Reply *cluster_info_fetch_part(enum cluster_part part, struct arena *arena, GError **error);
const Settings *cluster_settings_fetch(GError **error); /* What scontrol show config lists. */
const char *cluster_setting_fetch(const char *key, GError **error); /* "" if it is not set. */

extern const struct json_member partition_members[], reservation_members[];

/* Hidden partitions are shown to root, and to anyone who asks for `all`. */
bool partition_is_shown(const PartitionInfo *partition, bool all);
void partition_suggest(const ClusterInfo *info, const char *typed);
void partitions_suggest(const JobFilter *filter); /* For a filter that matched no job. */

static inline struct cell cell_limit(uint64_t limit)
{
    return limit ? cell_count((int64_t)limit) : cell_ranked(INT64_MAX, "UNLIMITED");
}

GString *load_format(GString *out, uint32_t hundredths);                 /* "0.25" */
void not_found_append(GString *out, const char *kind, const char *name); /* "Node n9 not found" */
