#include "ipc/request_table.h"

#include <glib.h>

#include "proto/unpack_fast.h"

/* A row that leaves out its role or its retry policy does not compile. */
#define ROW(body, role, retry, ...)                                                                \
    {                                                                                              \
        REQUEST__BODY_##body, ROLE_##role, RETRY_##retry, __VA_ARGS__                              \
    }

#define CHANGES REQUEST_CHANGES
#define ABOUT_JOBS REQUEST_ABOUT_JOBS
#define AFTER_LOSS REQUEST_AFTER_LOSS
#define HAS_FILTER REQUEST_HAS_FILTER

/* clang-format off */
static const struct request_rules table[] = {
    ROW(SUBMIT,             ANYONE,            UNTIL_CONFIRMED, CHANGES | ABOUT_JOBS),
    ROW(JOB_ACTION,         OWNER_OR_OPERATOR, NEVER,           CHANGES | HAS_FILTER),
    ROW(JOB_WAIT,           ANYONE,            FOR_EVER,        ABOUT_JOBS),
    ROW(JOB_FINISH,         OWNER_OR_ADMIN,    UNTIL_CONFIRMED, ABOUT_JOBS),
    ROW(STEP_CREATE,        OWNER,             FOR_EVER,        CHANGES | ABOUT_JOBS),
    ROW(ATTEND,             OWNER_OR_ADMIN,    BRIEFLY,         ABOUT_JOBS),
    ROW(SCRIPT_QUERY,       OWNER_OR_ADMIN,    BRIEFLY,         0),
    ROW(QUEUE_QUERY,        ANYONE,            BRIEFLY,         ABOUT_JOBS | HAS_FILTER),
    ROW(HISTORY_QUERY,      ANYONE,            BRIEFLY,         ABOUT_JOBS | HAS_FILTER),
    ROW(PRIORITY_QUERY,     ANYONE,            BRIEFLY,         HAS_FILTER),
    ROW(SUBSCRIBE,          ANYONE,            FOR_EVER,        0),

    ROW(ACCOUNT_CHANGE,     OWNER_OR_OPERATOR, NEVER,           CHANGES),
    ROW(ACCOUNT_QUERY,      ANYONE,            BRIEFLY,         0),
    ROW(STANDING_QUERY,     ANYONE,            BRIEFLY,         0),
    ROW(TRANSACTION_QUERY,  ANYONE,            BRIEFLY,         0),

    ROW(CLUSTER_QUERY,      ANYONE,            BRIEFLY,         0),
    ROW(OUTAGE_QUERY,       ANYONE,            BRIEFLY,         0),
    ROW(MAINTENANCE_QUERY,  ANYONE,            BRIEFLY,         0),
    ROW(RESIZE_QUERY,       ANYONE,            BRIEFLY,         0),
    ROW(NODES_WAIT,         ANYONE,            BRIEFLY,         0),
    ROW(NODE_UPDATE,        ADMIN,             NEVER,           CHANGES, "change a node"),
    /* After a loss, partitions may be closed so that pending jobs are reviewed before they run. */
    ROW(PARTITION_UPDATE,   ADMIN,             NEVER,           CHANGES | AFTER_LOSS,
                                                                "change a partition"),
    /* A user may only delete a reservation, and only where the site or its flags allow that. */
    ROW(RESERVATION_UPDATE, OWNER_OR_OPERATOR, NEVER,           CHANGES),

    ROW(PING,               ANYONE,            BRIEFLY,         AFTER_LOSS),
    ROW(CONFIG_QUERY,       ANYONE,            BRIEFLY,         0),
    ROW(DIAGNOSTICS_QUERY,  ANYONE,            BRIEFLY,         0),
    ROW(DIAGNOSTICS_RESET,  ADMIN,             BRIEFLY,         CHANGES, "reset the figures"),
    ROW(RECONFIGURE,        ADMIN,             BRIEFLY,         CHANGES, "reconfigure"),
    ROW(TAKEOVER,           ADMIN,             BRIEFLY,         CHANGES, "order a takeover"),
    ROW(BACKUP,             ADMIN,             NEVER,           0, "back up the store"),
    ROW(RECOVER,            ADMIN,             NEVER,           CHANGES | AFTER_LOSS,
                                                                "recover the store"),
};
/* clang-format on */

const struct request_rules *request_rules_find(Request__BodyCase body)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].body == body)
            return &table[i];
    return NULL;
}

bool request_packed_has(ProtobufCBinaryData request, enum request_flag flag)
{
    for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
        if (table[i].flags & flag &&
            message_peek(request, table[i].body, &(struct wire_value){ 0 }))
            return true;
    return false;
}
