/* Who a job runs as. */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "proto/host.pb-c.h"

/* Long enough for a burst of jobs to share one look-up. A revoked group lasts no longer. */
#define USER_FRESH_US (2 * G_USEC_PER_SEC)

/*
 * Asks the name service, which may hang, so never on a daemon's loop. `gid` is the job's. A uid
 * that this node does not know is INVALID_USER. The caller calls message_free().
 */
User *user_lookup(uid_t uid, gid_t gid, GError **error);

/*
 * What a job runs as, from what this node knows of its user and what its launch carries. Either may
 * be NULL, but not both. The node's entry wins, and the groups of both count, since a name service
 * that is half down can leave some out. The caller calls message_free().
 */
User *user_merge(const User *own, const User *sent, gid_t gid);
