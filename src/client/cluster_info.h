/* Asks for the nodes, partitions and settings of a cluster. Each result is in `arena`. */
#pragma once

#include "client/client.h"

/*
 * Asks for the nodes of a host list, or all if it is NULL. Names that are no node's are passed
 * over. The reply has a cluster_info, whose nodes each have a record, a size and
 * only valid partition indexes.
 */
Reply *cluster_info_fetch(struct client *client, const char *nodes, struct arena *arena,
                          GError **error);
/* The same, and if need be with the nodes in the state FUTURE. */
Reply *cluster_info_fetch_nodes(struct client *client, const char *nodes, bool with_future,
                                struct arena *arena, GError **error);
Reply *cluster_info_fetch_partitions(struct client *client, struct arena *arena, GError **error);
enum cluster_part { CLUSTER_RESERVATIONS, CLUSTER_LICENSES, CLUSTER_SWITCHES };
Reply *cluster_info_fetch_part(struct client *client, enum cluster_part part, struct arena *arena,
                               GError **error);

/* What scontrol show config lists. */
const Settings *cluster_settings_fetch(struct client *client, struct arena *arena, GError **error);
/* "" if it is not set. */
const char *cluster_setting_fetch(struct client *client, const char *key, struct arena *arena,
                                  GError **error);
/*
 * The resources that the cluster keeps accounts of: cpu, mem, node, billing, and then what
 * AccountingStorageTRES adds, in its order. Caller frees.
 */
GPtrArray *tracked_tres_fetch(struct client *client, GError **error);
