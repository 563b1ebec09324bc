/* What each user's commands may hold in a daemon, so that no user can exhaust it for the others. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/input_limits.h"

enum {
    MAX_USER_BYTES = 4 * MAX_FRAME_BYTES,
    /* A message up to this size passes even over the limit: it may request or confirm a change. */
    SMALL_REPLY_BYTES = 16 << 10,
};

struct quotas;

/*
 * Long-lived calls may fill only part of a quota, so that a short command such as scancel always
 * has room. Calls that wait for a job get a smaller part than those of running jobs.
 */
enum claim_kind { CLAIM_BRIEF, CLAIM_RUNNING, CLAIM_WAITING };

/* One connection's part of its user's quota. */
struct claim {
    struct quota *quota;
    size_t bytes;
    enum claim_kind kind;
};

struct quotas *quotas_new(const char *daemon); /* Borrows the name, as in "the controller". */

/*
 * Each fails with UNREACHABLE, which commands retry after, when the user is then over a limit. The
 * claim is counted even so, until it is released.
 */
bool claim_open(struct claim *claim, struct quotas *quotas, uid_t uid, GError **error);
bool claim_resize(struct claim *claim, size_t bytes, GError **error);
/* The same for a request or a reply, of which a small one is always let through. */
bool claim_message_admit(struct claim *claim, size_t bytes, GError **error);
bool claim_kind_set(struct claim *claim, enum claim_kind kind, GError **error);
void claim_release(struct claim *claim);

/* The same failure, for bytes that are counted elsewhere. */
bool user_bytes_check(uid_t uid, size_t bytes, const char *place, GError **error);
