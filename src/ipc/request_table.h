/*
 * The rules for each kind of request: who may make it, and whether a command may send it again.
 * Commands and the controller read the same row. Every member of Request.body needs one, with both
 * a role and a retry policy, which tests/ipc/request_table.c checks.
 */
#pragma once

#include <stdbool.h>

#include "proto/call.pb-c.h"

/* The controller checks ROLE_ADMIN at dispatch. The others depend on the record that is named. */
enum request_role {
    ROLE_ANYONE = 1,        /* PrivateData may still narrow the answer, or refuse it. */
    ROLE_OWNER,             /* Of the job, since it runs something as that user. */
    ROLE_OWNER_OR_ADMIN,    /* The same, or an administrator. */
    ROLE_OWNER_OR_OPERATOR, /* The owner of each record, or a coordinator of its account. */
    ROLE_ADMIN,             /* Root, SlurmUser, or a user with AdminLevel=Administrator. */
};

/* What a command does when the connection breaks after its request was sent. */
enum retry_policy {
    RETRY_NEVER = 1,       /* Doing it twice could do harm. */
    RETRY_BRIEFLY,         /* It changes nothing, or the same thing each time. */
    RETRY_UNTIL_CONFIRMED, /* The controller knows a repeat, and the user must learn the result. */
    RETRY_FOR_EVER,        /* It waits for something that outlasts a controller. */
};

enum request_flag {
    /* It is dropped if its command has hung up, so that it is never applied unseen. */
    REQUEST_CHANGES = 1 << 0,
    /* On an empty store it waits for the nodes, which may know of jobs that the store has lost. */
    REQUEST_ABOUT_JOBS = 1 << 1,
    /* It is served even when the store has lost commits. */
    REQUEST_AFTER_LOSS = 1 << 2,
    /* It has a job filter, which is slow to unpack, so its size has a lower limit. */
    REQUEST_HAS_FILTER = 1 << 3,
};

struct request_rules {
    Request__BodyCase body;
    enum request_role role;
    enum retry_policy retry;
    unsigned flags;
    const char *admin_action; /* With ROLE_ADMIN, for the refusal: "only ... may %s". */
};

/* NULL for a request that this version does not know. */
const struct request_rules *request_rules_find(Request__BodyCase body);
/* Whether a packed request has a row with this flag. */
bool request_packed_has(ProtobufCBinaryData request, enum request_flag flag);
