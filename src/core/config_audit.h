/* Records what a command or new files do to nodes, partitions and settings: see audit.h. */
#pragma once

#include "core/cluster.h"

struct config_audit;
typedef struct config_audit ConfigAudit;

/* Each notes how things stand before the change. */
struct config_audit *config_audit_of_nodes(const struct cluster *cluster, const char *hosts);
struct config_audit *config_audit_of_partitions(const struct cluster *cluster);
struct config_audit *config_audit_of_all(const struct cluster *cluster);

/* Records whatever differs now, with the old value and the new. */
void config_audit_record(const struct config_audit *audit, struct cluster *cluster,
                         const struct actor *actor);

void config_audit_free(struct config_audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfigAudit, config_audit_free)
