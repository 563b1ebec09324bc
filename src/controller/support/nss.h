/* User and group lookups (NSS). They may hang, so call them on worker threads. Caller frees. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Each returns NULL if there is no such user or group. */
char *user_name_find(uid_t uid);
char *group_name_find(gid_t gid);
char *user_find(const char *name, uid_t *uid);  /* As the service spells it. */
char *group_find(const char *name, gid_t *gid); /* As it was given. */

bool name_is_of(const char *name, uid_t uid, bool if_unknown);

/* What tells one version of /etc/passwd from another. These two may be called on the loop. */
struct passwd_version {
    int64_t inode, size, changed_s, changed_ns;
};

struct passwd_version passwd_version_read(void);
bool passwd_version_is_current(struct passwd_version version);
