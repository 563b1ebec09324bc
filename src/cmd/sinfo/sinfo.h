/* sinfo's rows: the nodes that agree on all that a format shows. */
#pragma once

#include "format/json_record.h"
#include "format/table.h"
#include "proto/node.pb-c.h"

struct sinfo_row {
    const PartitionInfo *partition; /* The first that any of its nodes is listed in. */
    size_t partition_index;
    const NodeInfo *
        *nodes; /* In order of name. None in the row of a partition with none to show. */
    size_t count;
    size_t room;
};

/* A field's `needs`: how it groups nodes into rows. By default, a row's nodes must agree on it. */
enum {
    SINFO_SUMMED = 1,    /* It counts or lists the nodes, and so splits no row. */
    SINFO_RANGED = 2,    /* A range such as "4000+". It splits rows only with --exact. */
    SINFO_PARTITION = 4, /* It names the partition, which then has a row even without nodes. */
};

extern const struct field_set sinfo_fields;
extern const struct json_member sinfo_members[];

void sinfo_visit(support_visitor *visit, void *context); /* Its options and its fields. */
