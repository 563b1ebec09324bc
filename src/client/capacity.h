/* What the cluster had during a period, which may not be what it has today. */
#pragma once

#include "client/client.h"

/* A node, or the licences, had `size` between these two times. */
typedef void capacity_visitor(const NodeResize *size, int64_t since, int64_t until, void *context);
bool capacity_visit(struct client *client, int64_t since, int64_t until, capacity_visitor *visit,
                    void *context, GError **error);
