/* What the commands that show nodes and partitions have in common. */
#pragma once

#include "client/cluster_info.h"
#include "format/json_record.h"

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
